"""Noise curves: shipped and user-supplied PSD tables."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from muse_offline.waveforms.random_draws import draw_drift_curve, draw_log_uniform
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.errors import MuseError
from muse_online.utils.arrays import FloatArray
from muse_online.utils.text_tables import Table, read_table

SHIPPED_CURVES = {path.stem: path for path in sorted((Path(__file__).parent / "noise_curves").glob("*.txt"))}

_BAND_LOW_HZ = 32
_BAND_HIGH_HZ = 2000
# Bounds on a PSD's minimum. An ASD's minimum lies between their square roots, so the two ranges do not overlap.
_MIN_PSD = 1e-54
_MAX_PSD = 1e-36

_VARIANT_BINS_PER_HZ = 8
_VARIANT_LOG_PSD_RMS = 0.4
_VARIANT_MAX_LINES = 6


@dataclass(frozen=True, slots=True)
class NoiseCurve:
    frequencies: FloatArray
    """In Hz, ascending."""
    psd: FloatArray
    """One-sided, in 1/Hz."""

    def __call__(self, frequencies: FloatArray) -> FloatArray:
        """Interpolate the PSD linearly. It is zero below the table's frequencies and constant above them."""
        return np.interp(frequencies, self.frequencies, self.psd, left=0)

    def draw_variant(self, rng: np.random.Generator) -> NoiseCurve:
        """Draw a day-to-day variation: a smooth distortion of tens of per cent, and up to six additional lines."""
        frequencies = np.arange(1, SAMPLE_RATE // 2 * _VARIANT_BINS_PER_HZ + 1) / _VARIANT_BINS_PER_HZ
        distortion = draw_drift_curve(rng, np.log(frequencies), correlation_length=1)
        psd = self(frequencies) * np.exp(_VARIANT_LOG_PSD_RMS * distortion)
        for _ in range(rng.integers(_VARIANT_MAX_LINES + 1)):
            centre_hz = draw_log_uniform(rng, 35, 2000)
            width_hz = draw_log_uniform(rng, 0.05, 0.5)
            relative_height = draw_log_uniform(rng, 3, 1e4)
            detuning = (frequencies - centre_hz) / width_hz
            psd *= 1 + relative_height / (1 + detuning**2) ** 2
        return NoiseCurve(frequencies, psd)


def read_noise_curve(path: Path, column: int | None = None) -> NoiseCurve:
    """Read a table of frequency and PSD or ASD, distinguishing the two by magnitude (they differ by over 1e18).

    Args:
        path: The table, whose first column is the frequency in Hz.
        column: The one-based column of the PSD or ASD. Required if there are more than two columns.
    """
    table = read_table(path, require_finite=False)
    frequencies = table.values[:, 0]
    values = _select_column(table, column)
    table.require_rows(np.isfinite(frequencies), "the frequency is not finite")
    table.require_rows(np.diff(frequencies, prepend=-np.inf) > 0, "frequencies must be strictly increasing")

    # PyCBC, LAL and bilby write zero or infinity where a curve is undefined.
    is_undefined = (values == 0) | ~np.isfinite(values)
    is_in_band = (frequencies >= _BAND_LOW_HZ) & (frequencies <= _BAND_HIGH_HZ)
    table.require_rows(
        np.where(is_undefined, ~is_in_band, values > 0),
        f"the PSD or ASD must be positive, and finite from {_BAND_LOW_HZ} to {_BAND_HIGH_HZ} Hz",
    )
    is_retained = ~is_undefined | (frequencies < _BAND_LOW_HZ)
    if is_undefined.all():
        raise MuseError(f"{path}: every PSD or ASD value is zero or not finite")
    frequencies = frequencies[is_retained]
    values = np.where(is_undefined, 0, values)[is_retained]
    if frequencies[0] > _BAND_LOW_HZ or frequencies[-1] < _BAND_HIGH_HZ:
        raise MuseError(
            f"{path}: covers {frequencies[0]:g} to {frequencies[-1]:g} Hz, "
            f"but must cover {_BAND_LOW_HZ} to {_BAND_HIGH_HZ} Hz"
        )

    minimum = values[frequencies >= _BAND_LOW_HZ].min()
    if _MIN_PSD < minimum < _MAX_PSD:
        quantity = "PSD"
    elif _MIN_PSD < minimum**2 < _MAX_PSD:
        quantity = "ASD"
    else:
        raise MuseError(f"{path}: minimum {minimum:.1e} is neither a strain PSD (about 1e-47) nor an ASD (about 1e-23)")
    header_quantities = set(re.findall("[AP]SD", table.header.upper()))
    if header_quantities and quantity not in header_quantities:
        raise MuseError(
            f"{path}: the header says {header_quantities.pop()}, but the minimum {minimum:.1e} implies {quantity}"
        )
    exponent = 2 if quantity == "ASD" else 1
    return NoiseCurve(frequencies, values**exponent)


def _select_column(table: Table, column: int | None) -> FloatArray:
    column_count = table.values.shape[1]
    location = f"{table.path}, line {table.line_numbers[0]}"
    if column is None and column_count > 2:
        raise MuseError(
            f"{location}: {column_count} columns; set `psd_column` to that of the PSD or ASD, from 2 to {column_count}"
        )
    if column and column > column_count:
        raise MuseError(f"{location}: `psd_column` is {column}, but the table has {column_count} columns")
    return table.values[:, (column or 2) - 1]

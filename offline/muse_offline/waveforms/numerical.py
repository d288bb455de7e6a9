"""Waveform tables from numerical simulations, with columns of time, h+ and optionally hx."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from muse_offline.waveforms.waveform import REFERENCE_KPC, Waveform, downsample_strain
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.errors import MuseError
from muse_online.utils.arrays import FloatArray
from muse_online.utils.schema import AnyCase, Schema
from muse_online.utils.text_tables import Table, read_table

StrainUnit = Literal["strain", "cm"]
TimeUnit = Literal["s", "ms"]

_TAPER_HZ = 10.0
_MIN_DURATION_S = 0.005
_MAX_DURATION_S = 16.0
_MAX_COLUMNS = 3
_CM_PER_KPC = 3.085677581e21
_SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3}
_HEADER_TIME_UNIT = re.compile(r"[\[(_](m?s)\b")  # as in "t [ms]", "t (s)" or "time_ms"
_PEAK_AMPLITUDE_RANGES: dict[StrainUnit, tuple[float, float]] = {"strain": (1e-30, 1e-15), "cm": (1e-4, 1e6)}
_INTERPOLATION_RATE_RANGE = (4 * SAMPLE_RATE, 256 * SAMPLE_RATE)


class CatalogEntry(Schema):
    """The metadata and file layout of one numerical waveform."""

    name: str = Field(pattern=r"^\w[\w .,()+-]{0,63}$")
    file: Path
    unit: Annotated[StrainUnit, AnyCase]
    """Amplitude unit; `cm` is strain times distance."""
    distance_kpc: PositiveFloat | None = None
    """Source distance of a table whose unit is `strain`."""
    time_unit: Annotated[TimeUnit | None, AnyCase] = None
    """Unit of the time column; by default it is inferred from the time span or the header."""
    columns: Annotated[tuple[PositiveInt, ...], Field(min_length=2, max_length=_MAX_COLUMNS)] | None = None
    """One-based column numbers of time, h+ and optionally hx."""
    duration_s: PositiveFloat | None = None
    """Truncate the waveform to this duration."""
    credit: str
    dimensions: Literal[2, 3] = 3
    """Spatial dimensions of the simulation. The paper's test set has only 3D simulations."""
    paper_d50_kpc: PositiveFloat | None = None
    paper_relative_h_rms: PositiveFloat | None = None

    @model_validator(mode="after")
    def _validate_distance(self) -> Self:
        if self.unit == "strain" and self.distance_kpc is None:
            raise ValueError('`distance_kpc` is required with unit = "strain"')
        if self.unit != "strain" and self.distance_kpc is not None:
            raise ValueError(f'`distance_kpc` is not allowed with unit = "{self.unit}"; got {self.distance_kpc:g}')
        return self


def read_waveform(path: Path, entry: CatalogEntry) -> Waveform:
    """Read the table at `path`, and convert it to strain at 4096 Hz and 10 kpc."""
    table = read_table(path)
    times, *polarisations = _select_columns(table, entry.columns)
    table.require_rows(
        np.diff(times, prepend=-np.inf) >= 0,
        "times must not decrease; set `columns` if time is in another column",
    )
    time_unit = _resolve_time_unit(table, times[-1] - times[0], entry.time_unit)
    times = (times - times[0]) * _SECONDS_PER_UNIT[time_unit]

    strain = np.zeros((2, len(times)))
    strain[: len(polarisations)] = polarisations
    peak = np.abs(strain).max()
    min_peak, max_peak = _PEAK_AMPLITUDE_RANGES[entry.unit]
    if not min_peak < peak < max_peak:
        raise MuseError(
            f'{path}: peak amplitude {peak:.1e} is outside {min_peak:.0e} to {max_peak:.0e} for unit = "{entry.unit}"'
        )
    table_distance_kpc = entry.distance_kpc or 1 / _CM_PER_KPC  # an amplitude in cm is the strain at 1 cm
    strain *= table_distance_kpc / REFERENCE_KPC

    times, unique_indices = np.unique(times, return_index=True)
    return Waveform(entry.name, _resample_strain(times, strain[:, unique_indices], entry.duration_s or np.inf))


def _select_columns(table: Table, columns: tuple[int, ...] | None) -> FloatArray:
    """Return time, h+ and optionally hx, shape (column, row)."""
    column_count = table.values.shape[1]
    location = f"{table.path}, line {table.line_numbers[0]}"
    if columns:
        if max(columns) > column_count:
            raise MuseError(f"{location}: `columns` includes {max(columns)}, but the table has {column_count} columns")
        return table.values[:, np.array(columns) - 1].T
    if column_count > _MAX_COLUMNS:
        raise MuseError(f"{location}: {column_count} columns; set `columns` to select time, h+ and hx")
    return table.values.T


def _resolve_time_unit(table: Table, time_span: float, declared_unit: TimeUnit | None) -> str:
    """Check the declared unit. Without one, use the only unit that gives a valid duration, or else the header's."""
    candidates = [declared_unit] if declared_unit else list(_SECONDS_PER_UNIT)
    units = {unit for unit in candidates if _MIN_DURATION_S <= time_span * _SECONDS_PER_UNIT[unit] <= _MAX_DURATION_S}
    if not units:
        raise MuseError(
            f"{table.path}: the times span {time_span:g} {' or '.join(candidates)}, "
            f"outside the limits of {_MIN_DURATION_S * 1e3:g} ms to {_MAX_DURATION_S:g} s"
        )
    if len(units) > 1:
        units = set(_HEADER_TIME_UNIT.findall(table.header))
    if len(units) != 1:
        raise MuseError(f"{table.path}: the times span {time_span:g}, which could be s or ms; set `time_unit`")
    return units.pop()


def _resample_strain(times: FloatArray, strain: FloatArray, max_duration_s: float) -> FloatArray:
    """Interpolate to a rate above the table's, so that nothing aliases, then taper, low-pass and decimate."""
    table_rate = 1 / np.median(np.diff(times))
    rate = int(np.clip(2 ** np.ceil(np.log2(table_rate)), *_INTERPOLATION_RATE_RANGE))
    uniform_times = np.arange(int(min(times[-1], max_duration_s) * rate) + 1) / rate
    # Linear, because a spline overshoots where a restarted simulation has two almost equal times.
    interpolated = np.array([np.interp(uniform_times, times, polarisation) for polarisation in strain])
    # The paper's taper: half a cosine from the last value to zero. The first value can be non-zero too.
    taper = (1 + np.cos(2 * np.pi * _TAPER_HZ * np.arange(1, rate / (2 * _TAPER_HZ)) / rate)) / 2
    tapered = np.hstack([interpolated[:, :1] * taper[::-1], interpolated, interpolated[:, -1:] * taper])
    return downsample_strain(tapered, rate)

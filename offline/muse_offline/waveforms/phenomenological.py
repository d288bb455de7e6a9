"""Random supernova waveforms: damped oscillators of rising frequency, driven by white noise.

The model and its parameter ranges are those of ccphen v4 (Cerdá-Durán et al. 2025). It sums five independent series
over the l = 2 harmonics; from any direction that gives h+ and hx as two independent series, which are drawn directly.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from muse_offline.waveforms.oscillator import GENERATION_RATE, Oscillator
from muse_offline.waveforms.waveform import Waveform, downsample_strain
from muse_offline.waveforms.wide import draw_wide_strain
from muse_online.utils.arrays import FloatArray

_MIN_LONG_DURATION_S = 0.4  # of every family except `SHORT`
_QUALITY_FACTOR_RANGE = (1, 10)
_LOG10_H_RMS_MEAN = -23.0
_LOG10_H_RMS_STD = 0.4


class Family(StrEnum):
    NO_SASI = "no-sasi"
    SASI = "sasi"
    SHORT = "short"
    WIDE = "wide"
    """Not a ccphen family: see `draw_wide_strain`."""


@dataclass(frozen=True, slots=True)
class Supernova:
    """The parameters of one ccphen waveform. Times are in seconds after core bounce."""

    family: Family
    start_s: float
    end_s: float
    h_rms: float
    """The rms strain of the dominant mode, at 10 kpc."""
    oscillators: tuple[Oscillator, ...]

    @classmethod
    def draw(cls, family: Family, rng: np.random.Generator) -> Supernova:
        start_s, end_s = _draw_emission_interval(family, rng)
        oscillators = [_draw_dominant_mode(rng)]
        if family == Family.SASI:
            oscillators.append(_draw_sasi_mode(rng))
        return cls(family, start_s, end_s, _draw_h_rms(rng), tuple(oscillators))

    def draw_strain(self, rng: np.random.Generator) -> FloatArray:
        """Draw h+ and hx, shape (2, sample), at 16384 Hz in float32 and in units of `h_rms`."""
        modes = [oscillator.draw_strain(self.start_s, self.end_s, rng) for oscillator in self.oscillators]
        strain: FloatArray = np.sum(modes, axis=0)
        return strain

    def draw_waveform(self, rng: np.random.Generator) -> Waveform:
        return _create_waveform(self.family, self.draw_strain(rng), self.h_rms)


def draw_waveform(family: Family, rng: np.random.Generator) -> Waveform:
    """Draw parameters from `family`, and a stochastic waveform with those parameters."""
    if family == Family.WIDE:
        return _create_waveform(family, draw_wide_strain(rng), _draw_h_rms(rng))
    return Supernova.draw(family, rng).draw_waveform(rng)


def _create_waveform(family: Family, relative_strain: FloatArray, h_rms: float) -> Waveform:
    return Waveform(family.value, downsample_strain(relative_strain, GENERATION_RATE).astype(float) * h_rms)


def _draw_emission_interval(family: Family, rng: np.random.Generator) -> tuple[float, float]:
    start_s = 0.0
    end_s = rng.uniform(0.2, _MIN_LONG_DURATION_S)
    while family != Family.SHORT and end_s - start_s < _MIN_LONG_DURATION_S:
        start_s = rng.uniform(0, 0.25)
        end_s = rng.uniform(0.2, 1.5)
    return start_s, end_s


def _draw_dominant_mode(rng: np.random.Generator) -> Oscillator:
    initial_hz = rng.uniform(50, 150)
    final_hz = rng.uniform(1500, 4000)
    middle_hz = rng.uniform(700, min(2500, final_hz))  # the track rises
    final_hz = min(final_hz, middle_hz + 2 * (middle_hz - initial_hz))  # and is concave
    return Oscillator(
        knot_times=(0, 0.5, 1.5),
        knot_frequencies=(initial_hz, middle_hz, final_hz),
        quality_factor=rng.uniform(*_QUALITY_FACTOR_RANGE),
    )


def _draw_sasi_mode(rng: np.random.Generator) -> Oscillator:
    plateau_hz = rng.uniform(50, 300)
    initial_hz = rng.uniform(50, min(plateau_hz, 150))
    return Oscillator(
        knot_times=(0, 1.0, 1.1),
        knot_frequencies=(initial_hz, plateau_hz, plateau_hz),
        quality_factor=rng.uniform(*_QUALITY_FACTOR_RANGE),
        relative_rms=rng.uniform(0.1, 0.5),
    )


def _draw_h_rms(rng: np.random.Generator) -> float:
    return float(10 ** rng.normal(_LOG10_H_RMS_MEAN, _LOG10_H_RMS_STD))

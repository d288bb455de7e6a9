"""Causal decimation or interpolation to 4096 Hz."""

from functools import cache

import numpy as np

from muse_online.conditioning.filters import FirFilter, compute_smoothstep, design_minimum_phase_filter
from muse_online.conditioning.fourier import rfft
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import ComplexArray, FloatArray

# For decimation. For interpolation, they scale with the input's sample rate.
_PASSBAND_HZ = 1950
_STOPBAND_HZ = 2350
_STOPBAND_GAIN = 1e-5
_FILTER_SAMPLES = 256
_SEGMENT_SAMPLES = _FILTER_SAMPLES + SAMPLE_RATE // 4  # short segments are transformed in a batch, within the cache


@cache
def _design_lowpass(sample_rate: int) -> FloatArray:
    """Return minimum-phase taps: the delay is a few milliseconds at most, and no window waits for the next frame."""
    lower_rate, filter_rate = sorted((sample_rate, SAMPLE_RATE))
    frequencies = np.arange(filter_rate // 2 + 1.0) * (SAMPLE_RATE / lower_rate)
    log_gain = np.log(_STOPBAND_GAIN) * compute_smoothstep(frequencies, _PASSBAND_HZ, _STOPBAND_HZ) ** 2
    return design_minimum_phase_filter(log_gain)[: _FILTER_SAMPLES * filter_rate // SAMPLE_RATE]


def compute_resampling_response(sample_rate: int, fft_length: int) -> ComplexArray:
    """Return the low-pass filter's complex response on the grid of an `fft_length`-sample FFT at 4096 Hz."""
    bin_count = fft_length // 2 + 1
    if sample_rate == SAMPLE_RATE:
        return np.ones(bin_count, complex)
    return rfft(_design_lowpass(sample_rate), fft_length * max(sample_rate // SAMPLE_RATE, 1))[:bin_count]


class Resampler:
    """Resamples one contiguous segment. Its first 1/16 s fills the filter and gives no output."""

    def __init__(self, sample_rate: int) -> None:
        self._decimation_factor = max(sample_rate // SAMPLE_RATE, 1)
        self._interpolation_factor = max(SAMPLE_RATE // sample_rate, 1)
        self._lowpass = None
        if sample_rate != SAMPLE_RATE:
            self._lowpass = FirFilter(_design_lowpass(sample_rate), _SEGMENT_SAMPLES * self._decimation_factor)
        self._history: FloatArray = np.empty(0)

    def resample_strain(self, samples: FloatArray) -> FloatArray:
        """Return the new 4096 Hz samples, which end where `samples` ends."""
        if self._lowpass is None:
            return samples
        if self._interpolation_factor > 1:
            samples = _insert_zeros(samples, self._interpolation_factor)
        with_history = np.concatenate([self._history, samples])
        self._history = with_history[-len(self._lowpass.taps) :].copy()
        return self._lowpass(with_history)[:: self._decimation_factor]


def _insert_zeros(samples: FloatArray, factor: int) -> FloatArray:
    """Raise the sample rate by `factor`, preserving the amplitude below the original Nyquist frequency."""
    expanded = np.zeros(len(samples) * factor)
    expanded[::factor] = samples * factor
    return expanded

"""The two-polarisation waveform that every waveform source returns."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import FloatArray

REFERENCE_KPC = 10.0
_RINGING_SAMPLES = 32  # zero padding per end, so that the low-pass filter's ringing does not wrap around


@dataclass(frozen=True, slots=True)
class Waveform:
    name: str
    strain: FloatArray
    """h+ and hx, shape (2, sample), at 4096 Hz and 10 kpc."""

    @property
    def duration_s(self) -> float:
        """The duration in seconds."""
        return float(self.strain.shape[1] / SAMPLE_RATE)

    @property
    def h_rms(self) -> float:
        """The square root of the time average of h+² + hx², at 10 kpc."""
        return float(np.sqrt(2 * np.mean(np.square(self.strain, dtype=float))))


def downsample_strain(strain: FloatArray, sample_rate: int) -> FloatArray:
    """Resample `strain` to 4096 Hz, discarding all power above 2048 Hz.

    Args:
        strain: Shape (..., sample). It must start and end at zero, because the filter is applied by FFT.
        sample_rate: Its sample rate, a multiple of 4096 Hz.
    """
    decimation_factor = sample_rate // SAMPLE_RATE
    output_samples = math.ceil(strain.shape[-1] / decimation_factor)
    fft_length = 2 * fft.next_fast_len(output_samples // 2 + _RINGING_SAMPLES, real=True)
    spectrum = fft.rfft(strain, fft_length * decimation_factor)[..., : fft_length // 2]
    return fft.irfft(spectrum, fft_length)[..., :output_samples] / decimation_factor

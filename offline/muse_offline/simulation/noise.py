"""An unbounded stream of stationary Gaussian noise with a given PSD."""

import numpy as np
from scipy import fft

from muse_offline.simulation.noise_curve import NoiseCurve
from muse_online.conditioning.filters import FirFilter, compute_smoothstep
from muse_online.conditioning.stft import get_hann_window
from muse_online.utils.arrays import FloatArray

_FILTER_DURATION_S = 8
_BLOCK_DURATION_S = 24
_HIGH_PASS_TRANSITION_HZ = (3, 6)  # noise curves diverge towards 0 Hz, far below the search band


class ColouredNoise:
    """FIR-filtered white noise. It is continuous across calls, and does not depend on the requested lengths."""

    def __init__(self, curve: NoiseCurve, sample_rate: int, rng: np.random.Generator) -> None:
        tap_count = _FILTER_DURATION_S * sample_rate
        frequencies = fft.rfftfreq(tap_count, 1 / sample_rate)
        high_pass = compute_smoothstep(frequencies, *_HIGH_PASS_TRANSITION_HZ)
        gain = np.sqrt(curve(frequencies) * sample_rate / 2) * high_pass
        self._filter = FirFilter(np.roll(fft.irfft(gain), tap_count // 2) * np.sqrt(get_hann_window(tap_count)))
        self._rng = rng
        self._white_noise = np.zeros(tap_count + _BLOCK_DURATION_S * sample_rate)
        rng.standard_normal(out=self._white_noise[-tap_count:])
        self._unread_samples: FloatArray = np.empty(0)

    def fill_samples(self, samples: FloatArray) -> FloatArray:
        """Overwrite `samples` with the next samples of the stream, and return it."""
        offset = 0
        while offset < len(samples):
            if not len(self._unread_samples):
                self._unread_samples = self._generate_block()
            copy_count = min(len(samples) - offset, len(self._unread_samples))
            samples[offset : offset + copy_count] = self._unread_samples[:copy_count]
            self._unread_samples = self._unread_samples[copy_count:]
            offset += copy_count
        return samples

    def _generate_block(self) -> FloatArray:
        """Filter a new block of white noise, with the end of the previous block as the filter's history."""
        tap_count = len(self._filter.taps)
        self._white_noise[:tap_count] = self._white_noise[-tap_count:]
        self._rng.standard_normal(out=self._white_noise[tap_count:])
        return self._filter(self._white_noise)

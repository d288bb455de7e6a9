"""The running PSD: a mean of log periodograms that excludes transients.

Logarithms keep 1e-46 within float32's range, and give the estimate the same variance at every frequency.
"""

import math
from collections import deque

import numpy as np

from muse_online.conditioning.filters import compute_smoothstep
from muse_online.conditioning.fourier import rfft
from muse_online.conditioning.psd_smoothing import HANN_BIN_CORRELATION, smooth_log_psd
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import get_hann_window
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import FloatArray

_LOG_PERIODOGRAM_STD = math.pi / math.sqrt(6)  # of one bin, in Gaussian noise
_AMPLITUDE_RANGE = (1e-37, 1e37)  # within float32, whose logarithm is faster
_TRANSIENT_BAND_HZ = 16
_TRANSIENT_SIGMAS = (3.5, 5.0)  # deviations from a band's median over which a periodogram's weight falls to zero
_CORRELATION_TIME_FRACTION = 0.4  # of `fftlength`; overlapping periodograms are not independent


class RunningPsd:
    """One detector's PSD over the last `psd_duration` seconds, from one Hann periodogram per second."""

    def __init__(self, settings: ConditioningSettings) -> None:
        self._settings = settings
        window = get_hann_window(settings.fftlength * SAMPLE_RATE)
        # The mean of a log periodogram is lower than the log PSD by Euler's constant.
        self._window = window * np.sqrt(2 * np.exp(np.euler_gamma) / SAMPLE_RATE / (window @ window))
        self._gps_seconds: deque[int] = deque()
        row_count = settings.psd_duration - settings.fftlength + 1
        band_bins = _TRANSIENT_BAND_HZ * settings.fftlength
        # (row, band, bin). The row is fixed by the GPS second, so that sums do not depend on when the search started.
        self._log_amplitudes = np.zeros((row_count, len(window) // 2 // band_bins, band_bins), np.float32)

    @property
    def duration_s(self) -> int:
        """The length of contiguous data that is equivalent to the stored periodograms."""
        return len(self._gps_seconds) + self._settings.fftlength - 1 if self._gps_seconds else 0

    @property
    def latest_periodograms(self) -> FloatArray:
        """The log amplitudes (segment, bin) of as many periodograms as the first PSD has."""
        periodogram_count = self._settings.psd_warmup - self._settings.fftlength + 1
        rows = np.array(self._gps_seconds)[-periodogram_count:] % len(self._log_amplitudes)
        periodograms: FloatArray = self._log_amplitudes[rows].reshape(len(rows), -1)
        return periodograms

    def compute_periodograms(self, segments: FloatArray) -> FloatArray:
        """Return the log amplitude (segment, bin), without the Nyquist bin, of segments of `fftlength` seconds."""
        amplitudes = np.abs(rfft(segments * self._window))
        amplitudes = amplitudes.clip(*_AMPLITUDE_RANGE, out=amplitudes).astype(np.float32)
        log_amplitudes: FloatArray = np.log(amplitudes, out=amplitudes)[:, :-1]
        return log_amplitudes

    def add_periodogram(self, end: int, log_amplitudes: FloatArray) -> None:
        """Store the periodogram of the segment that ends at sample index `end`."""
        gps_second = end // SAMPLE_RATE
        row_count = len(self._log_amplitudes)
        self._log_amplitudes[gps_second % row_count].reshape(-1)[:] = log_amplitudes
        self._gps_seconds.append(gps_second)
        while self._gps_seconds[0] <= gps_second - row_count:
            self._gps_seconds.popleft()

    def estimate_log_psd(self) -> FloatArray:
        """Return the natural log of the one-sided PSD in 1/Hz, from 0 to 2048 Hz in steps of 1/fftlength."""
        weights = self._compute_weights()
        mean_log_power = (weights[:, np.newaxis] @ self._log_amplitudes.swapaxes(0, 1)).ravel()
        correlation_s = _CORRELATION_TIME_FRACTION * self._settings.fftlength
        bin_std = _LOG_PERIODOGRAM_STD * math.sqrt(correlation_s / (len(self._gps_seconds) + correlation_s - 1))
        offset = float(mean_log_power[len(mean_log_power) // 2])  # float32 is most precise near 0
        smoothed = smooth_log_psd(mean_log_power - offset, bin_std, self._settings)
        log_psd: FloatArray = smoothed.astype(float) + offset
        return log_psd

    def _compute_weights(self) -> FloatArray:
        """Return weights (band, row) that exclude outliers from each band's median: glitches, signals and gates.

        Each band's weights sum to 2, which converts log amplitude to log power.
        """
        row_count, band_count, band_bins = self._log_amplitudes.shape
        rows = np.array(self._gps_seconds) % row_count
        band_log_power = self._log_amplitudes.reshape(-1, band_bins) @ np.full(band_bins, 2 / band_bins, np.float32)
        band_log_power = band_log_power.reshape(row_count, band_count)[rows]
        median = np.sort(band_log_power, axis=0)[(len(rows) - 1) // 2]
        band_std = _LOG_PERIODOGRAM_STD * math.sqrt(HANN_BIN_CORRELATION / band_bins)
        low, high = (sigmas * band_std for sigmas in _TRANSIENT_SIGMAS)
        weights = np.zeros((band_count, row_count), np.float32)
        weights[:, rows] = (1 - compute_smoothstep(np.abs(band_log_power - median), low, high)).T
        weights *= 2 / weights.sum(axis=1, keepdims=True)
        return weights

"""Design a causal whitening filter from a PSD."""

from dataclasses import dataclass

import numpy as np

from muse_online.conditioning.band_limit import FULL_BAND_HZ, compute_log_margin, compute_log_taper, find_psd_cutoff
from muse_online.conditioning.filters import compute_smoothstep, design_minimum_phase_filter, pad_reflect
from muse_online.conditioning.fourier import rfft
from muse_online.conditioning.resampling import compute_resampling_response
from muse_online.conditioning.stft import get_hann_window
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import ComplexArray, FloatArray

_MIN_RELATIVE_PSD = 1e-6  # of the median, so that a band of rounding errors is not amplified to unit variance
_MEDIAN_BIN_STEP = 16
_HIGHPASS_REFERENCE_BINS = 64  # above the highpass; their minimum bounds the PSD below it
_HIGHPASS_GAIN = 1e-2  # at and below half the highpass frequency, in addition to the whitening
# A line exactly on a bin, such as the mains, leaks into no other bin and would need a steeper notch than the filter's
# length allows. So the PSD is convolved with this kernel, which falls off as the Hann window's leakage does.
_LEAKAGE_KERNEL = (1 + (np.arange(-16, 17) / 0.6) ** 2) ** -3
_LEAKAGE_KERNEL /= _LEAKAGE_KERNEL.sum()
_FAST_CORRELATE_TAPS = 11  # np.correlate is several times faster up to this length


@dataclass(frozen=True, slots=True)
class WhiteningFilter:
    start: int
    """The sample index from which the filter is applied."""
    log_psd: FloatArray
    """The PSD estimate that it was designed from: ln(1/Hz), from 0 to 2048 Hz."""
    taps: FloatArray
    input_sample_rate: int
    band_edge_hz: int = FULL_BAND_HZ
    """Above it, the whitened strain is synthetic noise."""

    def compute_response(self) -> ComplexArray:
        """Return the complex gain from input strain to whitened strain, resampling included, on `log_psd`'s grid."""
        return rfft(self.taps) * compute_resampling_response(self.input_sample_rate, len(self.taps))


def design_whitening_filter(log_psd: FloatArray, highpass: float, band_edge_hz: int | None = None) -> FloatArray:
    """Return minimum-phase taps that turn noise of this PSD into unit-variance white noise.

    The passband is from `highpass` Hz to `band_edge_hz`, which defaults to the cutoff of `log_psd`.
    """
    band_edge_hz = band_edge_hz or find_psd_cutoff(log_psd)
    frequencies = np.arange(len(log_psd)) * (SAMPLE_RATE / 2 / (len(log_psd) - 1))
    highpass_bin = int(np.searchsorted(frequencies, highpass))
    if band_edge_hz < FULL_BAND_HZ:
        log_psd = _raise_empty_band(log_psd, int(np.searchsorted(frequencies, band_edge_hz)))
    psd = _add_leakage(np.exp(_apply_psd_floor(log_psd, highpass_bin)))
    log_gain = -0.5 * np.log(psd * (SAMPLE_RATE / 2))
    attenuation = 1 - compute_smoothstep(frequencies[:highpass_bin], highpass / 2, highpass)
    log_gain[:highpass_bin] += np.log(_HIGHPASS_GAIN) * attenuation**2
    if band_edge_hz < FULL_BAND_HZ:
        log_gain += compute_log_taper(frequencies, band_edge_hz) + compute_log_margin(frequencies, band_edge_hz)

    # A notch rings for longer than the filter lasts, and truncating it would leak between the PSD's bins. So the gain
    # is smoothed, the filter is designed on a grid twice as fine, and its tail is tapered.
    log_gain = np.convolve(pad_reflect(log_gain, 1), [0.25, 0.5, 0.25], mode="valid")
    tap_count = 2 * len(log_gain) - 2
    fine_log_gain = np.empty(tap_count + 1)
    fine_log_gain[::2] = log_gain
    fine_log_gain[1::2] = (log_gain[:-1] + log_gain[1:]) / 2
    taps = design_minimum_phase_filter(fine_log_gain)[:tap_count]
    taps[tap_count // 2 :] *= get_hann_window(tap_count)[tap_count // 2 :]
    return taps


def _raise_empty_band(log_psd: FloatArray, edge_bin: int) -> FloatArray:
    """Bound the PSD from `edge_bin` on by its median over the octave below, so that the filter does not invert it."""
    passband_level = np.median(log_psd[edge_bin // 2 : edge_bin])
    return np.concatenate([log_psd[:edge_bin], np.maximum(log_psd[edge_bin:], passband_level)])


def _apply_psd_floor(log_psd: FloatArray, highpass_bin: int) -> FloatArray:
    in_band = np.sort(log_psd[highpass_bin::_MEDIAN_BIN_STEP])
    floored: FloatArray = np.maximum(log_psd, in_band[len(in_band) // 2] + np.log(_MIN_RELATIVE_PSD))
    floored[:highpass_bin] = np.maximum(floored[:highpass_bin], floored[highpass_bin:][:_HIGHPASS_REFERENCE_BINS].min())
    return floored


def _add_leakage(psd: FloatArray) -> FloatArray:
    padded = pad_reflect(psd, len(_LEAKAGE_KERNEL) // 2)
    convolved = np.zeros(len(psd))
    for offset in range(0, len(_LEAKAGE_KERNEL), _FAST_CORRELATE_TAPS):
        kernel = _LEAKAGE_KERNEL[offset : offset + _FAST_CORRELATE_TAPS]
        convolved += np.correlate(padded[offset : offset + len(psd) + len(kernel) - 1], kernel)
    return convolved

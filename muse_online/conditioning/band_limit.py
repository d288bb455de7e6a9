"""Detect strain that lacks the upper part of the searched band, and fill that part with synthetic noise.

Whitening an empty band would amplify rounding errors and resampling artifacts. Leaving it at zero would give the
network an input unlike its calibration's, so thresholds and false-alarm rates would not hold.
"""

import math
from functools import cache

import numpy as np

from muse_online.conditioning.filters import compute_smoothstep
from muse_online.conditioning.fourier import irfft
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import FloatArray

FULL_BAND_HZ = SAMPLE_RATE // 2
"""The band edge of strain that is not band-limited."""

_BAND_HZ = 16
_TRANSITION_HZ = 32
_STOPBAND_GAIN = 1e-4
# Whitened noise has less than unit power around lines, such as LIGO's violin modes, and so did the calibration's.
_FILL_DEFICIT_HZ = 22  # the bandwidth whose power the fill lacks in total
# Just below the edge the PSD is less smoothed, and its larger scatter raises the whitened power. This offsets it.
_EDGE_MARGIN = 0.025
_EDGE_MARGIN_HZ = (256, 128)  # below the edge; the margin rises from zero to full between them
_EMPTY_RELATIVE_PSD = 1e-2  # of the lowest PSD an octave or more below; detector noise rises with frequency
_CUTOFF_RANGE_HZ = (224, 1600)  # above the seismic wall, and below the roll-off of GWOSC's 4 kHz files
_SOURCE_NYQUIST_HZ = (256, 512, 1024)
_MIRROR_OFFSETS_HZ = (24, 56)
_MIN_MIRROR_AGREEMENT = 0.8  # independent bins give 0.5, with a standard deviation of at most 0.04


def find_psd_cutoff(log_psd: FloatArray) -> int:
    """Return the frequency in Hz above which `log_psd` is low-passed, or `FULL_BAND_HZ`."""
    bands = log_psd[:-1].reshape(FULL_BAND_HZ // _BAND_HZ, -1)
    levels = bands.mean(axis=1)
    first_band, stop_band = (frequency // _BAND_HZ for frequency in _CUTOFF_RANGE_HZ)
    lowest_band = first_band // 4  # strain may be high-passed below it
    lowest_levels = np.minimum.accumulate(levels[lowest_band:])
    empty_levels = lowest_levels[np.arange(first_band, stop_band) // 2 - lowest_band] + math.log(_EMPTY_RELATIVE_PSD)
    for band in first_band + np.flatnonzero(levels[first_band:stop_band] < empty_levels):
        if np.median(levels[band:]) < empty_levels[band - first_band]:  # the median excludes a notch
            return int(band - 1) * _BAND_HZ
    return FULL_BAND_HZ


def find_mirror_frequency(log_amplitudes: FloatArray) -> int:
    """Return the Nyquist frequency in Hz of the strain before it was upsampled, or `FULL_BAND_HZ`.

    Interpolation leaves an image of the spectrum, mirrored about that frequency. The image is too strong for
    `find_psd_cutoff` if the interpolation is linear or cubic.

    Args:
        log_amplitudes: Periodograms (segment, bin), without the Nyquist bin.
    """
    bins_per_hz = log_amplitudes.shape[1] // FULL_BAND_HZ
    near, far = (offset_hz * bins_per_hz for offset_hz in _MIRROR_OFFSETS_HZ)
    for nyquist_hz in _SOURCE_NYQUIST_HZ:
        centre = nyquist_hz * bins_per_hz
        below = log_amplitudes[:, centre - near : centre - far : -1]
        above = log_amplitudes[:, centre + near : centre + far]
        does_agree = np.diff(below) * np.diff(above) > 0
        if np.count_nonzero(does_agree) > _MIN_MIRROR_AGREEMENT * does_agree.size:
            return nyquist_hz
    return FULL_BAND_HZ


def compute_log_taper(frequencies: FloatArray, band_edge_hz: int) -> FloatArray:
    """Return the log gain of the low-pass filter whose stopband starts at `band_edge_hz`."""
    transition = compute_smoothstep(frequencies, band_edge_hz - _TRANSITION_HZ, band_edge_hz)
    return math.log(_STOPBAND_GAIN) * transition**2


def compute_log_margin(frequencies: FloatArray, band_edge_hz: int) -> FloatArray:
    """Return the log gain that keeps the whitened power at 1 just below `band_edge_hz`."""
    low, high = (band_edge_hz - offset_hz for offset_hz in _EDGE_MARGIN_HZ)
    return -_EDGE_MARGIN / 2 * compute_smoothstep(frequencies, low, high)


def generate_fill_noise(start: int, end: int, band_edge_hz: int, detector_index: int) -> FloatArray:
    """Return noise for the sample indices [start, end) that completes the tapered strain to white noise.

    It is seeded by GPS second and detector, so it is independent of strides, and uncorrelated in every time slide.
    """
    gain = _compute_fill_gain(band_edge_hz)
    gps_seconds = range(start // SAMPLE_RATE, (end - 1) // SAMPLE_RATE + 1)
    spectra = np.empty((len(gps_seconds), len(gain)), complex)
    for gps_second, spectrum in zip(gps_seconds, spectra, strict=True):
        np.random.default_rng([detector_index, gps_second]).standard_normal(out=spectrum.view(float))
    spectra *= gain
    return irfft(spectra).ravel()[start % SAMPLE_RATE :][: end - start]


@cache
def _compute_fill_gain(band_edge_hz: int) -> FloatArray:
    """Return the standard deviation of the real and of the imaginary part of each bin of a 1 s FFT."""
    fill_power = 1 - _FILL_DEFICIT_HZ / (FULL_BAND_HZ - band_edge_hz)
    power_gain = -fill_power * np.expm1(2 * compute_log_taper(np.arange(FULL_BAND_HZ + 1.0), band_edge_hz))
    return np.sqrt(power_gain * SAMPLE_RATE / 2)

"""PSDs reduced to half-octave bands, by which the noise behind a background is compared with the data's."""

import math

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import FloatArray

BAND_EDGES_HZ = 32 * 2 ** (np.arange(12) / 2)
"""Up to 1448 Hz, below which GWOSC's 4096 Hz and 16384 Hz files agree. Stored backgrounds use these bands."""
BAND_COUNT = len(BAND_EDGES_HZ) - 1
MAX_ASD_RATIO = 1.7
"""The tolerance on `compute_asd_ratio`; docs/significance.md has the measurements behind it."""

BandPsds = dict[int, FloatArray]
"""The mean natural log of the PSD in each band, by the detector's index in the model."""


def compute_band_psd(log_psd: FloatArray) -> FloatArray:
    """Average a log PSD, sampled from 0 Hz to the Nyquist frequency, in each band. Narrow lines have little effect."""
    edges = np.rint(BAND_EDGES_HZ * (2 * (len(log_psd) - 1) / SAMPLE_RATE)).astype(int)
    band_psd: FloatArray = np.add.reduceat(log_psd, edges)[:-1] / np.diff(edges)
    return band_psd


def compute_asd_ratio(band_psd: FloatArray, other_band_psd: FloatArray) -> float:
    """Return the factor, at least 1, by which two ASDs differ: the exponential of their rms log ratio over bands."""
    return math.exp(np.sqrt(np.mean(((band_psd - other_band_psd) / 2) ** 2)))


def describe_psd_mismatch(detector: str, data_psd: FloatArray, background_psd: FloatArray) -> str | None:
    """Return how one detector's band PSDs differ, or None if they agree within `MAX_ASD_RATIO`."""
    asd_ratio = compute_asd_ratio(data_psd, background_psd)
    if asd_ratio <= MAX_ASD_RATIO:
        return None
    band_ratios = np.exp((data_psd - background_psd) / 2)
    lowest, highest = (
        f"{band_ratios[band]:.3g} times at {BAND_EDGES_HZ[band]:.0f}-{BAND_EDGES_HZ[band + 1]:.0f} Hz"
        for band in (band_ratios.argmin(), band_ratios.argmax())
    )
    return (
        f"in {detector}, the data's ASD is from {lowest} to {highest} the background's "
        f"(an rms factor of {asd_ratio:.3g}; the limit is {MAX_ASD_RATIO:g})"
    )

"""Smooth a log PSD across frequency, preserving lines and other statistically significant structure."""

import math
from functools import cache

import numpy as np

from muse_online.conditioning.filters import compute_smoothstep, pad_reflect
from muse_online.conditioning.fourier import view_segments
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import FloatArray

HANN_BIN_CORRELATION = 1.35
"""The factor by which correlated neighbouring Hann bins raise the variance of a mean over frequency."""

_BLOCK_HZ = 4
_BROAD_KERNEL_HZ = 64
_MEDIUM_KERNEL_HZ = 12
_KERNEL_RELATIVE_WIDTH = 1 / 8  # of the frequency, since noise curves bend most at low frequency
_KERNEL_SUPPORT_SIGMAS = 5
_CLUSTER_ITERATIONS = 3
_TILE_ROWS = 16
# Significances, in standard deviations, over which each kind of structure goes from smoothed to preserved.
_LINE_SIGMAS = (2.5, 3.5)
_LINE_CLUSTER_SIGMAS = (2.5, 4.0)
_MEDIUM_DETAIL_SIGMAS = (2.0, 4.0)
_BLOCK_DETAIL_SIGMAS = (2.5, 4.0)


def smooth_log_psd(log_psd: FloatArray, bin_std: float, settings: ConditioningSettings) -> FloatArray:
    """Return the smooth noise floor plus the lines above it. A larger `bin_std` gives stronger smoothing.

    `log_psd` lacks the Nyquist bin, which the result includes.
    """
    block_bins = _BLOCK_HZ * settings.fftlength
    log_psd = np.append(log_psd, log_psd[-1])

    neighbourhoods = view_segments(pad_reflect(log_psd[:-1], block_bins), 3 * block_bins, block_bins)
    running_median = np.sort(neighbourhoods, axis=1)[:, 3 * block_bins // 2]
    without_lines = log_psd - _extract_lines(log_psd, _interpolate_blocks(running_median, block_bins), bin_std)
    block_means = without_lines[:-1].reshape(-1, block_bins) @ np.full(block_bins, 1 / block_bins, np.float32)

    block_std = bin_std * math.sqrt(HANN_BIN_CORRELATION / block_bins)
    floor = _interpolate_blocks(_estimate_floor(block_means, block_std, settings.highpass), block_bins)
    return floor + _extract_lines(log_psd, floor, bin_std)


def _interpolate_blocks(block_values: FloatArray, block_bins: int) -> FloatArray:
    """Interpolate linearly from the blocks' centres to every bin."""
    fractions = (np.arange(block_bins, dtype=np.float32) + 0.5) / block_bins
    pairs = view_segments(np.concatenate([block_values[:1], block_values, block_values[-1:]]), 2, 1).copy()
    interpolated = np.ravel(pairs @ np.array([1 - fractions, fractions]))
    return interpolated[block_bins // 2 :][: len(block_values) * block_bins + 1]


def _extract_lines(log_psd: FloatArray, floor: FloatArray, bin_std: float) -> FloatArray:
    """Return the excess over `floor` in significant bins and their neighbours, and zero elsewhere."""
    excess = log_psd - floor
    low, high = (sigmas * bin_std for sigmas in _LINE_SIGMAS)
    weights = pad_reflect(compute_smoothstep(excess, low, high), 1)
    lines: FloatArray = np.maximum(np.maximum(weights[:-2], weights[2:]), weights[1:-1]) * excess.clip(0, np.inf)
    return lines


def _estimate_floor(block_means: FloatArray, block_std: float, highpass: float) -> FloatArray:
    """Fit a broad floor, then add back the narrower structure that is significant."""
    broad_smoother = _get_smoother(highpass, _BROAD_KERNEL_HZ)
    low, high = (sigmas * block_std for sigmas in _LINE_CLUSTER_SIGMAS)
    line_clusters = np.zeros_like(block_means)
    for _ in range(_CLUSTER_ITERATIONS):  # a cluster of lines must not raise the floor around it
        floor = broad_smoother.smooth_values(block_means - line_clusters)
        line_clusters = block_means - floor
        line_clusters *= compute_smoothstep(line_clusters, low, high)
    block_means = block_means - line_clusters

    medium_smoother = _get_smoother(highpass, _MEDIUM_KERNEL_HZ)
    detail = medium_smoother.smooth_values(block_means - floor)
    significance = np.abs(detail) / (block_std * medium_smoother.noise_gain)
    floor += detail * compute_smoothstep(significance, *_MEDIUM_DETAIL_SIGMAS)

    detail = block_means - floor
    floor += line_clusters + detail * compute_smoothstep(np.abs(detail) / block_std, *_BLOCK_DETAIL_SIGMAS)
    return floor


class _BandedSmoother:
    """Multiplies by a banded matrix, given as `weights` (value, neighbour) and stored as dense tiles."""

    def __init__(self, weights: FloatArray) -> None:
        self._half_width = weights.shape[1] // 2
        rows = np.arange(len(weights))[:, np.newaxis]
        tiles = np.zeros((len(weights), _TILE_ROWS + 2 * self._half_width), weights.dtype)
        tiles[rows, rows % _TILE_ROWS + np.arange(weights.shape[1])] = weights
        self._tiles = tiles.reshape(-1, _TILE_ROWS, tiles.shape[1])
        self.noise_gain: FloatArray = np.linalg.norm(weights, axis=1)

    def smooth_values(self, values: FloatArray) -> FloatArray:
        padding = np.zeros(self._half_width, values.dtype)
        neighbours = view_segments(np.concatenate([padding, values, padding]), self._tiles.shape[2], _TILE_ROWS)
        return np.ravel(self._tiles @ neighbours[..., np.newaxis])


@cache
def _get_smoother(highpass: float, max_width_hz: float) -> _BandedSmoother:
    """Return a local linear regression over the blocks, with a Gaussian kernel that widens with frequency."""
    frequencies = np.arange(_BLOCK_HZ / 2, SAMPLE_RATE / 2, _BLOCK_HZ)
    half_width = math.ceil(_KERNEL_SUPPORT_SIGMAS * max_width_hz / _BLOCK_HZ)
    offsets_hz = np.arange(-half_width, half_width + 1) * _BLOCK_HZ
    widths_hz = np.minimum(frequencies * _KERNEL_RELATIVE_WIDTH, max_width_hz)
    widths_hz = np.where(frequencies < highpass, 0, widths_hz).clip(_BLOCK_HZ / 4)
    distances = np.abs(offsets_hz) / widths_hz[:, None]
    neighbours_hz = frequencies[:, None] + offsets_hz
    is_supported = (distances < _KERNEL_SUPPORT_SIGMAS) & (neighbours_hz > 0) & (neighbours_hz < SAMPLE_RATE / 2)
    kernel = np.where(is_supported, np.exp(-0.5 * distances**2), 0)
    first_moment = (kernel * offsets_hz).sum(axis=1, keepdims=True)
    second_moment = (kernel * offsets_hz**2).sum(axis=1, keepdims=True)
    weights = kernel * (second_moment - first_moment * offsets_hz)
    return _BandedSmoother((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))

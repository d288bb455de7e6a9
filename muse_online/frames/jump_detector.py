"""Distinguish noise that is discontinuous at a known sample from a signal that straddles that sample.

A linear predictor that is fitted to earlier noise fails across a jump, but not on either side of it. A signal is in the
samples themselves, so it raises the prediction errors on its side of the boundary too, in proportion to its amplitude.
The predictor is one quality cell long, which resolves the spectral lines whose phases jump.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.strain import QUALITY_CELL_SAMPLES
from muse_online.utils.arrays import FloatArray

CELLS_BEFORE = 32
CELLS_AFTER = 2

_MIN_CELLS_BEFORE = 16
_COMPARED_CELLS = 4  # before the boundary, and excluded from the fit
# An energy is a sum of squared prediction errors, in units of their variance in noise.
_MIN_JUMP_ENERGY = 70
_MIN_JUMP_SIGMAS = 8
_SCREENING_ENERGY = 35
# A signal's jump energy is at most this multiple of its excess on either side. The multiple rises with the excess,
# since a loud signal enters the fit, and is then partly predicted.
_SIDE_WEIGHT_RANGE = (50, 300)
_SIDE_BLOCKS_PER_CELL = (1, 8)  # for long and for short signals
_SIDE_NOISE_SIGMAS = 3.5
_MAX_NOISE_VARIANCE_RATIO = 2.0  # to the quietest cell's, so that a long signal is not taken for noise
_MAX_FILTER_AGE_S = 512
# The predictor is fitted as if this fraction of the noise in a reference band were added at all frequencies.
# Otherwise it would amplify a band that is empty, and is not searched.
_NOISE_FLOOR_FRACTION = 0.1
_REFERENCE_BAND_HZ = (128, 384)
_MIN_RELATIVE_FLOOR = 1e-14  # of the strain's power, so that the fit is numerically stable


class JumpDetector:
    """Tests the boundaries of one stream. The latest predictor screens them, so that few need a new fit."""

    def __init__(self) -> None:
        self._taps: FloatArray = np.empty(0)
        self._fit_gps = -math.inf

    def is_jump(self, before: FloatArray, after: FloatArray, gps_time: float) -> bool:
        """Return whether the noise is discontinuous at a boundary. It is not if there is a gap near the boundary.

        Args:
            before: `CELLS_BEFORE` quality cells of strain that end at the boundary, with NaN in gaps.
            after: `CELLS_AFTER` quality cells of strain that start at the boundary, with NaN in gaps.
            gps_time: The time of the boundary.
        """
        input_cell_size = len(after) // CELLS_AFTER
        if abs(gps_time - self._fit_gps) < _MAX_FILTER_AGE_S:
            strain = _join_cells(before[-input_cell_size:], after)
            crossing_powers, backward_powers = _compute_boundary_powers(strain, self._taps)
            if crossing_powers.sum() < backward_powers.sum() * (1 + _SCREENING_ENERGY / len(backward_powers)):
                return False
        cells = _join_cells(before, after).reshape(CELLS_BEFORE + CELLS_AFTER, -1)
        cells = cells[np.flatnonzero(~np.isfinite(cells).all(axis=1)).max(initial=-1) + 1 :]
        if len(cells) < _MIN_CELLS_BEFORE + CELLS_AFTER:
            return False
        cells = cells / np.abs(cells[0]).max()
        self._taps = _fit_error_filter(cells[: -CELLS_AFTER - _COMPARED_CELLS])
        self._fit_gps = gps_time
        return _compute_jump_margin(cells, self._taps) > 1


def _join_cells(before: FloatArray, after: FloatArray) -> FloatArray:
    """Concatenate, and decimate to at most 4096 Hz with a box-car, which mixes no samples across the boundary."""
    decimation_factor = max(len(after) // (CELLS_AFTER * QUALITY_CELL_SAMPLES), 1)
    return np.concatenate([before, after]).reshape(-1, decimation_factor) @ np.ones(decimation_factor)


def _compute_boundary_powers(strain: FloatArray, taps: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the squared errors of predicting the middle of three cells from the first, and from the last."""
    cell_size = len(taps) - 1
    return np.convolve(strain[:-cell_size], taps, "valid") ** 2, np.correlate(strain[cell_size:], taps, "valid") ** 2


def _compute_jump_margin(cells: FloatArray, taps: FloatArray) -> float:
    """Return the excess energy across the boundary, divided by the maximum that noise or a signal could explain."""
    cell_size = cells.shape[1]
    crossing_powers, backward_powers = _compute_boundary_powers(cells[-CELLS_AFTER - 1 :].ravel(), taps)
    forward_powers = np.convolve(cells[:-CELLS_AFTER].ravel(), taps, "valid") ** 2
    powers = np.concatenate([forward_powers, backward_powers]).reshape(-1, cell_size)
    side_powers = powers[-_COMPARED_CELLS - 1 :]
    noise_variance = min(np.median(side_powers.mean(axis=1)), _MAX_NOISE_VARIANCE_RATIO * powers.mean(axis=1).min())
    jump_energy = (crossing_powers.sum() - backward_powers.sum()) / noise_variance
    side_excess = max(
        _compute_max_excess(side_powers / noise_variance, cell_size // count) for count in _SIDE_BLOCKS_PER_CELL
    )
    threshold = max(_MIN_JUMP_ENERGY, _MIN_JUMP_SIGMAS * _compute_jump_energy_std(taps))
    return float(jump_energy / (threshold + np.clip(side_excess, *_SIDE_WEIGHT_RANGE) * side_excess))


def _compute_jump_energy_std(taps: FloatArray) -> float:
    """Return the standard deviation of the jump energy in continuous noise: about 9 for ET, and 15 for LIGO.

    The forward errors are an all-pass filter of the backward ones. Only energy that it shifts out of a cell differs.
    """
    cell_size = len(taps) - 1
    response = np.fft.rfft(taps, CELLS_BEFORE * cell_size)
    all_pass = np.fft.irfft(response / response.conj())
    lags = np.abs(np.fft.fftfreq(len(all_pass), 1 / len(all_pass)))
    return 2 * math.sqrt(np.minimum(lags, cell_size) @ all_pass**2)


def _compute_max_excess(powers: FloatArray, block_length: int) -> float:
    """Return the largest energy of a block beyond that of noise, or 0."""
    max_noise_energy = block_length + _SIDE_NOISE_SIGMAS * math.sqrt(2 * block_length)
    return max(float(powers.reshape(-1, block_length).sum(axis=1).max()) - max_noise_energy, 0)


def _fit_error_filter(cells: FloatArray) -> FloatArray:
    """Return the taps of the prediction error filter, one more than a cell's samples, by the Yule-Walker method."""
    order = cells.shape[1]
    periodogram = np.abs(np.fft.rfft(cells.ravel() * np.hanning(cells.size), CELLS_BEFORE * order)) ** 2
    first_bin, stop_bin = (hz * CELLS_BEFORE * QUALITY_CELL_SAMPLES // SAMPLE_RATE for hz in _REFERENCE_BAND_HZ)
    noise_floor = _NOISE_FLOOR_FRACTION * np.median(periodogram[first_bin:stop_bin])
    autocorrelation = np.fft.irfft(periodogram)[: order + 1]
    autocorrelation[0] += noise_floor + _MIN_RELATIVE_FLOOR * autocorrelation[0]
    two_sided = np.concatenate([autocorrelation[order - 1 : 0 : -1], autocorrelation[:order]])
    covariance = sliding_window_view(two_sided, order)[::-1]
    return np.append(1, np.linalg.solve(covariance, -autocorrelation[1:]))

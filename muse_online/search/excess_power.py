"""Estimate the time, SNR, duration and frequency of the excess power in a spectrogram."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import FloatArray

_TILE_COLUMN_COUNTS = (1, 2, 4, 8, 16, 32, 64)
_BAND_ROW_STEPS = (1, 2, 4, 8, 16, 32, 64)  # each band is two steps high
_MAX_SEPARATION_COLUMNS = 8  # tiles that are closer belong to the same signal
_MAX_TILES = 20
_MIN_LOG_LIKELIHOOD = 7.0
_PIXELS_PER_INDEPENDENT_PIXEL = 2.0  # because the STFT's segments overlap
_SMOOTHING_OFFSETS = np.arange(-16, 17)
_SMOOTHING_WIDTH_FRACTION = 1 / 8  # of the duration
_MIN_SMOOTHING_COLUMNS = 0.5


@dataclass(frozen=True, slots=True)
class ExcessPower:
    peak_offset_s: float
    """From the spectrogram's first column."""
    snr: float
    duration_s: float
    central_frequency_hz: float
    bandwidth_hz: float


class _Tile(NamedTuple):
    columns: slice
    rows: slice


def estimate_excess_power(magnitudes: FloatArray, seed_columns: slice, settings: ConditioningSettings) -> ExcessPower:
    """Describe the most likely excess that grows from `seed_columns` of `magnitudes` (detector, column, row).

    The excess is covered with time-frequency tiles. Its power above the noise is the squared network SNR, and the
    duration and bandwidth contain the central 90% of that power.
    """
    detector_count = len(magnitudes)
    excess = np.square(magnitudes[:, :, settings.lowest_row :]).sum(axis=0) - detector_count
    signal_power = _select_signal_power(excess, seed_columns, detector_count).astype(float)
    column_power = _marginalise_power(signal_power, axis=1)
    row_power = _marginalise_power(signal_power, axis=0)

    duration_columns = _compute_central_width(column_power)
    smoothing_columns = max(duration_columns * _SMOOTHING_WIDTH_FRACTION, _MIN_SMOOTHING_COLUMNS)
    kernel = np.exp(-0.5 * (_SMOOTHING_OFFSETS / smoothing_columns) ** 2)
    peak_column = np.convolve(column_power, kernel, mode="same").argmax()
    central_row = settings.lowest_row + np.average(np.arange(len(row_power)), weights=row_power)
    column_s = settings.stft_hop / SAMPLE_RATE
    return ExcessPower(
        peak_offset_s=float(peak_column * column_s),
        snr=float(np.sqrt(max(signal_power.sum(), 0))),
        duration_s=duration_columns * column_s,
        central_frequency_hz=float(central_row * settings.row_hz),
        bandwidth_hz=_compute_central_width(row_power) * settings.row_hz,
    )


def _select_signal_power(excess: FloatArray, seed_columns: slice, detector_count: int) -> FloatArray:
    """Return `excess` in the best tile within `seed_columns` and in the tiles chained to it, and zero elsewhere.

    Tiles are taken in order of likelihood, so a nearby glitch gets its own tiles and is not absorbed by a long one.
    """
    signal_power = np.zeros_like(excess)
    tiling = _Tiling(excess, detector_count)
    search_margin = _MAX_SEPARATION_COLUMNS + _TILE_COLUMN_COUNTS[-1]
    tile, _ = tiling.find_best_tile(seed_columns)
    extent = tile.columns
    detached: list[tuple[_Tile, FloatArray]] = []
    for _ in range(_MAX_TILES):
        detached.append((tile, tiling.extract_tile(tile)))
        while (index := _find_adjacent_tile(detached, extent)) is not None:
            attached, power = detached.pop(index)
            signal_power[attached] += power
            extent = slice(min(extent.start, attached.columns.start), max(extent.stop, attached.columns.stop))
        search_columns = slice(max(extent.start - search_margin, 0), extent.stop + search_margin)
        tile, log_likelihood = tiling.find_best_tile(search_columns)
        if log_likelihood < _MIN_LOG_LIKELIHOOD:
            break
    return signal_power


def _find_adjacent_tile(tiles: list[tuple[_Tile, FloatArray]], extent: slice) -> int | None:
    for index, (tile, _) in enumerate(tiles):
        if max(tile.columns.start - extent.stop, extent.start - tile.columns.stop) < _MAX_SEPARATION_COLUMNS:
            return index
    return None


class _Tiling:
    """Tiles of every power-of-two duration, in half-overlapping bands of every power-of-two height."""

    def __init__(self, excess: FloatArray, detector_count: int) -> None:
        self._residual = excess
        self._bands, self._band_matrix = _get_bands(excess.shape[1])
        self._band_power = excess @ self._band_matrix
        self._pixel_counts = np.outer(_TILE_COLUMN_COUNTS, detector_count * self._band_matrix.sum(axis=0))

    def extract_tile(self, tile: _Tile) -> FloatArray:
        """Return the tile's excess power, and remove it from the residual."""
        power = self._residual[tile].copy()
        self._residual[tile] = 0
        self._band_power[tile.columns] = self._residual[tile.columns] @ self._band_matrix
        return power

    def find_best_tile(self, columns: slice) -> tuple[_Tile, float]:
        """Return the tile within `columns` that best fits noise of increased variance, and its log likelihood."""
        tile_power = [self._band_power[columns]]  # for each duration, (first column, band)
        for column_count in _TILE_COLUMN_COUNTS[1:]:
            if column_count <= len(tile_power[0]):
                half = column_count // 2
                tile_power.append(tile_power[-1][half:] + tile_power[-1][:-half])
        max_power = np.array([power.max(axis=0, initial=0) for power in tile_power])
        pixel_counts = self._pixel_counts[: len(tile_power)]
        log_likelihoods = max_power - pixel_counts * np.log1p(max_power / pixel_counts)
        duration_index, band_index = divmod(int(log_likelihoods.argmax()), len(self._bands))
        start = columns.start + int(tile_power[duration_index][:, band_index].argmax())
        tile = _Tile(slice(start, start + _TILE_COLUMN_COUNTS[duration_index]), self._bands[band_index])
        return tile, log_likelihoods[duration_index, band_index] / _PIXELS_PER_INDEPENDENT_PIXEL


@cache
def _get_bands(row_count: int) -> tuple[list[slice], FloatArray]:
    """Return each band's rows, and the matrix (row, band) that sums them."""
    bands = [
        slice(start, min(start + 2 * step, row_count))
        for step in _BAND_ROW_STEPS
        for start in range(0, max(row_count - step, 1), step)
    ]
    matrix = np.zeros((row_count, len(bands)), np.float32)
    for index, band in enumerate(bands):
        matrix[band, index] = 1
    return bands, matrix


def _marginalise_power(power: FloatArray, axis: int) -> FloatArray:
    """Sum along `axis`. The result is positive wherever a tile lies, so that it can serve as weights."""
    weights: FloatArray = power.sum(axis=axis).clip(0) + 1e-12 * power.any(axis=axis)
    return weights


def _compute_central_width(weights: FloatArray) -> float:
    """Return the number of bins between the 5% and 95% quantiles, at least one."""
    cumulative = np.append(0, weights.cumsum())
    low, high = np.interp(np.array([0.05, 0.95]) * cumulative[-1], cumulative, np.arange(len(cumulative)))
    return max(float(high - low), 1.0)

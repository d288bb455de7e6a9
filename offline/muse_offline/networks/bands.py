"""The streaming network's fixed front end: excess whitened power in frequency bands, on an absolute scale."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from muse_online.conditioning.settings import ConditioningSettings

# Bands of the main STFT, whose rows are 16 Hz apart.
_MAIN_START_ROW = 2
_MAIN_STOP_ROW = 128
_RELATIVE_BANDWIDTH = 0.075  # About that of the narrowest modes, so summing rows loses little SNR.

# Bands of the brief STFT as (start row, stop row). Its rows are 64 Hz apart.
_BRIEF_ROW_COUNT = 33
_BRIEF_BANDS = ((1, 4), (2, 6), (4, 9), (6, 13), (9, 17), (12, 24), (3, 17), (16, 32))
_BRIEF_MAXIMUM_MEAN = 1  # The approximate mean in noise of a band's maximum over a column's brief segments.

_ADJACENT_ROW_CORRELATION = 0.25  # Of power, in white noise.
_COMPRESSION_THRESHOLD = 4.0  # In standard deviations of the noise.


class BandPower(nn.Module):
    """Convert STFT magnitudes (..., value) to excess power (..., band), in standard deviations of the noise."""

    main_matrix: Tensor
    brief_matrix: Tensor

    def __init__(self, settings: ConditioningSettings) -> None:
        super().__init__()
        main_matrix = _make_summation_matrix(settings.row_count, _make_main_bands())
        brief_matrix = _make_summation_matrix(_BRIEF_ROW_COUNT, _BRIEF_BANDS if settings.brief_length else ())
        self.register_buffer("main_matrix", main_matrix, persistent=False)
        self.register_buffer("brief_matrix", brief_matrix, persistent=False)
        self.band_count = main_matrix.shape[1] + brief_matrix.shape[1]

    def forward(self, columns: Tensor) -> Tensor:
        excess_power = columns * columns - 1
        main_row_count = len(self.main_matrix)
        main_bands = excess_power[..., :main_row_count] @ self.main_matrix
        if not self.brief_matrix.numel():
            return main_bands
        brief_segments = torch.unflatten(excess_power[..., main_row_count:], -1, (-1, _BRIEF_ROW_COUNT))
        brief_bands = (brief_segments @ self.brief_matrix).amax(dim=-2) - _BRIEF_MAXIMUM_MEAN
        return torch.cat([main_bands, brief_bands], dim=-1)


def compress_band_power(band_power: Tensor) -> Tensor:
    """Compress the dynamic range, so that the result stays below 20 at an SNR of 1e6.

    The map is linear within the range of noise, where summed power is the best statistic.
    """
    compressed_excess = torch.log1p(torch.log1p(compute_power_above_noise(band_power) / _COMPRESSION_THRESHOLD))
    return band_power.clamp(max=_COMPRESSION_THRESHOLD) + _COMPRESSION_THRESHOLD * compressed_excess


def compute_power_above_noise(band_power: Tensor) -> Tensor:
    """Return the amount by which `band_power` exceeds the compression threshold, or 0."""
    return torch.relu(band_power - _COMPRESSION_THRESHOLD)


def _make_main_bands() -> list[tuple[int, int]]:
    """Return contiguous (start row, stop row) bands of constant relative bandwidth, each of at least one row."""
    edges = [_MAIN_START_ROW]
    while edges[-1] < _MAIN_STOP_ROW:
        width = max(round(edges[-1] * _RELATIVE_BANDWIDTH), 1)
        edges.append(min(edges[-1] + width, _MAIN_STOP_ROW))
    return list(itertools.pairwise(edges))


def _make_summation_matrix(row_count: int, bands: Sequence[tuple[int, int]]) -> Tensor:
    """Return the matrix (row, band) that sums each band's rows, normalised to unit variance in noise."""
    matrix = torch.zeros(row_count, len(bands))
    for band_index, (start_row, stop_row) in enumerate(bands):
        width = stop_row - start_row
        variance = width + 2 * _ADJACENT_ROW_CORRELATION * (width - 1)
        matrix[start_row:stop_row, band_index] = 1 / math.sqrt(variance)
    return matrix

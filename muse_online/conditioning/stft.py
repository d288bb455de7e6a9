"""The short-time Fourier transform (STFT) of whitened strain."""

from functools import cache

import numpy as np

from muse_online.conditioning.fourier import rfft, view_segments
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.core.gps_time import round_up
from muse_online.utils.arrays import ComplexArray, FloatArray


@cache
def get_hann_window(length: int) -> FloatArray:
    """Return the periodic Hann window."""
    return np.hanning(length + 1)[:-1]


@cache
def _get_normalised_window(length: int, window_name: str) -> FloatArray:
    window = get_hann_window(length) if window_name == "hann" else np.sqrt(get_hann_window(length))
    normalised: FloatArray = (window / np.linalg.norm(window)).astype(np.float32)
    return normalised


def compute_stft(whitened: FloatArray, length: int, window_name: str) -> ComplexArray:
    """Transform every complete, half-overlapping segment of float32 samples (..., time) to (..., column, row).

    White noise of unit variance has a mean power of 1 in each pixel, and a signal's power sums to its squared SNR.
    """
    return rfft(view_segments(whitened, length, length // 2) * _get_normalised_window(length, window_name))


def compute_transforms(whitened: FloatArray, settings: ConditioningSettings) -> list[ComplexArray]:
    """Return the main STFT (..., column, row), which is zero below the highpass, and the short STFT if there is one.

    In the short STFT, a column holds the rows of all `brief_length` segments that are centred within its hop.
    """
    main_stft = compute_stft(whitened, settings.stft_length, settings.stft_window)
    main_stft[..., : settings.lowest_row] = 0
    short_length = settings.brief_length
    if not short_length:
        return [main_stft]
    start = settings.stft_hop // 2 - short_length // 4
    stop = start + main_stft.shape[-2] * settings.stft_hop + short_length // 2
    short_stft = compute_stft(whitened[..., start:stop], short_length, settings.stft_window)
    return [main_stft, short_stft.reshape(*main_stft.shape[:-1], -1)]


def compute_spectrogram(whitened: FloatArray, settings: ConditioningSettings) -> FloatArray:
    """Return the network's input (..., column, value): the magnitudes of `compute_transforms`, concatenated."""
    transforms = compute_transforms(whitened, settings)
    magnitudes = np.empty((*transforms[0].shape[:-1], settings.column_size), np.float32)
    outputs = magnitudes[..., : settings.row_count], magnitudes[..., settings.row_count :]
    for transform, output in zip(transforms, outputs, strict=False):
        np.abs(transform, out=output)
    return magnitudes


class StreamingSpectrogram:
    """Computes each column of one detector once. Column n is centred on sample index n × hop."""

    def __init__(self, settings: ConditioningSettings) -> None:
        self._settings = settings
        self._pending: FloatArray = np.empty(0, np.float32)
        self._pending_end = 0

    def compute_columns(self, end: int, whitened: FloatArray) -> FloatArray:
        """Return the columns that `whitened`, which ends at `end`, completes. The last is centred one hop earlier."""
        settings = self._settings
        if end - len(whitened) == self._pending_end:
            whitened = np.concatenate([self._pending, whitened])
        start = end - len(whitened)
        whitened = whitened[round_up(start, settings.stft_hop) - start :]
        if len(whitened) < settings.stft_length:
            columns: FloatArray = np.empty((0, settings.column_size), np.float32)
        else:
            columns = compute_spectrogram(whitened, settings)
        self._pending = whitened[len(columns) * settings.stft_hop :]
        self._pending_end = end
        return columns

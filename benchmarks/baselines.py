"""Baseline implementations of the search, or of its whitening.

Each public function takes strain of shape (detector, sample), and returns CPU seconds per second of data.
"""

import sys
import time
from collections.abc import Callable, Sequence
from unittest import mock

import numpy as np
import torch
from pycbc.types import TimeSeries
from scipy import signal

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.inference.session import open_session
from muse_online.inference.shipped import load_model
from muse_online.utils.arrays import FloatArray

_PSD_DURATION_S = 50
_CHUNK_DURATION_S = 256
_CHUNK_STEP_S = 248
_COLUMNS_PER_SECOND = 32
_WINDOW_COLUMNS = 129
_WINDOW_STEP_COLUMNS = 8


def measure_paper_whitening(strain: FloatArray) -> float:
    """Time the paper's method: PyCBC whitens the last 50 s once per second."""
    return _measure_mean_cpu_time(lambda offset_s: _whiten_with_pycbc(strain, offset_s, _PSD_DURATION_S), range(30))


def measure_ml4gw_whitening(strain: FloatArray) -> float:
    """Time ml4gw: once per second, a median PSD of the last 50 s whitens the latest windows."""
    # ml4gw imports torchaudio, which these transforms do not use.
    sys.modules.update({f"torchaudio{suffix}": mock.Mock() for suffix in ("", ".functional", ".transforms")})
    from ml4gw.transforms import SpectralDensity, Whiten

    torch.set_num_threads(1)
    estimate_psd = SpectralDensity(SAMPLE_RATE, 2, average="median", fast=True)
    whiten_strain = Whiten(1, SAMPLE_RATE, highpass=32)

    @torch.no_grad()
    def process_stride(offset_s: int) -> None:
        segment = torch.from_numpy(_crop_strain(strain, offset_s, _PSD_DURATION_S + 6)[np.newaxis])
        psd_strain, latest_strain = segment.split(_PSD_DURATION_S * SAMPLE_RATE, 2)
        whiten_strain(latest_strain, estimate_psd(psd_strain))

    return _measure_mean_cpu_time(process_stride, range(60))


def measure_batch_script(strain: FloatArray) -> float:
    """Time PyCBC whitening in 256 s chunks, scipy's STFT, and the paper's network on four windows per second."""
    session = open_session(load_model("et-2l-45-paper").weights)

    def process_chunk(offset_s: int) -> None:
        whitened = [series.numpy() for series in _whiten_with_pycbc(strain, offset_s, _CHUNK_DURATION_S)]
        magnitudes = np.abs(signal.stft(np.array(whitened, np.float32), nperseg=256)[2]).swapaxes(1, 2).copy()
        for first_column in range(0, _COLUMNS_PER_SECOND * _CHUNK_STEP_S, _COLUMNS_PER_SECOND):
            window_starts = range(first_column, first_column + _COLUMNS_PER_SECOND, _WINDOW_STEP_COLUMNS)
            windows = np.array([magnitudes[:, start : start + _WINDOW_COLUMNS] for start in window_starts])
            session.run(None, {"magnitudes": windows})

    return _measure_mean_cpu_time(process_chunk, [0, _CHUNK_STEP_S]) / _CHUNK_STEP_S


def _crop_strain(strain: FloatArray, offset_s: int, duration_s: int) -> FloatArray:
    return strain[:, offset_s * SAMPLE_RATE : (offset_s + duration_s) * SAMPLE_RATE]


def _whiten_with_pycbc(strain: FloatArray, offset_s: int, duration_s: int) -> list[TimeSeries]:
    return [TimeSeries(samples, 1 / SAMPLE_RATE).whiten(4, 4) for samples in _crop_strain(strain, offset_s, duration_s)]


def _measure_mean_cpu_time(function: Callable[[int], object], offsets_s: Sequence[int]) -> float:
    """Return the mean CPU time of calling `function` with each of `offsets_s`, after one warm-up call."""
    function(offsets_s[0])
    start_time = time.process_time()
    for offset_s in offsets_s:
        function(offset_s)
    return (time.process_time() - start_time) / len(offsets_s)

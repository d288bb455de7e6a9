"""A lower bound on each stage's time per second of two-detector data, from its FFTs or its FLOP count alone."""

import timeit
from collections.abc import Callable

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from muse_offline.networks.streaming import TRUNK_CONTEXT, StreamingNetwork
from muse_online.conditioning.fourier import rfft
from muse_online.conditioning.settings import ConditioningSettings

_DETECTOR_COUNT = 2
_COLUMNS_PER_SECOND = 32
_CALLS_PER_ROUND = 20
_FFT_BATCH_SAMPLES = 65_536  # fits in the CPU cache
_MATRIX_SIZE = 512
_NETWORK_INPUT_S = 1000


def measure_lower_bounds() -> dict[str, float]:
    """Return the lower bound in seconds, by stage name."""
    settings = ConditioningSettings()
    periodogram_s = _measure_fft_time(16_384, "f8")
    filtering_s = 2 * _measure_fft_time(8192, "f8")
    filter_design_s = (
        2 * _measure_fft_time(32_768, "f4") + _measure_fft_time(32_768, "f8") + 4 * _measure_fft_time(8192, "f8")
    )
    stft_s = _COLUMNS_PER_SECOND * _measure_fft_time(256, "f4") + 128 * _measure_fft_time(64, "f4")
    return {
        "whiten": _DETECTOR_COUNT * (periodogram_s + filtering_s + filter_design_s / settings.psd_update),
        "stft": _DETECTOR_COUNT * stft_s,
        "network": _count_network_flops(settings) / _measure_flop_rate(),
    }


def _measure_min_time(function: Callable[[], object]) -> float:
    """Return the time per call in the fastest of ten rounds."""
    return min(timeit.repeat(function, number=_CALLS_PER_ROUND, repeat=10)) / _CALLS_PER_ROUND


def _measure_fft_time(length: int, dtype: str) -> float:
    """Return the time per transform in a batch of real FFTs."""
    batch = np.random.default_rng(0).standard_normal((_FFT_BATCH_SAMPLES // length, length), dtype)
    return _measure_min_time(lambda: rfft(batch)) / len(batch)


def _count_network_flops(settings: ConditioningSettings) -> float:
    """Return the network's floating-point operations per second of data."""
    network = StreamingNetwork(settings)
    columns = torch.ones(_DETECTOR_COUNT, TRUNK_CONTEXT + _COLUMNS_PER_SECOND * _NETWORK_INPUT_S, settings.column_size)
    with FlopCounterMode(display=False) as counter:
        network.compute_scores(network.compute_features(columns)[None])
    return counter.get_total_flops() / _NETWORK_INPUT_S


def _measure_flop_rate() -> float:
    """Return the FLOP/s of a large float32 matrix product."""
    matrix = np.ones((_MATRIX_SIZE, _MATRIX_SIZE), "f4")
    return 2 * _MATRIX_SIZE**3 / _measure_min_time(lambda: matrix @ matrix)

"""Condition simulated noise once for each noise curve, and give detectors that share a curve delayed copies of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from muse_offline.simulation.detectors import Network
from muse_offline.simulation.stream import simulate_strides
from muse_online.conditioning.conditioner import NOISE_MAGNITUDE, ConditionedStride, Conditioner
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.utils.ring_buffer import RingBuffer


def condition_simulated_noise(
    network: Network, settings: ConditioningSettings, rng: np.random.Generator, duration_s: int
) -> Iterator[ConditionedStride]:
    """Yield strides whose magnitudes are independent between detectors, since each delay exceeds a score's memory.

    Only the magnitudes are delayed, which is all that calibration reads.
    """
    curves = [detector.psd for detector in network]
    distinct_curves = list(dict.fromkeys(curves))
    source_detectors = tuple(network[curves.index(curve)] for curve in distinct_curves)
    source_indices = [distinct_curves.index(curve) for curve in curves]
    memory_columns = settings.memory_samples // settings.stft_hop
    delays = [curves[:index].count(curve) * memory_columns for index, curve in enumerate(curves)]
    conditioner = Conditioner(len(source_detectors), settings)
    history = RingBuffer(len(source_detectors), settings.column_size, max(delays), NOISE_MAGNITUDE)
    for stride in simulate_strides(source_detectors, rng, duration_s):
        conditioned = conditioner.process_stride(stride)
        history.append(conditioned.first_column, conditioned.magnitudes)
        stop_column = conditioned.first_column + conditioned.magnitudes.shape[1]
        sources = list(conditioned.detectors.values())
        magnitudes = []
        detectors = {}
        for detector, source_index, delay in zip(network, source_indices, delays, strict=True):
            magnitudes.append(history.read(conditioned.first_column - delay, stop_column - delay)[source_index])
            source = sources[source_index]
            detectors[detector.name] = replace(source, first_valid_column=source.first_valid_column + delay)
        yield replace(conditioned, magnitudes=np.stack(magnitudes), detectors=detectors)

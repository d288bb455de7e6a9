"""Training noise: simulated or real strain, whitened by the search's conditioner and split into segments."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from muse_offline.datasets.config import DatasetConfig
from muse_offline.simulation.stream import simulate_strides
from muse_online.conditioning.conditioner import Conditioner
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.strain import Stride
from muse_online.frames.discovery import discover_frames
from muse_online.frames.gwosc import fetch_strain_files, select_gwosc_detectors
from muse_online.frames.replay import replay_strides
from muse_online.utils.arrays import FloatArray
from muse_online.utils.process_pool import map_in_processes

NOISE_SEGMENT_S = 12
_LOCK_DURATION_S = 240  # so that a sixth of the simulated noise is whitened by an incomplete PSD


class NoiseSegment(NamedTuple):
    whitened: FloatArray
    """(detector, sample)"""
    log_psds: FloatArray
    """(detector, frequency), at the segment's end."""


def generate_noise_segments(
    config: DatasetConfig, rng: np.random.Generator, worker_count: int
) -> Iterator[NoiseSegment]:
    """Yield disjoint segments in which every detector has data."""
    if config.noise.paths or config.noise.gwosc:
        yield from _split_whitened_strain(config, _read_real_strides(config))
    else:
        lock_rngs = (rng.spawn(1)[0] for _ in range(0, config.noise.duration, _LOCK_DURATION_S))
        locks = map_in_processes(partial(_simulate_lock, config), lock_rngs, worker_count)
        yield from itertools.chain.from_iterable(locks)


def _simulate_lock(config: DatasetConfig, rng: np.random.Generator) -> list[NoiseSegment]:
    duration_s = _LOCK_DURATION_S + config.conditioning.psd_warmup
    strides = simulate_strides(config.network, rng, duration_s, vary_curves=config.noise.varied)
    return list(_split_whitened_strain(config, strides))


def _split_whitened_strain(config: DatasetConfig, strides: Iterable[Stride]) -> Iterator[NoiseSegment]:
    conditioner = Conditioner(len(config.network), config.conditioning)
    segment_samples = NOISE_SEGMENT_S * SAMPLE_RATE
    pending = np.empty((len(config.network), 0), np.float32)
    pending_end = 0
    for stride in strides:
        detectors = conditioner.process_stride(stride).detectors.values()
        coincident_count = min(len(detector.whitened) for detector in detectors)
        if stride.end - coincident_count != pending_end:
            pending = pending[:, :0]
        coincident = [detector.whitened[len(detector.whitened) - coincident_count :] for detector in detectors]
        pending = np.hstack([pending, coincident])
        pending_end = stride.end
        while pending.shape[1] >= segment_samples:
            yield NoiseSegment(pending[:, :segment_samples], np.array([detector.log_psd for detector in detectors]))
            pending = pending[:, segment_samples:]


def _read_real_strides(config: DatasetConfig) -> Iterable[Stride]:
    noise = config.noise
    aliases = {detector.name: detector.aliases for detector in config.network}
    if noise.gwosc:
        paths = fetch_strain_files(noise.gwosc, select_gwosc_detectors(aliases), noise.gwosc_host)
        frame_index = discover_frames(paths)
        frame_index = frame_index.restrict_to_segments([noise.gwosc], "noise.gwosc")
    else:
        frame_index = discover_frames(noise.paths)
    return replay_strides(frame_index.select_detectors(aliases, "the config"), NOISE_SEGMENT_S)

"""Simulated strain as a stream of strides, the same interface that frame files have."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from muse_offline.simulation.artifacts import ArtifactGenerator
from muse_offline.simulation.detectors import Network
from muse_offline.simulation.injections import Injection
from muse_offline.simulation.noise import ColouredNoise
from muse_offline.simulation.settings import START_GPS
from muse_online.core.gps_time import SAMPLE_RATE, round_up
from muse_online.core.strain import Block, Gap, Stride

_DEFAULT_STRIDE_S = 48


def simulate_strides(
    network: Network,
    rng: np.random.Generator,
    duration_s: int | None,
    injections: Iterable[Injection] = (),
    *,
    gps_start: int = START_GPS,
    stride_s: int | None = None,
    sample_rate: int = SAMPLE_RATE,
    vary_curves: bool = False,
    artifact_generators: Sequence[ArtifactGenerator] = (),
) -> Iterator[Stride]:
    """Yield strides of Gaussian noise with noise artifacts and injections.

    Args:
        network: The detectors to simulate.
        rng: The source of the noise and of the noise curve variants.
        duration_s: The duration, or None for an unbounded stream.
        injections: Sorted by start time. They are consumed lazily.
        gps_start: The start time, in GPS seconds.
        stride_s: The stride duration. By default strides end at PSD updates, which is fastest to search.
        sample_rate: A multiple of 4096 Hz.
        vary_curves: Whether each detector uses a random variant of its noise curve.
        artifact_generators: Empty, or one per detector. Their lock losses are NaN samples, not gaps; the search
            accepts them only as converted by `split_at_lock_losses`.
    """
    curves = [detector.curve.draw_variant(rng) if vary_curves else detector.curve for detector in network]
    noise_streams = [
        ColouredNoise(curve, sample_rate, detector_rng)
        for curve, detector_rng in zip(curves, rng.spawn(len(network)), strict=True)
    ]
    upcoming_injections = iter(injections)
    pending_injections = list(itertools.islice(upcoming_injections, 1))
    for stride_start, stride_end in _iterate_stride_bounds(gps_start, duration_s, stride_s):
        start_index = stride_start * SAMPLE_RATE
        end_index = stride_end * SAMPLE_RATE
        strain = np.empty((len(network), (stride_end - stride_start) * sample_rate))
        for samples, noise_stream in zip(strain, noise_streams, strict=True):
            noise_stream.fill_samples(samples)
        for samples, generator in zip(strain, artifact_generators, strict=False):
            generator.apply_artifacts(samples, stride_start, sample_rate)

        # Read ahead to the first injection after this stride, so that the list is empty only when none remain.
        while pending_injections and pending_injections[-1].padded_range.start < end_index:
            next_injection = next(upcoming_injections, None)
            if next_injection is None:
                break
            pending_injections.append(next_injection)
        for injection in pending_injections:
            if injection.padded_range.start < end_index:
                injection.add_signal(strain, start_index, sample_rate)
        pending_injections = [injection for injection in pending_injections if injection.padded_range.stop > end_index]

        blocks = [Block(samples, sample_rate) for samples in strain]
        yield Stride(
            start_index, end_index, {detector.name: block for detector, block in zip(network, blocks, strict=True)}
        )


def _iterate_stride_bounds(gps_start: int, duration_s: int | None, stride_s: int | None) -> Iterator[tuple[int, int]]:
    """Iterate over each stride's start and end, in GPS seconds."""
    gps_end = sys.maxsize if duration_s is None else gps_start + duration_s
    if stride_s:
        boundaries = range(gps_start + stride_s, gps_end, stride_s)
    else:
        boundaries = range(round_up(gps_start + 1, _DEFAULT_STRIDE_S), gps_end, _DEFAULT_STRIDE_S)
    return itertools.pairwise(itertools.chain([gps_start], boundaries, [gps_end]))


def split_at_lock_losses(strides: Iterable[Stride]) -> Iterator[Stride]:
    """Convert simulated seconds of NaN to gaps, as the frame readers do."""
    for stride in strides:
        blocks = [data for data in stride.data.values() if isinstance(data, Block)]
        is_unlocked = np.array([np.isnan(block.samples[:: block.sample_rate]) for block in blocks])
        transitions_s = np.flatnonzero(np.diff(is_unlocked).any(axis=0)) + 1
        for start_s, end_s in itertools.pairwise([0, *transitions_s.tolist(), is_unlocked.shape[1]]):
            segment = stride.crop(stride.start + start_s * SAMPLE_RATE, stride.start + end_s * SAMPLE_RATE)
            for name in itertools.compress(stride.data, is_unlocked[:, start_s]):
                segment.data[name] = Gap.NON_FINITE
            yield segment

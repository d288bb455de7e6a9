"""Score one chunk of noise with every subset of each model's detectors. The models share its conditioning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from muse_offline.calibration.delayed_streams import condition_simulated_noise
from muse_offline.simulation.detectors import Network
from muse_offline.simulation.settings import START_GPS
from muse_online.conditioning.conditioner import ConditionedStride, Conditioner
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.segments import LabelledSegment
from muse_online.core.subsets import Subset
from muse_online.frames.chunks import FrameChunk
from muse_online.inference.bundle import Bundle
from muse_online.inference.classifier import open_classifier
from muse_online.inference.device import Device
from muse_online.search.history import WindowHistory
from muse_online.search.scoring import WindowScorer
from muse_online.utils.arrays import FloatArray

_SEED_NAMESPACE = 0xCA11  # separates calibration noise from other noise with the same seed


@dataclass(slots=True)
class ScoredChunk:
    """One model's output."""

    runs: list[tuple[Subset, int, FloatArray]] = field(default_factory=list)
    """The subset, the first window's start, and the statistics of each run of consecutive windows."""
    livetime: list[LabelledSegment] = field(default_factory=list)


def score_frame_chunk(bundles: Sequence[Bundle], device: Device, chunk: FrameChunk) -> list[ScoredChunk]:
    conditioner = Conditioner(len(chunk.frame_index.recordings), bundles[0].manifest.conditioning)
    return _score_strides(bundles, device, map(conditioner.process_stride, chunk.read_strides()), chunk.start)


def score_simulated_chunk(
    bundles: Sequence[Bundle], device: Device, network: Network, seed: int, lead_in_s: int, chunk: tuple[int, int]
) -> list[ScoredChunk]:
    """Score the noise of `chunk`, which is an offset and a duration in seconds."""
    offset_s, duration_s = chunk
    rng = np.random.default_rng([_SEED_NAMESPACE, seed, offset_s])
    strides = condition_simulated_noise(network, bundles[0].manifest.conditioning, rng, lead_in_s + duration_s)
    return _score_strides(bundles, device, strides, (START_GPS + lead_in_s) * SAMPLE_RATE)


def _score_strides(
    bundles: Sequence[Bundle], device: Device, strides: Iterable[ConditionedStride], start: int
) -> list[ScoredChunk]:
    outputs = {}
    for bundle in bundles:
        classifier = open_classifier(bundle, device)
        scorer = WindowScorer(classifier, WindowHistory(classifier), bundle.manifest.subsets, start, every_subset=True)
        outputs[scorer] = ScoredChunk()
    for conditioned in strides:
        for scorer, output in outputs.items():
            scored = scorer.score_stride(conditioned)
            if not scored.is_lead_in:
                output.runs += [(int(run.subsets[0]), int(run.starts[0]), run.statistics) for run in scored.runs]
                output.livetime += scored.livetime
    for scorer, output in outputs.items():
        output.livetime += scorer.finish_stream()
    return list(outputs.values())

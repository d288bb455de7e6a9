"""Search simulated noise alone: its time slides rank the injections, and its zero-lag triggers test the FARs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from muse_offline.evaluation.outcomes import Outcomes
from muse_offline.simulation.artifacts import create_artifact_generators
from muse_offline.simulation.detectors import Network
from muse_offline.simulation.settings import START_GPS, ArtifactSettings
from muse_offline.simulation.stream import simulate_strides, split_at_lock_losses
from muse_online.batch.search import StreamChunk, search_and_rank
from muse_online.core.strain import Stride
from muse_online.inference.bundle import Bundle
from muse_online.inference.device import Device
from muse_online.search.background import Backgrounds, get_background
from muse_online.search.spec import SearchSpec
from muse_online.significance.far import estimate_fars
from muse_online.utils.jobs import Job

_CHUNK_S = 21_600  # each chunk is a separate lock, so the PSD is incomplete for a small fraction of it
_TESTED_PERIODS_S = (600, 3600, 86400)


@dataclass(frozen=True, slots=True)
class FalseAlarms:
    backgrounds: Backgrounds
    counts: list[dict[str, float]]
    """The observed and expected numbers of noise triggers at each tested FAR."""

    def apply_fars(self, outcomes: Outcomes) -> None:
        """Replace the calibration's FARs in `outcomes` with those from these backgrounds."""
        for subset in set(outcomes["trigger_subset"].tolist()) - {0}:
            in_subset = outcomes["trigger_subset"] == subset
            statistics = outcomes["trigger_statistic"][in_subset]
            outcomes["far_hz"][in_subset] = estimate_fars(get_background(self.backgrounds, subset), statistics).far_hz


@dataclass(frozen=True, slots=True)
class NoiseRun:
    seed: Sequence[int]
    artifacts: ArtifactSettings
    slide_count: int
    bundle: Bundle
    network: Network
    device: Device

    def measure_false_alarms(self, job: Job, duration_s: int, model_key: str) -> FalseAlarms:
        """Search and rank `duration_s` of noise as `muse scan` would."""
        chunks = []
        for offset_s in range(0, duration_s, _CHUNK_S):
            chunk_s = min(_CHUNK_S, duration_s - offset_s)
            read_strides = partial(_simulate_noise, self.network, self.artifacts, self.seed, offset_s, chunk_s)
            chunks.append(StreamChunk(read_strides, f"{model_key} {self.seed} {self.artifacts} {offset_s} {chunk_s}"))
        with search_and_rank(SearchSpec(self.bundle, self.slide_count), self.device, chunks, job=job) as search:
            livetime_s = search.totals.livetime.livetime_s
            counts = [
                {
                    "period_s": period_s,
                    "found": search.ranking.count_triggers(1 / period_s),
                    "expected": livetime_s / period_s,
                }
                for period_s in _TESTED_PERIODS_S
            ]
            return FalseAlarms(search.totals.backgrounds, counts)


def _simulate_noise(
    network: Network, artifacts: ArtifactSettings, seed: Sequence[int], offset_s: int, duration_s: int
) -> Iterator[Stride]:
    noise_rng, artifact_rng = np.random.default_rng([*seed, 0, offset_s + 1]).spawn(2)
    generators = create_artifact_generators(artifacts, network, artifact_rng)
    strides = simulate_strides(
        network, noise_rng, duration_s, gps_start=START_GPS + offset_s, artifact_generators=generators
    )
    return split_at_lock_losses(strides)

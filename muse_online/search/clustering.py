"""Group windows above their threshold, so that one event gives one candidate."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.subsets import Subset
from muse_online.search.candidates import Candidate
from muse_online.search.scores import Scores

MAX_CLUSTER_SAMPLES = 32 * SAMPLE_RATE
CLUSTER_SETTLING_SAMPLES = MAX_CLUSTER_SAMPLES + 8 * SAMPLE_RATE
"""After this long, a new clusterer's boundaries match those of an uninterrupted one."""
_TIE_MARGIN = 0.01  # windows that contain the same signal score alike, and rounding errors must not decide among them


@dataclass(slots=True)
class _Cluster:
    first_start: int
    best_start: int
    """Among near ties, the earliest window."""
    last_start: int
    required_margin: float
    """The margin over its threshold that a later window must exceed to become the best."""
    statistic: float
    subset: Subset
    is_contiguous: bool = True
    """Whether every window since the best has passed the threshold."""


class Clusterer:
    """A window joins the open cluster if it overlaps the best window, or continues a contiguous run from it.

    Joining on any overlap would let a chain of noise windows merge two events, and a fixed length would split one.
    Windows of different subsets are compared by their margins over their own thresholds.
    """

    def __init__(
        self, thresholds: Mapping[Subset, float], settings: ConditioningSettings, lags: tuple[int, ...]
    ) -> None:
        self._thresholds = np.array([thresholds.get(subset, np.inf) for subset in range(max(thresholds) + 1)])
        self._window_samples = settings.window_span_samples
        self._step_samples = settings.step_samples
        self._lags = lags
        self._cluster: _Cluster | None = None

    def add_scores(self, scores: Scores) -> list[Candidate]:
        """Cluster `scores`, which continue the previous ones, and return the candidates that can no longer grow."""
        if not len(scores.starts):
            return []
        candidates = []
        margins = scores.statistics - self._thresholds[scores.subsets]
        (passing,) = (margins > 0).nonzero()
        if len(passing):
            columns = [column[passing].tolist() for column in (*scores, margins)]
            for start, statistic, subset, margin in zip(*columns, strict=True):
                candidates += self._close_unless_joinable(start)
                self._add_window(start, statistic, subset, margin)
        return candidates + self._close_unless_joinable(int(scores.starts[-1]) + self._step_samples)

    def get_open_candidates(self) -> list[Candidate]:
        """Return the candidate that can still grow, if there is one."""
        cluster = self._cluster
        if cluster is None:
            return []
        return [Candidate(cluster.subset, self._lags, cluster.first_start, cluster.best_start, cluster.statistic)]

    def close_cluster(self) -> list[Candidate]:
        """End the open cluster, if there is one, and return its candidate."""
        candidates = self.get_open_candidates()
        self._cluster = None
        return candidates

    def _add_window(self, start: int, statistic: float, subset: Subset, margin: float) -> None:
        cluster = self._cluster
        if cluster is None or margin > cluster.required_margin:
            first_start = cluster.first_start if cluster else start
            self._cluster = _Cluster(first_start, start, start, margin + _TIE_MARGIN, statistic, subset)
            return
        cluster.last_start = start
        if subset == cluster.subset:
            cluster.statistic = max(cluster.statistic, statistic)

    def _close_unless_joinable(self, start: int) -> list[Candidate]:
        """Close the open cluster, unless the window at `start` could join it."""
        cluster = self._cluster
        if cluster is None:
            return []
        cluster.is_contiguous &= start == cluster.last_start + self._step_samples
        is_adjacent = start - cluster.best_start < self._window_samples or cluster.is_contiguous
        if is_adjacent and start - cluster.first_start < MAX_CLUSTER_SAMPLES:
            return []
        return self.close_cluster()

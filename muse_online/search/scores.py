"""The network's statistic for a sequence of windows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from muse_online.core.subsets import Subset
from muse_online.utils.arrays import FloatArray, IntArray


class Scores(NamedTuple):
    starts: IntArray
    """The sample index at the centre of each window's first column."""
    statistics: FloatArray
    subsets: IntArray
    """The subset of detectors that each window was scored with."""

    @property
    def window_count(self) -> int:
        return len(self.starts)


NO_SCORES = Scores(np.empty(0, int), np.empty(0, np.float32), np.empty(0, int))


def concatenate_scores(parts: Sequence[Scores]) -> Scores:
    if len(parts) == 1:
        return parts[0]
    return Scores(*map(np.concatenate, zip(NO_SCORES, *parts, strict=True)))


def count_passed_windows(scores: Scores, thresholds: Mapping[Subset, float]) -> int:
    """Return the number of windows above their subset's threshold."""
    windows = zip(scores.statistics.tolist(), scores.subsets.tolist(), strict=True)
    return sum(statistic > thresholds[subset] for statistic, subset in windows)

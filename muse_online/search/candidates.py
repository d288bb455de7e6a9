"""Candidates, and the ranking statistic that zero lag and time slides share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muse_online.core.subsets import Subset
from muse_online.utils.arrays import FloatArray


class Candidate(NamedTuple):
    """A cluster of windows above the threshold, at zero lag or in a time slide."""

    subset: Subset
    lags: tuple[int, ...]
    """For each of the model's detectors, how many samples before the times below its data were taken."""
    first_window_start: int
    best_window_start: int
    statistic: float
    """The first stage's logit."""


def rank_candidates(candidates: Sequence[Candidate]) -> FloatArray:
    """Return each candidate's ranking statistic, which is the first stage's logit.

    False-alarm rates are valid only if triggers, time slides and calibrations are all ranked by this function.
    """
    return np.array([candidate.statistic for candidate in candidates], float)

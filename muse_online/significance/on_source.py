"""Compare the loudest window of an on-source interval with off-source intervals of the same length."""

from typing import NamedTuple

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.search.scores import Scores
from muse_online.utils.arrays import IntArray

_GUARD_SAMPLES = 8 * SAMPLE_RATE  # excluded from off-source time, since a signal at the edge would still appear there


class OnSourceResult(NamedTuple):
    loudest_index: int
    p_value: float
    """(1 + off-source intervals with a window at least as loud) / (1 + `trial_count`)."""
    trial_count: int


def compare_with_off_source(scores: Scores, distances: IntArray, half_width: int, step_samples: int) -> OnSourceResult:
    """Test the windows whose `distances` from the on-source time are within `half_width` samples; there must be some.

    Each trial is as many consecutive off-source windows, scored with the loudest on-source window's detectors.
    """
    on_source = np.flatnonzero(distances <= half_width)
    loudest_index = int(on_source[scores.statistics[on_source].argmax()])
    is_off_source = (distances > half_width + _GUARD_SAMPLES) & (scores.subsets == scores.subsets[loudest_index])
    run_edges = np.flatnonzero(np.diff(scores.starts[is_off_source]) != step_samples) + 1
    trial_length = len(on_source)
    trial_maxima = np.concatenate(
        [
            run[: len(run) - len(run) % trial_length].reshape(-1, trial_length).max(axis=1)
            for run in np.split(scores.statistics[is_off_source], run_edges)
        ]
    )
    louder_count = int((trial_maxima >= scores.statistics[loudest_index]).sum())
    return OnSourceResult(loudest_index, (1 + louder_count) / (1 + len(trial_maxima)), len(trial_maxima))

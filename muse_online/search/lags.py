"""The delay of each detector in each time slide."""

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.subsets import Subset, get_member_indices
from muse_online.utils.arrays import IntArray

_MIN_SHIFT_S = 8  # one window, plus the longest signals with their ringing


def compute_lags(slide_count: int, subset: Subset, detector_count: int) -> IntArray:
    """Return lags (slide, detector) in samples, which are zero for detectors outside `subset`.

    Each member is delayed by one shift more than the previous one. The shifts are 8, 8, 9, 9 s and so on, and the
    second slide of each pair reverses the members' order. A single detector has one slide with no lag: its own history.
    """
    members = get_member_indices(subset)
    if len(members) == 1:
        return np.zeros((1, detector_count), int)
    shifts = (_MIN_SHIFT_S + np.arange(slide_count) // 2) * SAMPLE_RATE
    member_lags = np.outer(shifts, range(len(members)))
    member_lags[1::2] = member_lags[1::2, ::-1]
    lags = np.zeros((slide_count, detector_count), int)
    lags[:, members] = member_lags
    return lags


def compute_max_lag(slide_count: int, detector_count: int) -> int:
    """Return the largest lag of any detector in any slide, in samples."""
    all_detectors = (1 << detector_count) - 1
    return int(compute_lags(slide_count, all_detectors, detector_count).max(initial=0))

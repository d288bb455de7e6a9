"""False-alarm rates (FARs) from a measured background, with hierarchical removal."""

from typing import NamedTuple

import numpy as np

from muse_online.core.gps_time import seconds_to_samples
from muse_online.core.trigger import Flag, Trigger
from muse_online.search.background import Background
from muse_online.utils.arrays import BoolArray, FloatArray

_TIE_MARGIN = 1e-3
_MIN_LIVETIME_S = 4.0  # one window, so that an empty background gives a finite rate
_EXCLUSION_S = 8.0  # windows that start this close to a trigger can contain part of it
# In a run of many days, noise alone is significant once a day. Removing such a glitch would remove the background of
# the next loudest, and so on. So a trigger is removed only if noise is expected to produce fewer louder ones than this.
_MAX_EXPECTED_LOUDER_COUNT = 0.25


class FarEstimate(NamedTuple):
    far_hz: float
    louder_count: float
    """The number of background events that are at least as loud."""
    background_livetime_s: float


class FarEstimates(NamedTuple):
    """The columns of `FarEstimate`, for several triggers."""

    far_hz: FloatArray
    louder_counts: FloatArray
    background_livetimes_s: FloatArray

    def get_estimate(self, index: int) -> FarEstimate:
        return FarEstimate(*(float(column[index]) for column in self))


class HierarchicalFars(NamedTuple):
    estimates: FarEstimates
    is_removed: BoolArray
    remaining_background: Background
    """The background without the removed triggers' data."""


def estimate_fars(background: Background, statistics: FloatArray) -> FarEstimates:
    """Return (1 + louder events) / background livetime for each of `statistics`."""
    # A single detector's history contains the trigger itself, which must not count as a tie.
    margin = _TIE_MARGIN if background.detector_count == 1 else -_TIE_MARGIN
    louder_counts = background.count_louder_events(statistics + margin)
    livetimes_s = np.full(len(statistics), background.background_livetime_s)
    return FarEstimates((1 + louder_counts) / np.maximum(livetimes_s, _MIN_LIVETIME_S), louder_counts, livetimes_s)


def estimate_fars_hierarchically(
    background: Background, statistics: FloatArray, gps_times: FloatArray, alert_far_hz: float
) -> HierarchicalFars:
    """Rank the loudest trigger with its own data in the slides. If it is an outlier, remove that data and repeat."""
    removed: dict[int, FarEstimate] = {}
    if background.detector_count > 1:
        for index in np.argsort(-statistics, kind="stable"):
            estimate = estimate_fars(background, statistics[[index]]).get_estimate(0)
            if not _is_outlier(estimate, background, alert_far_hz):
                break
            removed[index] = estimate
            background = remove_trigger_data(background, gps_times[index])
    estimates = estimate_fars(background, statistics)
    is_removed = np.zeros(len(statistics), bool)
    for index, estimate in removed.items():
        is_removed[index] = True
        for column, value in zip(estimates, estimate, strict=True):
            column[index] = value
    return HierarchicalFars(estimates, is_removed, background)


def remove_trigger_data(background: Background, gps_time: float) -> Background:
    """Return `background` without the windows that can contain part of the trigger at `gps_time`."""
    start = seconds_to_samples(gps_time - _EXCLUSION_S)
    stop = seconds_to_samples(gps_time + _EXCLUSION_S)
    return background.exclude_windows(start, stop)


def apply_far(trigger: Trigger, estimate: FarEstimate, alert_far_hz: float) -> Trigger:
    """Return a copy of `trigger` with the measured FAR, and the fields and flags that follow from it."""
    is_significant = estimate.far_hz <= alert_far_hz
    flags = set(trigger.flags) - {Flag.FAR_EXTRAPOLATED, Flag.BACKGROUND_LIMITED}
    if not estimate.louder_count and not is_significant:
        flags.add(Flag.BACKGROUND_LIMITED)
    return trigger.model_copy(
        update={
            "far_hz": estimate.far_hz,
            "far_source": "timeslides" if len(trigger.detectors) > 1 else "history",
            "background_s": round(estimate.background_livetime_s, 2),
            "significant": is_significant,
            "flags": tuple(sorted(flags)),
        }
    )


def _is_outlier(estimate: FarEstimate, background: Background, alert_far_hz: float) -> bool:
    if estimate.far_hz > alert_far_hz:
        return False
    scaled_count = estimate.louder_count * background.zero_lag_livetime_s
    return scaled_count < _MAX_EXPECTED_LOUDER_COUNT * estimate.background_livetime_s

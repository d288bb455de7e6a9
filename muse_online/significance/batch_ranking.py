"""Rank every trigger of a batch search against the whole run's background."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from muse_online.core.trigger import Trigger
from muse_online.search.background import Backgrounds, get_background
from muse_online.search.spec import SearchSpec
from muse_online.significance.far import FarEstimates, apply_far, estimate_fars, estimate_fars_hierarchically
from muse_online.utils.arrays import FloatArray, IntArray

_ROW_DTYPE = np.dtype([("subset", "i4"), ("statistic", "f8"), ("gps_time", "f8"), ("far_hz", "f8")])


@dataclass(frozen=True, slots=True)
class BatchRanking:
    """A few numbers for each trigger, so that the triggers themselves need not be held in memory."""

    subsets: IntArray
    statistics: FloatArray
    gps_times: FloatArray
    estimates: FarEstimates
    alert_far_hz: float
    is_measured: bool
    """False with no time slides and no background, when the FARs are the calibration's."""
    backgrounds: Backgrounds
    """After hierarchical removal."""

    @property
    def trigger_count(self) -> int:
        return len(self.statistics)

    def count_triggers(self, max_far_hz: float) -> int:
        return int((self.estimates.far_hz <= max_far_hz).sum())

    def apply_fars(self, triggers: Iterable[Trigger]) -> Iterator[Trigger]:
        """Yield the ranked triggers, given again in the same order, with their measured FARs."""
        for index, trigger in zip(range(self.trigger_count), triggers, strict=True):
            if self.is_measured:
                trigger = apply_far(trigger, self.estimates.get_estimate(index), self.alert_far_hz)
            yield trigger


def rank_triggers(spec: SearchSpec, triggers: Iterable[Trigger], backgrounds: Backgrounds) -> BatchRanking:
    rows = (
        (spec.manifest.get_subset(trigger.detectors), trigger.statistic, trigger.gps_time, trigger.far_hz)
        for trigger in triggers
    )
    table = np.fromiter(rows, _ROW_DTYPE)
    estimates = FarEstimates(table["far_hz"], np.zeros(len(table)), np.zeros(len(table)))
    is_measured = spec.slide_count > 0 or bool(backgrounds)
    remaining = dict(backgrounds)
    measured_subsets = set(table["subset"].tolist()) if is_measured else set()
    for subset in measured_subsets:
        in_subset = table["subset"] == subset
        statistics = table["statistic"][in_subset]
        background = get_background(backgrounds, subset)
        if spec.slide_count:
            gps_times = table["gps_time"][in_subset]
            measured, _, background = estimate_fars_hierarchically(background, statistics, gps_times, spec.alert_far_hz)
        else:  # the background comes from other data, so there is nothing to remove
            measured = estimate_fars(background, statistics)
        remaining[subset] = background
        for column, values in zip(estimates, measured, strict=True):
            column[in_subset] = values
    return BatchRanking(
        table["subset"], table["statistic"], table["gps_time"], estimates, spec.alert_far_hz, is_measured, remaining
    )

"""Counts of what the daemon has searched and found since it started."""

import logging
import math
from collections.abc import Iterable, Mapping

from muse_online.core.segments import LabelledSegment, merge_segments, subtract_segments
from muse_online.core.subsets import Subset
from muse_online.core.trigger import Trigger
from muse_online.search.livetime import SEARCHED, LivetimeSummary
from muse_online.search.scores import Scores, count_passed_windows
from muse_online.server.snapshot import RunTotals

log = logging.getLogger(__name__)

_PASS_FRACTION_DECAY_WINDOWS = 4 * 3600  # one hour
_MAX_REMEMBERED_SEGMENTS = 64


class RunCounters:
    def __init__(self) -> None:
        self.livetime = LivetimeSummary()
        self.trigger_count = 0
        self.late_frame_count = 0
        self.backlog_s = 0.0
        self._searched_segments: list[tuple[int, int]] = []
        self._window_count = 0
        self._passed_window_count = 0
        self._decayed_window_count = 0.0
        self._decayed_passed_count = 0.0
        self._significant_ids: set[str] = set()
        self._retraction_count = 0

    def add_livetime(self, segments: Iterable[LabelledSegment]) -> None:
        """Count `segments`, except for time that an early session has already counted as searched."""
        for start, end, label in segments:
            uncounted = subtract_segments([(start, end)], self._searched_segments)
            self.livetime.add_segments((*bounds, label) for bounds in uncounted)
            if label == SEARCHED:
                merged = merge_segments([*self._searched_segments, (start, end)])
                self._searched_segments = merged[-_MAX_REMEMBERED_SEGMENTS:]

    def add_scores(self, scores: Scores, thresholds: Mapping[Subset, float]) -> None:
        window_count = scores.window_count
        passed_count = count_passed_windows(scores, thresholds)
        self._window_count += window_count
        self._passed_window_count += passed_count
        decay = math.exp(-window_count / _PASS_FRACTION_DECAY_WINDOWS)
        self._decayed_window_count = self._decayed_window_count * decay + window_count
        self._decayed_passed_count = self._decayed_passed_count * decay + passed_count

    def record_significance(self, trigger: Trigger) -> None:
        """Count and log a trigger that has become significant, or ceased to be."""
        if trigger.significant == (trigger.id in self._significant_ids):
            return
        if trigger.significant:
            self._significant_ids.add(trigger.id)
        else:
            self._significant_ids.remove(trigger.id)
            self._retraction_count += 1
        log.info(
            "%s trigger %s at %s: SNR %.0f, false-alarm rate %.1e Hz",
            "Significant" if trigger.significant else "Retracted",
            trigger.id,
            trigger.utc,
            trigger.snr,
            trigger.far_hz,
        )

    def get_totals(self) -> RunTotals:
        return RunTotals(
            livetime_s=self.livetime.livetime_s,
            lost_s=dict(self.livetime.lost_s),
            window_count=self._window_count,
            passed_window_count=self._passed_window_count,
            pass_fraction=self._decayed_passed_count / self._decayed_window_count if self._window_count else None,
            trigger_count=self.trigger_count,
            significant_count=len(self._significant_ids),
            retraction_count=self._retraction_count,
            backlog_s=self.backlog_s,
            late_frame_count=self.late_frame_count,
        )

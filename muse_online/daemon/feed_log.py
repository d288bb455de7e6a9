"""Log changes in each detector's delivery of frames."""

import logging
from collections import Counter
from collections.abc import Mapping

from muse_online.core.strain import Gap
from muse_online.frames.live.reorder_buffer import DetectorFeed

log = logging.getLogger(__name__)

_MIN_REPORTED_LAG_S = 10


class FeedLog:
    def __init__(self) -> None:
        self._late_counts = Counter[str]()
        self._conditions: dict[str, str] = {}

    def log_late_frames(self, late_counts: Counter[str]) -> None:
        """Warn each time that a detector's total doubles."""
        for detector, count in late_counts.items():
            previous_count = self._late_counts[detector]
            self._late_counts[detector] += count
            if self._late_counts[detector].bit_length() > previous_count.bit_length():
                total = self._late_counts[detector]
                log.warning("%s: %d frame(s) so far arrived after their time had been searched", detector, total)

    def log_changes(self, feeds: Mapping[str, DetectorFeed]) -> None:
        for detector, (lag_s, down_reason) in feeds.items():
            if lag_s is None:
                continue
            previous = self._conditions.get(detector, "")
            min_lag_s = _MIN_REPORTED_LAG_S / 2 if previous == "lagging" else _MIN_REPORTED_LAG_S
            condition = down_reason or ("lagging" if lag_s > min_lag_s else "")
            if condition == previous:
                continue
            self._conditions[detector] = condition
            if condition == Gap.MISSING:
                log.warning("%s is down: its frames have stopped arriving", detector)
            elif down_reason:
                direction = "behind" if lag_s > 0 else "ahead of"
                log.warning("%s is down: its frames are %.0f s %s the search", detector, abs(lag_s), direction)
            elif condition:
                log.warning("%s is %.0f s late; the other detectors are searched first", detector, lag_s)
            else:
                log.info("%s is delivering on time", detector)

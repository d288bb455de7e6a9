"""The label of all time from the daemon's first sample to its last: searched, or lost for a named reason."""

import bisect
from collections.abc import Callable
from operator import itemgetter

from muse_online.core.segments import LabelledSegment, merge_labelled_segments, subtract_segments
from muse_online.search.livetime import SEARCHED
from muse_online.store.database import Database

NOT_RUNNING = "not_running"
BACKLOG = "backlog"
"""Deferred in favour of newer data, and still to be searched."""

_get_start = itemgetter(0)
_get_end = itemgetter(1)


class Timeline:
    """Sorted segments with no holes: time that was never labelled is `NOT_RUNNING`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._segments: list[LabelledSegment] = database.fetch_rows(
            "SELECT start, end, state FROM segments ORDER BY start"
        )

    def read_segments(self, start: float, end: float, limit: int) -> list[LabelledSegment]:
        """Return the first `limit` segments that overlap the sample indices [start, end), clipped to them."""
        if start >= end:
            return []
        with self._database.lock:
            first = bisect.bisect_right(self._segments, start, key=_get_end)
            segments = self._segments[first : first + limit]
        return [
            (int(max(segment_start, start)), int(min(segment_end, end)), label)
            for segment_start, segment_end, label in segments
            if segment_start < end
        ]

    def label_segment(self, start: int, end: int, label: str) -> None:
        """Label [start, end), except for time that is already `SEARCHED`."""
        if self._segments and self._segments[-1][1:] == (start, label):  # the common case: extend the last segment
            self._segments[-1] = self._segments[-1][0], end, label
            self._stage_segment(self._segments[-1])
        else:
            self._relabel_time(start, end, label, is_replaceable=lambda previous: previous != SEARCHED)

    def label_downtime(self, start: int, end: int, label: str) -> None:
        """Label only the part of [start, end) that has no label yet and follows the timeline's first sample."""
        if self._segments and end > self._segments[0][0]:
            start = max(start, self._segments[0][0])
            self._relabel_time(start, end, label, is_replaceable=lambda previous: previous == NOT_RUNNING)

    def _relabel_time(self, start: int, end: int, label: str, is_replaceable: Callable[[str], bool]) -> None:
        affected = self._find_adjacent_segments(start, end)
        previous = self._segments[affected]
        bounds = [segment[:2] for segment in previous]
        extent = min([start, *map(_get_start, previous)]), max([end, *map(_get_end, previous)])
        filled = previous + [(*hole, NOT_RUNNING) for hole in subtract_segments([extent], bounds)]
        protected = [segment[:2] for segment in filled if not is_replaceable(segment[2])]
        relabelled = subtract_segments([(start, end)], protected)
        unchanged = [(*part, segment[2]) for segment in filled for part in subtract_segments([segment[:2]], relabelled)]
        updated = merge_labelled_segments(unchanged + [(*part, label) for part in relabelled])

        self._segments[affected] = updated
        for removed_start in set(map(_get_start, previous)) - set(map(_get_start, updated)):
            statement = "DELETE FROM segments WHERE start = ?"
            self._database.stage_statement(("segment", removed_start), statement, removed_start)
        for segment in set(updated) - set(previous):
            self._stage_segment(segment)

    def _find_adjacent_segments(self, start: int, end: int) -> slice:
        """Return the segments that overlap or touch [start, end) or, if it lies outside the timeline, the nearest."""
        segments = self._segments
        if segments:
            start = min(start, segments[-1][1])
            end = max(end, segments[0][0])
        return slice(
            bisect.bisect_left(segments, start, key=_get_end), bisect.bisect_right(segments, end, key=_get_start)
        )

    def _stage_segment(self, segment: LabelledSegment) -> None:
        self._database.stage_statement(("segment", segment[0]), "REPLACE INTO segments VALUES (?, ?, ?)", *segment)

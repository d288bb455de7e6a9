"""Align live data that arrives late, twice, out of order, with a wrong time or never."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from muse_online.core.gps_time import SAMPLE_RATE, gps_to_utc
from muse_online.core.strain import Gap
from muse_online.frames.live.arrivals import Arrival, ArrivalQueue
from muse_online.frames.live.clocks import ClockFault, ClockMonitor
from muse_online.frames.recording import Recording

log = logging.getLogger(__name__)

STALE_MARGIN_S = 5.0
"""How long a frame may be overdue before the status says so."""
_get_start = attrgetter("start")


class PendingData(NamedTuple):
    sample_count: int
    """In the detector that has the most."""
    end: int
    """The end of the latest recording."""


class DetectorFeed(NamedTuple):
    lag_s: float | None
    """How far the detector's latest frame is behind the latest that any detector has in time. None before its first."""
    down_reason: str | None


class ReorderBuffer:
    """Releases time to the search once every detector has delivered it, or is no longer worth waiting for.

    A hole in a detector's frames is awaited for `timeout_s`, and a detector that is behind for `max_lag_s`. Frames that
    are further than that from the others' are not searched. `now` is the time of any monotonic clock.
    """

    def __init__(self, detectors: Mapping[str, Sequence[str]], timeout_s: float, max_lag_s: float, now: float) -> None:
        """`detectors` maps names, in the model's order, to their aliases."""
        self._detector_by_alias = {alias: name for name, aliases in detectors.items() for alias in (name, *aliases)}
        self._timeout_s = timeout_s
        self._max_lag_s = max_lag_s
        self._max_lag_samples = round(max_lag_s * SAMPLE_RATE)
        self._queues = {name: ArrivalQueue() for name in detectors}
        self._future_arrivals: dict[str, list[Arrival]] = {name: [] for name in detectors}
        self._clocks = ClockMonitor(timeout_s, max_lag_s)
        self._wait_start_times = dict.fromkeys(detectors, now)
        self._ignored_detectors = frozenset[str]()
        self._frontier: Arrival | None = None
        """The latest recording that is accepted for searching."""

    def add_recordings(self, recordings: Sequence[Recording], now: float, position: int | None) -> Counter[str]:
        """Buffer `recordings`, and return each detector's count of those that end by the search's `position`."""
        previous_end = self.get_latest_end()
        late_counts = Counter[str]()
        latest: dict[str, Arrival] = {}
        run_starts: dict[str, int] = {}
        for recording in sorted(recordings, key=_get_start):
            name = self._detector_by_alias.get(recording.detector)
            if name is None:
                self._ignore_detector(recording.detector)
                continue
            arrival = Arrival(recording.start, recording.end, now, recording)
            if name not in latest or arrival.start > latest[name].end + self._max_lag_samples:
                run_starts[name] = arrival.start
            latest[name] = arrival
            if position is not None and arrival.end <= position:
                late_counts[name] += 1
            if self._is_in_future(arrival, position):
                self._future_arrivals[name].append(arrival)
            else:
                self._accept_arrival(name, arrival)
        for name in self._queues:
            if latest and (self._clocks.get_latest_end(name) or 0) >= previous_end:  # it was not behind until now
                self._wait_start_times[name] = now
        for name, arrival in latest.items():
            self._wait_start_times[name] = now
            fault = self._find_fault(arrival, position)
            if fault != ClockFault.FUTURE and self._clocks.is_contradicted(name):  # its clock has been corrected
                self._future_arrivals[name] = []
            self._clocks.record_delivery(name, run_starts[name], arrival, fault)
        if latest:
            self._accept_future_arrivals(position, now)
        return late_counts

    def follow_majority(self, position: int, now: float) -> int | None:
        """Move to another time if its detectors outvote the current one. Return where to restart, if it is earlier."""
        jump = self._clocks.find_time_jump(self._get_reference(position), now)
        if jump is None:
            return None
        self._clocks.apply_time_jump(jump, now)
        detectors = ", ".join(sorted(jump.detectors))
        log.warning(
            "The frames of %s have jumped to %s; the search follows", detectors, gps_to_utc(jump.end / SAMPLE_RATE)
        )
        if jump.fault == ClockFault.FUTURE:
            self._accept_future_arrivals(jump.end, now)
            return None
        for queue in self._queues.values():
            queue.discard_after(jump.end + self._max_lag_samples)
        arrivals = [arrival for queue in self._queues.values() for arrival in queue.iterate_from(jump.start)]
        self._frontier = max(arrivals, key=attrgetter("end"), default=None)
        return jump.start

    def release_complete(self, position: int, limit: int, now: float) -> int:
        """Return how far from `position`, up to `limit`, no detector is to be waited for."""
        hole_deadline = now - self._timeout_s
        ends = {name: queue.find_settled_end(position, limit, hole_deadline) for name, queue in self._queues.items()}
        awaited = self._get_awaited_detectors(now)
        released_end = min((ends[name] for name in awaited), default=max(ends.values()))
        if released_end < max(ends.values()):
            late_count = sum(ends[name] == released_end and self._clocks.is_active(name, now) for name in awaited)
            if 2 * late_count <= sum(self._clocks.is_active(name, now) for name in awaited):  # a majority is never left
                released_end = max(released_end, self._find_overdue_end(position, ends, now))
        return min(released_end, limit)

    def release_partial(self, detectors: Collection[str], position: int, limit: int, now: float) -> int:
        """Return how far from `position`, up to `limit`, all of `detectors` have delivered."""
        ends = (self._queues[name].find_settled_end(position, limit, now - self._timeout_s) for name in detectors)
        return min(limit, *ends)

    def find_leading_groups(self, position: int, min_lead_s: float, now: float) -> list[frozenset[str]]:
        """Return the groups that have had, for `min_lead_s`, data that all other detectors lack. Largest first."""
        ends = {
            name: self._queues[name].find_settled_end(position, math.inf, now - self._timeout_s)
            for name in self._get_awaited_detectors(now)
        }
        groups = []
        for lagging_end in sorted(set(ends.values()))[:-1]:
            group = frozenset(name for name, end in ends.items() if end > lagging_end)
            leading_arrivals = (next(self._queues[name].iterate_from(lagging_end)) for name in group)
            if all(arrival.arrival_time + min_lead_s <= now for arrival in leading_arrivals):
                groups.append(group)
        return groups

    def load_pending_recordings(self, position: int) -> None:
        """Hold the data after `position` in memory, since its files may be deleted while a detector is awaited."""
        for queue in self._queues.values():
            queue.load_recordings(position, position + 2 * self._max_lag_samples)

    def get_arrivals(self, start: int, end: int) -> dict[str, list[Arrival]]:
        """Return each detector's arrivals that overlap [start, end)."""
        return {
            name: list(itertools.takewhile(lambda arrival: arrival.start < end, queue.iterate_from(start)))
            for name, queue in self._queues.items()
        }

    def find_next_data(self, position: int) -> int | None:
        """Return the first sample index from `position` on that any detector has."""
        next_arrivals = (next(queue.iterate_from(position), None) for queue in self._queues.values())
        return min((max(arrival.start, position) for arrival in next_arrivals if arrival), default=None)

    def get_latest_end(self) -> int:
        """Return the end of the latest recording that is accepted for searching, or 0."""
        return self._get_reference(None)

    def measure_pending_data(self, position: int) -> PendingData:
        sample_counts = (
            sum(arrival.end - max(arrival.start, position) for arrival in queue.iterate_from(position))
            for queue in self._queues.values()
        )
        return PendingData(max(sample_counts), self._get_reference(position))

    def describe_feeds(self, now: float) -> dict[str, DetectorFeed]:
        feeds = {}
        for name in self._queues:
            latest_end = self._clocks.get_latest_end(name)
            lag_s = (self._frontier.end - latest_end) / SAMPLE_RATE if self._frontier and latest_end else None
            down_reason = (
                self._clocks.get_fault(name) if self._clocks.is_active(name, now - STALE_MARGIN_S) else Gap.MISSING
            )
            feeds[name] = DetectorFeed(lag_s, down_reason and down_reason.value)
        return feeds

    def get_ignored_detectors(self) -> frozenset[str]:
        """Return the detectors that have delivered frames, but are not the model's."""
        return self._ignored_detectors

    def discard_before(self, position: int) -> None:
        for name, queue in self._queues.items():
            rewind_start = self._clocks.get_rewind_start(name)
            queue.discard_before(position if rewind_start is None else min(position, rewind_start))

    def _get_reference(self, position: int | None) -> int:
        """Return the sample index that time stamps are compared with, or 0 before any data."""
        return max(self._frontier.end if self._frontier else 0, position or 0)

    def _is_in_future(self, arrival: Arrival, position: int | None) -> bool:
        reference = self._get_reference(position)
        return bool(reference) and arrival.start > reference + self._max_lag_samples

    def _find_fault(self, arrival: Arrival, position: int | None) -> ClockFault | None:
        if self._is_in_future(arrival, position):
            return ClockFault.FUTURE
        if position and arrival.end <= position and arrival.end < self._get_reference(position) - self._max_lag_samples:
            return ClockFault.STALE
        return None

    def _accept_arrival(self, name: str, arrival: Arrival) -> None:
        self._queues[name].add_arrival(arrival)
        if self._frontier is None or arrival.end > self._frontier.end:
            self._frontier = arrival

    def _accept_future_arrivals(self, position: int | None, now: float) -> None:
        """Accept the withheld arrivals that the search's time has reached, and drop those that have expired."""
        withheld = [(arrival, name) for name, arrivals in self._future_arrivals.items() for arrival in arrivals]
        self._future_arrivals = {name: [] for name in self._queues}
        for arrival, name in sorted(withheld, key=lambda item: item[0].start):
            if not self._clocks.is_contradicted(name) and not self._is_in_future(arrival, position):
                self._accept_arrival(name, arrival)
                self._clocks.clear_fault(name, arrival.end)
            elif now < arrival.arrival_time + self._max_lag_s + self._timeout_s:
                self._future_arrivals[name].append(arrival)

    def _get_awaited_detectors(self, now: float) -> list[str]:
        return [
            name
            for name, start_time in self._wait_start_times.items()
            if now < start_time + self._max_lag_s + self._timeout_s and not self._clocks.has_lasting_fault(name, now)
        ]

    def _find_overdue_end(self, position: int, settled_ends: Mapping[str, int], now: float) -> int:
        """Return how far the data has waited for `max_lag_s`, or for `timeout_s` while being that far behind."""
        oldest_awaited = (self._frontier.start if self._frontier else 0) - self._max_lag_samples
        overdue_end = position
        for name, queue in self._queues.items():
            for arrival in queue.iterate_from(position - 1):  # a frame is not overdue before its predecessor
                age_s = now - arrival.arrival_time
                if arrival.end > settled_ends[name] or age_s < min(self._timeout_s, self._max_lag_s):
                    break
                overdue_end = max(
                    overdue_end, arrival.end if age_s >= self._max_lag_s else min(arrival.end, oldest_awaited)
                )
        return overdue_end

    def _ignore_detector(self, detector: str) -> None:
        if detector not in self._ignored_detectors:
            log.warning("%s is ignored: the model does not use it", detector)
            self._ignored_detectors |= {detector}

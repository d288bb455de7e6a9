"""Decide which detectors' time stamps to follow when they disagree by more than the maximum lag."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from muse_online.core.gps_time import SAMPLE_RATE, get_current_gps_time
from muse_online.frames.live.arrivals import Arrival

# Data this old replaces a silent feed at once. Newer data must keep arriving, so that a repeated file moves nothing.
_MIN_IMMEDIATE_REWIND_SAMPLES = 3600 * SAMPLE_RATE


class ClockFault(StrEnum):
    """Why a detector's frames are not searched."""

    FUTURE = "future_frames"
    STALE = "stale_frames"


@dataclass(slots=True)
class _Clock:
    """A detector's latest delivery."""

    start: int
    end: int
    arrival_time: float
    arrival_interval_s: float
    fault: ClockFault | None
    fault_time: float
    fault_start: int
    """The earliest sample index that has been delivered since `fault_time`."""
    fault_reference: int
    """The end of the data that was in time at `fault_time`."""
    is_contradicted: bool = False
    """Whether another detector has kept to the search's time while this one has had its fault."""


class TimeJump(NamedTuple):
    """A group of detectors that has outvoted the search's time."""

    detectors: frozenset[str]
    fault: ClockFault
    start: int
    end: int


class ClockMonitor:
    """Groups of detectors that agree are ranked by closeness to the system clock, then by size.

    The group nearest to the search's time wins a tie. `now` is the time of any monotonic clock.
    """

    def __init__(self, timeout_s: float, max_lag_s: float) -> None:
        self._timeout_s = timeout_s
        self._max_lag_s = max_lag_s
        self._max_lag_samples = round(max_lag_s * SAMPLE_RATE)
        self._clocks: dict[str, _Clock] = {}
        self._in_time_end = 0

    def record_delivery(self, detector: str, start: int, latest: Arrival, fault: ClockFault | None) -> None:
        """Record a delivery whose last run of recordings begins at `start` and ends with `latest`."""
        now = latest.arrival_time
        duration_s = (latest.end - latest.start) / SAMPLE_RATE
        previous = self._clocks.get(detector)
        clock = _Clock(start, latest.end, now, duration_s, fault, now, start, self._in_time_end)
        self._clocks[detector] = clock
        if previous:
            clock.arrival_interval_s = max(duration_s, min(now - previous.arrival_time, self._max_lag_s))
            if fault and fault == previous.fault and self._do_agree(clock, previous):
                clock.fault_time = previous.fault_time
                clock.fault_reference = previous.fault_reference
                clock.fault_start = start if previous.is_contradicted else min(start, previous.fault_start)
                clock.is_contradicted = previous.is_contradicted
        if fault is None:
            self._in_time_end = latest.end
            for other in self._clocks.values():
                data_s = (latest.start - other.fault_reference) / SAMPLE_RATE if other.fault_reference else 0
                other.is_contradicted |= bool(other.fault) and max(now - other.fault_time, data_s) > self._timeout_s

    def get_fault(self, detector: str) -> ClockFault | None:
        clock = self._clocks.get(detector)
        return clock.fault if clock else None

    def has_lasting_fault(self, detector: str, now: float) -> bool:
        clock = self._clocks.get(detector)
        return clock is not None and clock.fault is not None and now >= clock.fault_time + self._timeout_s

    def get_latest_end(self, detector: str) -> int | None:
        clock = self._clocks.get(detector)
        return clock.end if clock else None

    def get_rewind_start(self, detector: str) -> int | None:
        """Return the start of the detector's stale frames, if the search could still rewind to them."""
        clock = self._clocks.get(detector)
        return clock.fault_start if clock and clock.fault == ClockFault.STALE and not clock.is_contradicted else None

    def clear_fault(self, detector: str, end: int) -> None:
        """Record that the detector's frames up to `end` have turned out to be in time."""
        clock = self._clocks[detector]
        if clock.fault == ClockFault.FUTURE and clock.end <= end:
            clock.fault = None

    def is_contradicted(self, detector: str) -> bool:
        return detector in self._clocks and self._clocks[detector].is_contradicted

    def is_active(self, detector: str, now: float) -> bool:
        """Return whether `detector` is delivering at its usual rate, to within the timeout."""
        clock = self._clocks.get(detector)
        return clock is not None and now < clock.arrival_time + clock.arrival_interval_s + self._timeout_s

    def find_time_jump(self, reference: int, now: float) -> TimeJump | None:
        """Return the group that the search is to follow instead of its time `reference`, if there is one."""
        faulty = {name: clock for name, clock in self._clocks.items() if clock.fault}
        if not faulty:
            return None
        followed = [
            clock
            for name, clock in self._clocks.items()
            if self.is_active(name, now) and not self.has_lasting_fault(name, now)
        ]
        best_rank = self._rank_group(followed)
        jump = None
        for name, clock in sorted(faulty.items(), key=lambda item: abs(item[1].end - reference)):
            if not self._is_established(clock, reference, now):
                continue
            group = {
                other_name: other
                for other_name, other in faulty.items()
                if other_name == name or (self._do_agree(clock, other) and self.is_active(other_name, now))
            }
            is_current, size = rank = self._rank_group(group.values())
            is_credible = is_current or size > 1 or not clock.is_contradicted
            is_delivering = self.is_active(name, now) or not followed
            if is_credible and is_delivering and rank > best_rank and clock.fault:
                best_rank = rank
                start = min(member.fault_start for member in group.values())
                jump = TimeJump(frozenset(group), clock.fault, start, max(member.end for member in group.values()))
        return jump

    def apply_time_jump(self, jump: TimeJump, now: float) -> None:
        """Follow `jump`. The other detectors have a fault until they deliver data for the new time."""
        opposite_fault = ClockFault.STALE if jump.fault == ClockFault.FUTURE else ClockFault.FUTURE
        for name, clock in list(self._clocks.items()):
            if jump.start - self._max_lag_samples <= clock.end and clock.start <= jump.end + self._max_lag_samples:
                clock.fault = None
                clock.is_contradicted = False
            elif clock.fault is None and self.is_active(name, now):
                clock.fault = opposite_fault
                clock.fault_time = now
                clock.fault_start = clock.start
                clock.is_contradicted = True

    def _is_established(self, clock: _Clock, reference: int, now: float) -> bool:
        """Return whether the fault has lasted long enough that it is not one frame's error."""
        is_isolated_repeat = clock.fault == ClockFault.STALE and reference - clock.end < _MIN_IMMEDIATE_REWIND_SAMPLES
        return (clock.arrival_time if is_isolated_repeat else now) >= clock.fault_time + self._timeout_s

    def _rank_group(self, clocks: Iterable[_Clock]) -> tuple[bool, int]:
        """Return whether the group's time is the system clock's, and its size."""
        system_time = get_current_gps_time() * SAMPLE_RATE
        offsets = [abs(clock.end - system_time) for clock in clocks]
        return min(offsets, default=math.inf) <= self._max_lag_samples, len(offsets)

    def _do_agree(self, first: _Clock, second: _Clock) -> bool:
        return max(first.start - second.end, second.start - first.end) <= self._max_lag_samples

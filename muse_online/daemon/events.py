"""Give each event one trigger, although a restart or a late detector makes several sessions find it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.core.trigger import Trigger
from muse_online.search.clustering import MAX_CLUSTER_SAMPLES
from muse_online.store.triggers import TriggerStore

_HANDOVER_SAMPLES = MAX_CLUSTER_SAMPLES + 16 * SAMPLE_RATE
_MAX_INHERITED_LEAD_S = 3600  # how far an earlier run's early sessions can have been ahead of its position
_CONFIRMATION_SAMPLES = 12 * SAMPLE_RATE  # after an event, until every window and estimate that contains it is complete
_SAME_EVENT_S = 1.0
_SAME_EARLY_EVENT_S = 2.0  # with other detectors, the peak can be in another part of the signal
_MAX_EARLY_FAR_HZ = 1 / 3600  # by the calibration; a quieter trigger waits for the complete data


class TriggerSource(NamedTuple):
    stream: Hashable
    detector_count: int
    """The number of detectors that the session waits for."""
    is_early: bool


@dataclass(slots=True)
class _Event:
    trigger: Trigger
    """As last published, under the event's id and before ranking."""
    source: TriggerSource | None
    """The session that published it, or None for an earlier one."""
    growth_position: int
    """That session's position when the statistic last changed."""
    deadline: int
    """The complete session's position at which the event is abandoned, unless that session is tracking it."""
    states: dict[Hashable, Trigger] = field(default_factory=dict)
    """Each session's latest trigger, under its own id."""


class EventTracker:
    """Matches the triggers of one complete session, its early sessions, and the session that ended at `start`."""

    def __init__(self, store: TriggerStore, start: int, stop: int, alert_far_hz: float) -> None:
        self._store = store
        self._max_early_far_hz = max(_MAX_EARLY_FAR_HZ, alert_far_hz)
        self._events: list[_Event] = []
        if start:
            self._inherit_triggers(start, stop)

    def reconcile_trigger(self, trigger: Trigger, source: TriggerSource, position: int) -> Trigger | None:
        """Return `trigger` under its event's id, or None if the event's published state is to remain."""
        event = self._find_event(trigger, source)
        state = trigger.model_copy(update={"final": False}) if source.is_early else trigger
        if event is None:
            if source.is_early and trigger.far_hz > self._max_early_far_hz:
                return None
            self._events.append(_Event(state, source, position, _get_deadline(state), {source.stream: trigger}))
            return state
        previous = event.states.get(source.stream)
        event.states[source.stream] = trigger
        has_grown = previous is None or previous.statistic != trigger.statistic
        if event.trigger.final or not _supersedes(state, source, event, position, has_grown=has_grown):
            return None
        if has_grown:
            event.growth_position = position
        event.trigger = state.model_copy(update={"id": event.trigger.id})
        event.source = source
        event.deadline = max(event.deadline, _get_deadline(state))
        return event.trigger

    def take_abandoned_triggers(self, stream: Hashable, position: int, *, is_last: bool) -> list[Trigger]:
        """Return, as stored, the open triggers that the complete session `stream` has passed without finding."""
        abandoned = []
        for event in self._events:
            if not event.trigger.final and (is_last or (position >= event.deadline and stream not in event.states)):
                event.trigger = event.trigger.model_copy(update={"final": True})
                stored = self._store.get_trigger(event.trigger.id)
                if stored and not stored.final:
                    abandoned.append(stored)
        self._events = [
            event for event in self._events if not event.trigger.final or position < event.deadline + _HANDOVER_SAMPLES
        ]
        return abandoned

    def _inherit_triggers(self, start: int, stop: int) -> None:
        start_gps = start / SAMPLE_RATE
        end_gps = min(start_gps + _MAX_INHERITED_LEAD_S, stop / SAMPLE_RATE)
        for trigger in self._store.read_triggers((start - _HANDOVER_SAMPLES) / SAMPLE_RATE, end_gps):
            deadline = max(start + _HANDOVER_SAMPLES, _get_deadline(trigger))
            if trigger.gps_time < start_gps:
                self._events.append(_Event(trigger, None, start, deadline))
            elif not trigger.final:  # an early session's, which must not be replaced by the signal's first part
                growth_position = seconds_to_samples(trigger.gps_time + trigger.duration + _SAME_EVENT_S)
                self._events.append(_Event(trigger, None, growth_position, deadline))

    def _find_event(self, trigger: Trigger, source: TriggerSource) -> _Event | None:
        """Return the event that `trigger` continues or, if its cluster has grown to include another, that one."""
        tracked = None
        matches = []
        for event in self._events:
            if state := event.states.get(source.stream):
                tracked = event if state.id == trigger.id else tracked
            elif event.trigger.id == trigger.id or _is_simultaneous(trigger, event):
                matches.append(event)
        if tracked is None:
            return min(matches, key=lambda event: abs(event.trigger.gps_time - trigger.gps_time), default=None)
        for event in matches:
            if not event.trigger.final and not source.is_early:
                del tracked.states[source.stream]
                return event
        return tracked


def _get_deadline(trigger: Trigger) -> int:
    return seconds_to_samples(trigger.gps_time) + _CONFIRMATION_SAMPLES


def _is_simultaneous(trigger: Trigger, event: _Event) -> bool:
    has_same_detectors = trigger.detectors == event.trigger.detectors
    return abs(event.trigger.gps_time - trigger.gps_time) < (
        _SAME_EVENT_S if has_same_detectors else _SAME_EARLY_EVENT_S
    )


def _supersedes(trigger: Trigger, source: TriggerSource, event: _Event, position: int, *, has_grown: bool) -> bool:
    """Return whether `trigger` is a better description of `event` than the published one."""
    if event.source == source or trigger.final:
        return True
    is_louder = trigger.far_hz < event.trigger.far_hz
    has_more_detectors = source.detector_count > event.source.detector_count if event.source else not source.is_early
    if has_more_detectors:  # once it has seen as much of the signal
        return is_louder or position >= event.growth_position
    return is_louder and has_grown

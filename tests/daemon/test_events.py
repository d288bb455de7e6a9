"""`EventTracker`: one trigger for each event, across a restart and across early sessions."""

import pytest

from muse_online.daemon.events import EventTracker, TriggerSource
from muse_online.daemon.session import UNBOUNDED
from muse_online.store.state import open_state
from support.stores import TRIGGER_GPS, make_trigger, store_triggers
from support.strain import SAMPLE_RATE

SESSION_START = int(TRIGGER_GPS + 2) * SAMPLE_RATE
AFTER_HANDOVER = SESSION_START + 3600 * SAMPLE_RATE
OPEN_TRIGGER = make_trigger(final=False)
COMPLETE = TriggerSource("complete", 2, is_early=False)
EARLY = TriggerSource("early", 1, is_early=True)
EARLY_TRIGGER = make_trigger(id="early", detectors=("H1",), far_hz=1e-8, final=False)


@pytest.fixture
def state(tmp_path):
    with open_state(tmp_path) as state:
        yield state


def create_tracker(state, *inherited_triggers, start=SESSION_START):
    store_triggers(state, *inherited_triggers)
    return EventTracker(state.triggers, start, UNBOUNDED, alert_far_hz=1 / 86400)


def take_abandoned(tracker, position, is_last=False):
    return tracker.take_abandoned_triggers(COMPLETE.stream, position, is_last=is_last)


@pytest.fixture
def early_tracker(state):
    """An early session has published `EARLY_TRIGGER` at `SESSION_START`."""
    tracker = create_tracker(state, start=0)
    store_triggers(state, tracker.reconcile_trigger(EARLY_TRIGGER, EARLY, SESSION_START))
    return tracker


def test_same_event_takes_the_inherited_id(state):
    tracker = create_tracker(state, OPEN_TRIGGER)
    reconciled = tracker.reconcile_trigger(make_trigger(TRIGGER_GPS + 0.5), COMPLETE, SESSION_START)
    assert reconciled == make_trigger(TRIGGER_GPS + 0.5, id=OPEN_TRIGGER.id)


def test_event_that_is_already_final_is_dropped(state):
    tracker = create_tracker(state, make_trigger())
    assert tracker.reconcile_trigger(make_trigger(TRIGGER_GPS + 0.5), COMPLETE, SESSION_START) is None


def test_other_event_is_unchanged(state):
    trigger = make_trigger(TRIGGER_GPS + 1.5)
    assert create_tracker(state, OPEN_TRIGGER).reconcile_trigger(trigger, COMPLETE, SESSION_START) == trigger


def test_open_trigger_is_abandoned_once_after_the_handover_period(state):
    tracker = create_tracker(state, OPEN_TRIGGER)
    assert take_abandoned(tracker, SESSION_START + SAMPLE_RATE) == []
    assert take_abandoned(tracker, AFTER_HANDOVER) == [OPEN_TRIGGER]
    assert take_abandoned(tracker, AFTER_HANDOVER) == []


def test_open_trigger_is_abandoned_at_the_end_of_the_data(state):
    assert take_abandoned(create_tracker(state, OPEN_TRIGGER), SESSION_START, is_last=True) == [OPEN_TRIGGER]


def test_trigger_reconciled_as_final_is_not_abandoned(state):
    tracker = create_tracker(state, OPEN_TRIGGER)
    tracker.reconcile_trigger(make_trigger(), COMPLETE, SESSION_START)
    assert take_abandoned(tracker, AFTER_HANDOVER, is_last=True) == []


def test_trigger_finalised_by_another_session_is_not_abandoned(state):
    tracker = create_tracker(state, OPEN_TRIGGER)
    store_triggers(state, make_trigger())
    assert take_abandoned(tracker, AFTER_HANDOVER, is_last=True) == []


def test_quiet_early_trigger_is_not_published(state):
    quiet_trigger = make_trigger(far_hz=1e-2, final=False)
    assert create_tracker(state, start=0).reconcile_trigger(quiet_trigger, EARLY, SESSION_START) is None


def test_early_session_never_finalises_a_trigger(state):
    trigger = make_trigger(far_hz=1e-8, final=True)
    assert not create_tracker(state, start=0).reconcile_trigger(trigger, EARLY, SESSION_START).final


def test_start_of_signal_does_not_replace_louder_early_trigger(early_tracker):
    partial = make_trigger(far_hz=1e-3, final=False)
    assert early_tracker.reconcile_trigger(partial, COMPLETE, SESSION_START - SAMPLE_RATE) is None
    assert early_tracker.reconcile_trigger(partial, COMPLETE, SESSION_START).id == EARLY_TRIGGER.id


def test_noise_cluster_that_grows_into_early_event_takes_its_id(early_tracker, state):
    noise = make_trigger(TRIGGER_GPS - 3, id="noise", far_hz=1e-2, final=False)
    store_triggers(state, early_tracker.reconcile_trigger(noise, COMPLETE, SESSION_START - 4 * SAMPLE_RATE))
    grown = make_trigger(id="noise", far_hz=1e-12, final=True)
    assert early_tracker.reconcile_trigger(grown, COMPLETE, SESSION_START).id == EARLY_TRIGGER.id
    assert take_abandoned(early_tracker, AFTER_HANDOVER) == [noise]


def test_early_session_does_not_reopen_final_event(early_tracker):
    early_tracker.reconcile_trigger(make_trigger(final=True), COMPLETE, SESSION_START)
    take_abandoned(early_tracker, SESSION_START + 20 * SAMPLE_RATE)
    louder = EARLY_TRIGGER.model_copy(update={"statistic": 99.0, "far_hz": 1e-20})
    assert early_tracker.reconcile_trigger(louder, EARLY, SESSION_START + 25 * SAMPLE_RATE) is None


def test_early_trigger_keeps_its_id_across_restart(state):
    tracker = create_tracker(state, EARLY_TRIGGER, start=SESSION_START - 100 * SAMPLE_RATE)
    assert take_abandoned(tracker, SESSION_START) == []
    assert tracker.reconcile_trigger(make_trigger(final=True), COMPLETE, SESSION_START).id == EARLY_TRIGGER.id

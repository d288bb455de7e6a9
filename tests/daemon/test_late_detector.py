"""One detector's frames arrive after the other's. Times are in seconds from `START_GPS`."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from muse_online.daemon import live
from muse_online.server.status import Status
from muse_online.store.state import open_state
from support.daemons import (
    DURATION_S,
    START_GPS,
    SUPERNOVA_S,
    load_bundle,
    make_frames,
    open_live_driver,
    read_stored_scores,
    read_timeline,
)
from support.strain import ET_DETECTORS

PROMPT_DETECTOR, LATE_DETECTOR = ET_DETECTORS
SIMULTANEOUS_UNTIL_S = 16


def run_with_lag(state_directory, lag_s, *, delete_files=False, **settings):
    """Deliver 1 s frames in simulated real time, and record each change to the supernova's trigger."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    run = SimpleNamespace(changes=[], statuses={})
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(live, "time", clock)
        with open_live_driver(state_directory, **settings) as driver:
            driver.state.add_listener(lambda changes: run.changes.extend((clock.now, change) for change in changes))
            if delete_files:  # a ring that holds 5 s
                driver.source.is_available = lambda recording: (
                    recording.detector == LATE_DETECTOR or recording.end / 4096 - START_GPS > clock.now - 5
                )
            driver.search_frames(make_frames(0, SIMULTANEOUS_UNTIL_S))
            for time_s in range(SIMULTANEOUS_UNTIL_S, DURATION_S + lag_s):
                clock.now = time_s + 1
                frames = make_frames(time_s, time_s + 1, [PROMPT_DETECTOR]) if time_s < DURATION_S else []
                if time_s - lag_s >= SIMULTANEOUS_UNTIL_S:
                    frames += make_frames(time_s - lag_s, time_s - lag_s + 1, [LATE_DETECTOR])
                driver.search_frames(frames)
                clock.now += 0.5
                driver.search_frames()
                run.statuses[time_s + 1] = Status.from_snapshot(driver.daemon.get_snapshot())
        run.scores = read_stored_scores(driver.state)
        run.timeline = read_timeline(driver.state)
        run.triggers = driver.state.triggers.read_triggers(0, math.inf)
        (supernova,) = filter(is_supernova, run.triggers)
        run.missing_strain = driver.state.evidence.read_missing_strain(supernova.id)
        run.totals = driver.daemon.counters.get_totals()
    with open_state(state_directory) as state:
        run.backgrounds = state.backgrounds.load_record(load_bundle()).backgrounds
    return run


def is_supernova(trigger):
    return abs(trigger.gps_time - START_GPS - SUPERNOVA_S) < 2


def get_supernova_changes(run):
    return [(time_s, change.trigger) for time_s, change in run.changes if is_supernova(change.trigger)]


@pytest.fixture(scope="module")
def on_time(tmp_path_factory):
    return run_with_lag(tmp_path_factory.mktemp("state"), 0)


@pytest.fixture(scope="module", params=[1, 20])
def lagging(request, tmp_path_factory):
    run = run_with_lag(tmp_path_factory.mktemp("state"), request.param, delete_files=True)
    run.lag_s = request.param
    return run


def test_supernova_is_published_without_waiting(lagging, on_time):
    def get_alert_time(run):
        return next(time_s for time_s, trigger in get_supernova_changes(run) if trigger.significant)

    assert get_alert_time(lagging) <= get_alert_time(on_time) + 1


def test_event_keeps_one_id_and_stays_significant(lagging):
    triggers = [trigger for _, trigger in get_supernova_changes(lagging)]
    significance = [trigger.significant for trigger in triggers]
    assert len({trigger.id for trigger in triggers}) == 1
    assert significance == sorted(significance)
    assert (lagging.totals.significant_count, lagging.totals.retraction_count) == (1, 0)


def test_final_triggers_equal_those_without_lag(lagging, on_time):
    def describe_triggers(run):
        return [trigger.model_dump(exclude={"id"}) for trigger in run.triggers]

    assert describe_triggers(lagging) == describe_triggers(on_time)
    assert [trigger.detectors for trigger in lagging.triggers if is_supernova(trigger)] == [tuple(ET_DETECTORS)]


def test_each_second_is_counted_once(lagging, on_time):
    np.testing.assert_array_equal(lagging.scores, on_time.scores)
    assert lagging.timeline == on_time.timeline
    assert lagging.totals == on_time.totals


def test_evidence_has_all_strain_since_the_start(lagging):
    assert lagging.missing_strain == {name: [(START_GPS - 2, START_GPS)] for name in ET_DETECTORS}


def test_status_gives_each_detector_its_own_lag(lagging):
    status = lagging.statuses[50]
    assert status.detector_lag_s == {PROMPT_DETECTOR: 0, LATE_DETECTOR: lagging.lag_s}
    assert status.detectors == dict.fromkeys(ET_DETECTORS, "ready")
    assert status.processed_gps == pytest.approx(START_GPS + 50, abs=0.1)


def test_time_slides_alert_once(tmp_path):
    on_time, lagging = (run_with_lag(tmp_path / str(lag_s), lag_s, slides=10, alert_far_hz=0.05) for lag_s in (0, 20))
    assert lagging.totals.retraction_count == on_time.totals.retraction_count
    assert [trigger.significant for trigger in lagging.triggers if is_supernova(trigger)] == [True]


def test_background_counts_each_second_once(tmp_path):
    """No trigger is significant here, since removing one's data subtracts a livetime that depends on the batches."""
    on_time, lagging = (run_with_lag(tmp_path / str(lag_s), lag_s, slides=10) for lag_s in (0, 20))
    assert lagging.backgrounds.keys() == on_time.backgrounds.keys() != set()
    for subset, background in on_time.backgrounds.items():
        assert lagging.backgrounds[subset].background_livetime_s == pytest.approx(background.background_livetime_s)
        assert len(lagging.backgrounds[subset].events) == len(background.events)

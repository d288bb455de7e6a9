"""`LiveScheduler.run_step`: which time is searched next. Times are in seconds from `START_GPS`."""

from types import SimpleNamespace

import pytest

from muse_online.daemon import live
from muse_online.daemon.session import UNBOUNDED
from support.daemons import (
    get_label,
    make_frames,
    open_live_driver,
    read_timeline,
    to_relative_seconds,
)
from support.strain import ET_DETECTORS

TIMEOUT_S = 10
MAX_LAG_S = 30


@pytest.fixture
def clock(monkeypatch):
    """Replaces the scheduler's monotonic clock with `clock.now`."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(live, "time", clock)
    return clock


@pytest.fixture
def driver(tmp_path, clock):
    with open_live_driver(tmp_path, max_wait=TIMEOUT_S, max_lag=MAX_LAG_S) as driver:
        yield driver


def read_position_s(driver):
    return to_relative_seconds(driver.state.positions.read_positions()[UNBOUNDED])


def test_step_without_frames_is_idle(driver):
    assert not driver.scheduler.run_step()
    assert driver.daemon.get_snapshot().progress.phase == "starting"
    assert read_timeline(driver.state) == []


def test_search_starts_at_earliest_frame(driver):
    driver.search_frames(make_frames(12, 20) + make_frames(4, 12))
    assert read_timeline(driver.state)[0][0] == 4
    assert [label for *_, label in read_timeline(driver.state)] == ["warm_up", "searched"]
    assert read_position_s(driver) == 20


def test_step_searches_at_most_one_stride(driver):
    driver.source.pending_recordings = make_frames(20, 36)
    driver.scheduler.run_step()
    with driver.state.transaction():
        pass
    assert read_position_s(driver) == 32


def test_late_frames_are_counted_and_not_searched(driver):
    driver.search_frames(make_frames(0, 16))
    totals = driver.daemon.counters.get_totals()
    driver.search_frames(make_frames(8, 16))
    assert driver.daemon.counters.get_totals() == totals._replace(late_frame_count=len(ET_DETECTORS))


def test_search_continues_with_one_detector_after_timeout(driver, clock):
    active_detector, missing_detector = ET_DETECTORS
    driver.search_frames(make_frames(0, 14))
    driver.search_frames(make_frames(14, 20, [active_detector]))
    clock.now = MAX_LAG_S - 0.1
    driver.search_frames()
    assert read_position_s(driver) == 14
    clock.now = MAX_LAG_S
    driver.search_frames()
    assert read_position_s(driver) == 20
    assert get_label(driver.state, 19) == "searched"
    detector_states = driver.daemon.get_snapshot().progress.detector_states
    assert detector_states == {active_detector: "ready", missing_detector: "missing"}


def test_gap_is_labelled_missing_after_timeout(driver, clock):
    driver.search_frames(make_frames(0, 2) + make_frames(6, 8))
    assert read_position_s(driver) == 2
    clock.now = TIMEOUT_S
    driver.search_frames()
    assert (2, 6, "missing") in read_timeline(driver.state)
    assert read_position_s(driver) == 8


def test_rewind_after_future_frame(driver, clock):
    future_s = 10**6
    driver.search_frames(make_frames(0, 1))
    driver.search_frames(make_frames(0, 1, shift_s=future_s))
    clock.now += TIMEOUT_S
    driver.search_frames()
    driver.search_frames(make_frames(1, 17))
    assert read_position_s(driver) == future_s + 1
    clock.now += TIMEOUT_S
    driver.search_frames()
    assert read_position_s(driver) == 17
    assert get_label(driver.state, 15) == "searched"

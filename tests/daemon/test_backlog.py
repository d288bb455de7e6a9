"""Deferral of a long backlog. Most of its frames have no strain, so that little is searched."""

from muse_online.daemon.session import UNBOUNDED
from support.daemons import (
    START_GPS,
    commit_state,
    get_label,
    make_frames,
    make_frames_without_strain,
    open_live_driver,
    to_sample_index,
)

END_S = 1120
LIVE_START_S = END_S - 32


def make_backlog_frames(end_s=END_S):
    """Return frames with strain in only their first and last 16 s."""
    return make_frames(0, 16) + make_frames_without_strain(16, end_s - 16) + make_frames(0, 16, shift_s=end_s - 16)


def search_live_session(driver):
    while driver.daemon.get_snapshot().progress.processed_gps is None:
        assert driver.scheduler.run_step()


def test_latest_data_is_searched_before_backlog(tmp_path):
    with open_live_driver(tmp_path, make_backlog_frames()) as driver:
        search_live_session(driver)
        assert get_label(driver.state, END_S - 1) == "searched"
        assert get_label(driver.state, 14) == "backlog"
        assert driver.daemon.get_snapshot().totals.backlog_s == LIVE_START_S


def test_backlog_is_searched_while_idle(tmp_path):
    with open_live_driver(tmp_path, make_backlog_frames()) as driver:
        driver.search_frames()
        assert [get_label(driver.state, time_s) for time_s in (14, 500)] == ["searched", "missing"]
        assert driver.daemon.counters.backlog_s == 0
        assert driver.state.positions.read_positions() == {UNBOUNDED: to_sample_index(END_S)}
        assert driver.daemon.get_snapshot().progress.processed_gps > START_GPS + END_S - 1


def test_backlog_is_resumed_after_restart(tmp_path):
    with open_live_driver(tmp_path, make_backlog_frames()) as driver:
        search_live_session(driver)
        commit_state(driver.state)
        assert driver.state.positions.read_positions()[to_sample_index(LIVE_START_S)] == to_sample_index(0)
    with open_live_driver(tmp_path, make_backlog_frames()) as driver:
        driver.search_frames()
        assert get_label(driver.state, 14) == "searched"
        assert list(driver.state.positions.read_positions()) == [UNBOUNDED]


def test_backlog_at_the_limit_is_searched_in_order(tmp_path):
    with open_live_driver(tmp_path, make_backlog_frames(1024)) as driver:
        search_live_session(driver)
        assert get_label(driver.state, 14) == "searched"
        assert get_label(driver.state, 1023) is None


def test_rewind_drops_the_backlog_beyond_it(tmp_path):
    with open_live_driver(tmp_path, make_backlog_frames(), max_wait=1e-6) as driver:
        search_live_session(driver)
        for start_s in 0, 8:  # the corrected time stamps are two hours earlier
            driver.source.pending_recordings = make_frames(start_s, start_s + 8, shift_s=start_s - 7200)
            driver.scheduler.run_step()
        commit_state(driver.state)
        assert list(driver.state.positions.read_positions()) == [UNBOUNDED]
        assert driver.daemon.counters.backlog_s == 0

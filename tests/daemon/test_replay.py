import time

import pytest

from muse_online.core.strain import Gap, Stride
from muse_online.daemon.replay import run_replay
from muse_online.errors import MuseError
from support.daemons import (
    SUPERNOVA_S,
    load_bundle,
    make_strides,
    open_daemon,
    read_timeline,
    replay_strain,
    to_sample_index,
)
from support.stores import read_all_triggers
from support.strain import ET_DETECTORS


def test_finished_replay_accounts_for_all_time(tmp_path):
    with open_daemon(tmp_path) as daemon:
        replay_strain(daemon, 16, stride_s=8)
        snapshot = daemon.get_snapshot()
        assert snapshot.progress.phase == "finished"
        assert not snapshot.is_searching()
        assert snapshot.totals.livetime_s + sum(snapshot.totals.lost_s.values()) == 16
        assert [label for *_, label in read_timeline(daemon.state)] == ["warm_up", "searched", "edge"]
        assert daemon.state.positions.read_positions() == {}


def test_open_trigger_is_final_at_end_of_data(tmp_path):
    with open_daemon(tmp_path) as daemon:
        replay_strain(daemon, SUPERNOVA_S + 2, stride_s=32)
        assert [trigger.final for trigger in read_all_triggers(daemon.state) if trigger.significant] == [True]


def test_insufficient_data_is_an_error(tmp_path):
    with open_daemon(tmp_path) as daemon, pytest.raises(MuseError, match=r"warm_up 4 s"):
        replay_strain(daemon, 4)


def test_stop_request_ends_replay(tmp_path):
    with open_daemon(tmp_path) as daemon:

        def iterate_strides():
            for index, stride in enumerate(make_strides(32, stride_s=16)):
                if index:
                    daemon.request_stop()
                yield stride

        run_replay(daemon, load_bundle(), iterate_strides())
        assert read_timeline(daemon.state)[-1][1] == pytest.approx(16, abs=0.1)


def test_speed_throttles_replay(tmp_path):
    with open_daemon(tmp_path, speed=32) as daemon:
        strides = list(make_strides(16, stride_s=16))
        start_time = time.monotonic()
        run_replay(daemon, load_bundle(), strides)
        assert time.monotonic() - start_time >= 0.5


def test_lead_in_and_gaps_are_not_throttled(tmp_path):
    gap = Stride(to_sample_index(16), to_sample_index(36), dict.fromkeys(ET_DETECTORS, Gap.MISSING))
    with open_daemon(tmp_path, speed=1) as daemon:
        strides = [*make_strides(16, stride_s=16), gap]
        start_time = time.monotonic()
        run_replay(daemon, load_bundle(), strides, unthrottled_s=16)
        assert time.monotonic() - start_time < 16
        assert read_timeline(daemon.state)[-1] == (16, 36, "missing")

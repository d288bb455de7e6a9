"""Strain stored around a notice's time. Times are in seconds from `START_GPS`."""

import h5py
import numpy as np

from muse_online.store.evidence import EVIDENCE_AFTER_S, EVIDENCE_BEFORE_S
from support.daemons import (
    START_GPS,
    make_frames,
    open_daemon,
    open_live_driver,
    replay_strain,
    simulate_strain,
    submit_notice,
)
from support.strain import ET_DETECTORS, SAMPLE_RATE

NOTICE_S = 2
EVIDENCE_END_S = NOTICE_S + EVIDENCE_AFTER_S


def test_evidence_waits_for_the_end_of_its_segment(tmp_path):
    with open_live_driver(tmp_path) as driver:
        notice = submit_notice(driver.state, NOTICE_S)
        driver.search_frames(make_frames(0, EVIDENCE_END_S - 1))
        assert not driver.state.evidence.has_file(notice.id)
        driver.search_frames(make_frames(EVIDENCE_END_S - 1, EVIDENCE_END_S))
        assert driver.state.evidence.has_file(notice.id)
        assert driver.state.notices.get_pending_notices() == []


def test_evidence_has_the_raw_strain_and_nan_elsewhere(tmp_path):
    with open_live_driver(tmp_path) as driver:
        driver.search_frames(make_frames(0, EVIDENCE_END_S + 2))
        notice = submit_notice(driver.state, NOTICE_S)
        driver.daemon.sleep(0)
        path = driver.state.evidence.get_path(notice.id)
    padding = np.full((EVIDENCE_BEFORE_S - NOTICE_S) * SAMPLE_RATE, np.nan)
    with h5py.File(path) as file:
        for detector in ET_DETECTORS:
            expected_strain = simulate_strain().data[detector].samples[: EVIDENCE_END_S * SAMPLE_RATE]
            assert file[f"strain/{detector}"].attrs["x0"] == START_GPS + NOTICE_S - EVIDENCE_BEFORE_S
            np.testing.assert_array_equal(file[f"strain/{detector}"], np.append(padding, expected_strain))


def test_pending_notice_survives_restart(tmp_path):
    with open_daemon(tmp_path) as daemon:
        notice = submit_notice(daemon.state, NOTICE_S)
    with open_live_driver(tmp_path) as driver:
        driver.search_frames(make_frames(0, EVIDENCE_END_S))
        assert driver.state.evidence.has_file(notice.id)


def test_notice_outside_buffered_strain_has_no_evidence(tmp_path):
    with open_live_driver(tmp_path) as driver:
        notice = submit_notice(driver.state, -100)
        driver.search_frames(make_frames(0, 2))
        assert not driver.state.evidence.has_file(notice.id)


def test_finished_replay_stores_partial_evidence(tmp_path):
    with open_daemon(tmp_path) as daemon:
        notice = submit_notice(daemon.state, 15)
        replay_strain(daemon, 16, stride_s=16)
        assert not daemon.state.evidence.has_file(notice.id)
        daemon.sleep(0.25)  # includes one run of the periodic tasks
        assert daemon.state.evidence.has_file(notice.id)

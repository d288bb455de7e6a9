"""A notice's evidence from strides that are late, repeated or missing. Times are in seconds from `START_GPS`."""

from contextlib import contextmanager
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from muse_online.alerts.notices import make_notice_report
from muse_online.core.strain import Block, Gap, Stride
from muse_online.daemon import notice_evidence
from muse_online.daemon.notice_evidence import NoticeEvidenceRecorder
from muse_online.store.state import open_state
from support.daemons import START_GPS, submit_notice, to_sample_index
from support.strain import SAMPLE_RATE

DETECTORS = "H1", "L1"
NOTICE_S = 40.5
START_S, END_S = 8, 52
LOG_PSD = np.full(3, -100.0)
CONDITIONED = SimpleNamespace(detectors=dict.fromkeys(DETECTORS, SimpleNamespace(log_psd=LOG_PSD)))


class RecorderDriver:
    def __init__(self, state, strain_buffer_mb):
        self.state = state
        self.recorder = NoticeEvidenceRecorder(state, strain_buffer_mb)

    def add_strides(self, start_s, end_s, detectors=DETECTORS, *, is_live=True, sample_rate=SAMPLE_RATE):
        """Each sample's value is its time."""
        for time_s in range(start_s, end_s):
            block = Block(time_s + np.arange(sample_rate) / sample_rate, sample_rate)
            data = dict.fromkeys(DETECTORS, Gap.MISSING) | dict.fromkeys(detectors, block)
            stride = Stride(to_sample_index(time_s), to_sample_index(time_s + 1), data)
            self.recorder.add_stride(stride, CONDITIONED, is_live=is_live)

    def get_report(self):
        """Submit the notice, and return its `evidence`, its `evidence_state` and the missing segments."""
        notice = submit_notice(self.state, NOTICE_S)
        self.recorder.run_periodic_tasks()
        report = make_notice_report(self.state, notice)
        missing = {
            name: [(start - START_GPS, end - START_GPS) for start, end in segments]
            for name, segments in (report.missing_strain or {}).items()
            if segments
        }
        return report.evidence, report.evidence_state, missing

    def open_file(self, mode="r"):
        return h5py.File(self.state.evidence.get_path(submit_notice(self.state, NOTICE_S).id), mode)

    def assert_strain_is_complete(self):
        assert self.get_report() == (True, "complete", {})
        with self.open_file() as file:
            for name in DETECTORS:
                np.testing.assert_array_equal(file[f"strain/{name}"], np.arange(START_S, END_S, 1 / SAMPLE_RATE))
                np.testing.assert_allclose(file[f"psd/{name}"], np.exp(LOG_PSD))


@contextmanager
def open_driver(directory, strain_buffer_mb=100):
    with open_state(directory) as state:
        yield RecorderDriver(state, strain_buffer_mb)


@pytest.fixture
def driver(tmp_path):
    with open_driver(tmp_path) as driver:
        yield driver


def test_late_notice_gets_strain_from_before_a_restart(tmp_path):
    with open_driver(tmp_path) as driver:
        driver.add_strides(0, 60)
    with open_driver(tmp_path) as driver:
        driver.add_strides(4000, 4001)
        driver.assert_strain_is_complete()


def test_evidence_is_false_without_the_event_time(driver):
    driver.add_strides(45, 60)
    assert driver.get_report() == (False, "partial", {"H1": [(START_S, 45)], "L1": [(START_S, 45)]})


def test_released_file_without_the_event_time_is_not_evidence(driver):
    driver.add_strides(45, 60)
    expected_report = driver.get_report()
    with driver.open_file("r+") as file:
        del file.attrs["missing_strain"]
    assert driver.get_report() == expected_report


def test_state_is_pending_and_then_unavailable_in_a_gap(driver):
    driver.add_strides(0, 1)
    assert driver.get_report() == (False, "pending", {})
    driver.add_strides(1, 60, detectors=())
    assert driver.get_report() == (False, "unavailable", {})


def test_late_detector_completes_the_file(tmp_path):
    """With no ring on disk, the first detector's strain is only in the file after the restart."""
    with open_driver(tmp_path, strain_buffer_mb=0) as driver:
        driver.add_strides(0, 60, ["H1"])
        assert driver.get_report() == (True, "partial", {"L1": [(START_S, END_S)]})
    with open_driver(tmp_path, strain_buffer_mb=0) as driver:
        driver.add_strides(60, 61)
        driver.add_strides(0, 60, ["L1"], is_live=False)
        driver.assert_strain_is_complete()


def test_backlog_gives_strain_to_an_earlier_notice(driver):
    driver.add_strides(9000, 9001)
    assert driver.get_report() == (False, "unavailable", {})
    for time_s in range(END_S):
        driver.add_strides(9001 + time_s, 9002 + time_s)
        assert not list(driver.state.directory.glob("evidence/*"))
        driver.add_strides(time_s, time_s + 1, is_live=False)
        driver.recorder.run_periodic_tasks()
    assert list(driver.state.directory.glob("evidence/*"))
    driver.assert_strain_is_complete()


def test_repeated_strides_do_not_rewrite_the_file(driver):
    driver.add_strides(20, 60)
    driver.get_report()
    (path,) = driver.state.directory.glob("evidence/*")
    original_mtime_ns = path.stat().st_mtime_ns
    driver.add_strides(20, 60, is_live=False)
    assert path.stat().st_mtime_ns == original_mtime_ns


def test_evidence_is_saved_when_the_frames_stop(driver, monkeypatch):
    monkeypatch.setattr(notice_evidence, "_STRAIN_TIMEOUT_S", 0)
    driver.add_strides(0, 42)
    assert driver.get_report() == (True, "partial", {"H1": [(42, END_S)], "L1": [(42, END_S)]})


def test_event_time_is_stored_across_a_change_of_sample_rate(driver):
    driver.add_strides(0, 45)
    driver.add_strides(45, 60, sample_rate=2 * SAMPLE_RATE)
    assert driver.get_report() == (True, "partial", {"H1": [(45, END_S)], "L1": [(45, END_S)]})


def test_write_error_is_retried_and_holds_back_no_trigger(driver, monkeypatch):
    monkeypatch.setattr(notice_evidence, "_RETRY_INTERVAL_S", 0)
    blocking_file = driver.state.directory / "evidence"
    blocking_file.touch()
    driver.add_strides(0, 60)
    assert driver.get_report() == (False, "pending", {})
    assert driver.state.write_error is None
    blocking_file.unlink()
    driver.assert_strain_is_complete()

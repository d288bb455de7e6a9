"""Live frames at a low sample rate, and frames whose noise jumps. Times are in seconds from `START_GPS`."""

import h5py
import numpy as np

from muse_online.frames.recording import StrainSegment, make_memory_recording
from muse_online.store.evidence import EVIDENCE_AFTER_S, EVIDENCE_BEFORE_S
from support.daemons import START_GPS, get_label, open_live_driver, simulate_strain, submit_notice
from support.resampling import limit_band
from support.strain import ET_DETECTORS, SAMPLE_RATE

DURATION_S = 20


def search_seconds(driver, strain_by_detector, rate):
    for second in range(DURATION_S):
        first = (START_GPS + second) * rate
        driver.search_frames(
            [
                make_memory_recording(f"{name}:STRAIN", rate, StrainSegment(first, strain[second * rate :][:rate], []))
                for name, strain in strain_by_detector.items()
            ]
        )


def test_evidence_has_strain_at_low_sample_rate(tmp_path):
    rate = 1024
    notice_s = 2
    strain = {name: limit_band(block.samples, rate, "native").samples for name, block in simulate_strain().data.items()}
    with open_live_driver(tmp_path) as driver:
        notice = submit_notice(driver.state, notice_s)
        search_seconds(driver, strain, rate)
        assert get_label(driver.state, 15) == "searched"
        path = driver.state.evidence.get_path(notice.id)
    with h5py.File(path) as file:
        for name in ET_DETECTORS:
            assert file[f"strain/{name}"].attrs["dx"] == 1 / rate
            stored = file[f"strain/{name}"][(EVIDENCE_BEFORE_S - notice_s) * rate :]
            np.testing.assert_array_equal(stored, strain[name][: (notice_s + EVIDENCE_AFTER_S) * rate])


def test_jump_between_frames_is_lost_as_discontinuity(tmp_path):
    jump_s = 15
    times_s = np.arange(DURATION_S * SAMPLE_RATE) / SAMPLE_RATE
    seismic_noise = 1e-19 * np.cos(2 * np.pi * 3 * times_s) * np.where(times_s < jump_s, 1, -1)
    strain = {name: block.samples[: len(times_s)] + seismic_noise for name, block in simulate_strain().data.items()}
    with open_live_driver(tmp_path) as driver:
        search_seconds(driver, strain, SAMPLE_RATE)
        assert [get_label(driver.state, jump_s + offset_s) for offset_s in (-1, 0.01)] == ["searched", "discontinuity"]

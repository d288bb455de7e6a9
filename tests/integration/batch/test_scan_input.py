"""`muse scan` on frames that are reformatted, damaged or from a single detector."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from muse_online.inference.shipped import load_model
from support.outputs import get_values, read_scores, read_summary, read_triggers, select_significant
from support.processes import run_muse
from support.strain import ET_DETECTORS, SAMPLE_RATE, SIMULATION_GPS_START, read_strain, write_hdf5

FIRST_DETECTOR, SECOND_DETECTOR = ET_DETECTORS


def test_scores_are_independent_of_format_file_duration_and_dtype(frames, scanned, tmp_path):
    for detector in ET_DETECTORS:
        strain = read_strain(frames, detector=detector)[0].astype("f4")
        for start in range(0, 160, 7):
            samples = strain[start * SAMPLE_RATE :][: 7 * SAMPLE_RATE]
            write_hdf5(
                tmp_path / f"{detector}-{start}.h5", samples, SIMULATION_GPS_START + start, channel=f"{detector}:STRAIN"
            )
    run_muse("scan", tmp_path, "--output", tmp_path / "scan")
    actual, expected = read_scores(tmp_path / "scan"), read_scores(scanned)
    np.testing.assert_allclose(actual["statistic"], expected["statistic"], atol=0.01)


@pytest.fixture(scope="module")
def damaged_scan(frames, tmp_path_factory):
    """The first detector's file for 64 to 96 s is truncated."""
    frame_directory = shutil.copytree(frames, tmp_path_factory.mktemp("damaged") / "frames")
    damaged_path = sorted(frame_directory.rglob("*.gwf"))[2]
    os.truncate(damaged_path, 50_000)
    output_directory = frame_directory.with_name("scan")
    log = run_muse("scan", frame_directory, "--output", output_directory).stderr
    return SimpleNamespace(frames=frame_directory, damaged_path=damaged_path, output=output_directory, log=log)


def test_damaged_file_is_reported(damaged_scan):
    summary = read_summary(damaged_scan.output)
    assert damaged_scan.damaged_path.name in damaged_scan.log
    assert summary["detector_gaps_s"] == {FIRST_DETECTOR: {"damaged": 32}}
    assert list(summary["damaged_files"]) == [str(damaged_scan.damaged_path)]


def test_other_detector_is_searched_during_the_gap(damaged_scan):
    scores = read_scores(damaged_scan.output)
    is_single_detector = scores["detectors"] == SECOND_DETECTOR.encode()
    assert read_summary(damaged_scan.output)["livetime_s"] == 151.75
    assert (scores["gps_start"][is_single_detector][[0, -1]] - SIMULATION_GPS_START).tolist() == [60.21875, 103.96875]
    assert set(scores["threshold"][is_single_detector]) == {load_model("et-2l-45").calibrations[0b10].threshold}


def test_model_that_requires_both_detectors_loses_the_gap(damaged_scan, tmp_path):
    run_muse("scan", damaged_scan.frames, "--output", tmp_path, "--model", "et-2l-45-paper")
    summary = read_summary(tmp_path)
    assert summary["lost_s"]["damaged"] == 32
    assert len(summary["segments"]) == 2


def test_frames_of_a_single_detector_are_searched(frames, tmp_path):
    result = run_muse("scan", frames / FIRST_DETECTOR, "--output", tmp_path, "--slides", 0)
    assert f"no data from {SECOND_DETECTOR}" in result.stderr
    assert get_values(select_significant(read_triggers(tmp_path)), "detectors") == [[FIRST_DETECTOR]] * 3

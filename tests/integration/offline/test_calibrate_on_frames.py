"""`muse calibrate --noise`, checked by scanning the same frames with the calibrated bundle."""

import json
import re

import numpy as np
import pytest

from support.outputs import get_values, read_scores, read_summary
from support.processes import get_error_message, run_muse
from support.strain import ET_NETWORK

PROBABILITY = 0.2
DETECTOR_NAMES = [detector.name for detector in ET_NETWORK]


def calibrate_on_frames(bundle_directory, *noise_paths):
    options = ["--output", bundle_directory, "--false-alarm-probability", PROBABILITY]
    return run_muse("calibrate", "et-2l-45", *options, "--noise", *noise_paths)


def read_calibrations(bundle_directory):
    return json.loads((bundle_directory / "manifest.json").read_text())["calibrations"]


@pytest.fixture(scope="module")
def noise_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("calibration") / "noise"
    run_muse("simulate", "--output", directory, "--duration", 1000)
    return directory


@pytest.fixture(scope="module")
def bundle_directory(noise_directory):
    directory = noise_directory.with_name("bundle")
    calibrate_on_frames(directory, *(noise_directory / name for name in DETECTOR_NAMES))
    return directory


@pytest.fixture(scope="module")
def scan_summary(noise_directory, bundle_directory):
    directory = noise_directory.with_name("scan")
    run_muse("scan", noise_directory, "--model", bundle_directory, "--output", directory)
    return read_summary(directory)


def test_pass_fraction_equals_false_alarm_probability(scan_summary):
    assert scan_summary["windows_above_threshold"] / scan_summary["windows"] == pytest.approx(PROBABILITY, abs=1e-3)


def test_max_tabulated_rate_equals_trigger_rate(bundle_directory, scan_summary):
    rates_hz = read_calibrations(bundle_directory)[0]["rates_hz"]
    assert rates_hz[0] == pytest.approx(scan_summary["triggers"] / scan_summary["livetime_s"])


def test_single_detector_subsets_are_calibrated(bundle_directory):
    assert get_values(read_calibrations(bundle_directory)[1:], "detectors") == [[name] for name in DETECTOR_NAMES]


def test_stale_sensitivity_table_is_not_copied(bundle_directory):
    assert not (bundle_directory / "reach.csv").exists()


def test_insufficient_livetime_is_rejected(noise_directory, tmp_path):
    noise_paths = [noise_directory / name for name in DETECTOR_NAMES]
    options = ["--output", tmp_path / "bundle", "--false-alarm-probability", 0.001]
    assert "needs 20,000 s" in get_error_message("calibrate", "et-2l-45", *options, "--noise", *noise_paths)


def test_subsets_without_frames_are_not_searched(frames, tmp_path):
    result = calibrate_on_frames(tmp_path / "bundle", frames / DETECTOR_NAMES[1])
    assert "will not be searched" in result.stderr
    run_muse("scan", frames, "--model", tmp_path / "bundle", "--output", tmp_path / "scan")
    assert set(read_scores(tmp_path / "scan")["detectors"]) == {DETECTOR_NAMES[1].encode()}


def test_lock_losses_are_excluded(tmp_path):
    run_muse("simulate", "--output", tmp_path / "noise", "--duration", 900, "--lock-losses", 6, "--seed", 1)
    result = calibrate_on_frames(tmp_path / "bundle", tmp_path / "noise")
    assert re.search(r"threshold 0\.\d+ \+- 0\.\d+", result.stdout)
    run_muse("scan", tmp_path / "noise", "--model", tmp_path / "bundle", "--output", tmp_path / "scan", "--slides", 0)
    scores = read_scores(tmp_path / "scan")
    is_coincident = scores["detectors"] == ",".join(DETECTOR_NAMES).encode()
    is_above_threshold = scores["statistic"] > scores["threshold"]
    assert 0.2 < is_coincident.mean() < 0.9
    assert np.mean(is_above_threshold[is_coincident]) == pytest.approx(PROBABILITY, abs=2e-3)

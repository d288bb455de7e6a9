"""`muse calibrate` with several models, which share simulated noise."""

import pytest

from muse_online.inference.bundle import Bundle
from support.processes import get_error_message, run_muse


@pytest.fixture(scope="module")
def joint_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("calibration") / "joint"
    run_muse("calibrate", "et-2l-45", "et-triangle", "--output", directory, "--duration", 600)
    return directory


def test_joint_calibration_equals_single_calibration(joint_directory, tmp_path):
    run_muse("calibrate", "et-2l-45", "--output", tmp_path / "single", "--duration", 600)
    assert Bundle.load(joint_directory / "et-2l-45").manifest == Bundle.load(tmp_path / "single").manifest


def test_all_subsets_are_calibrated(joint_directory):
    assert len(Bundle.load(joint_directory / "et-triangle").calibrations) == 7


def test_different_noise_curves_are_rejected(tmp_path):
    assert "one at a time" in get_error_message("calibrate", "et-2l-45", "ligo-hl", "--output", tmp_path / "bundles")


def test_noise_option_is_rejected(tmp_path):
    options = ["--noise", tmp_path, "--output", tmp_path / "bundles"]
    assert "one at a time" in get_error_message("calibrate", "et-2l-45", "et-triangle", *options)

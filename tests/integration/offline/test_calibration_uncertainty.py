"""Compare the uncertainties in a calibration with the scatter between independent calibrations."""

import numpy as np
import pytest

from muse_offline.calibration.calibrate import calibrate_bundles
from muse_online.inference.bundle import Bundle
from muse_online.inference.device import Device
from muse_online.inference.shipped import load_model
from muse_online.utils.jobs import open_job


@pytest.fixture(scope="module")
def calibrations(tmp_path_factory):
    directory = tmp_path_factory.mktemp("calibrations")
    bundle = load_model("et-2l-45")
    for seed in range(12):
        with open_job(directory / str(seed), 1) as job:
            calibrate_bundles([bundle], job, [], probability=0.1, duration_s=1200, seed=seed, device=Device.CPU)
    return [Bundle.load(path).calibration for path in directory.iterdir()]


def test_threshold_error_matches_scatter(calibrations):
    scatter = np.std([calibration.threshold for calibration in calibrations], ddof=1)
    rms_error = np.sqrt(np.mean([calibration.threshold_error**2 for calibration in calibrations]))
    assert rms_error == pytest.approx(scatter, rel=0.4)


def test_probability_error_is_in_expected_range(calibrations):
    assert 0.01 < np.mean([calibration.probability_error for calibration in calibrations]) < 0.025

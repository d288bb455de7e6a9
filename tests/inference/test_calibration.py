import math

import pytest

from muse_online.errors import MuseError
from muse_online.inference.calibration import MIN_FAR_HZ, Calibration, logit_to_theta


def make_calibration(**overrides):
    values = {
        "detectors": ["H1"],
        "noise": "",
        "livetime_s": 1,
        "false_alarm_probability": 0.05,
        "threshold": 0,
        "statistics": [0, 2],
        "rates_hz": [1e-2, 1e-4],
        "tail_scale": 0.5,
    }
    return Calibration.from_values(values | overrides, "test")


@pytest.mark.parametrize(
    ("statistic", "expected_hz"), [(-1, 1e-2), (1, 1e-3), (3, 1e-4 / math.e**2), (1e6, MIN_FAR_HZ)]
)
def test_far_is_interpolated_extrapolated_and_bounded(statistic, expected_hz):
    assert make_calibration().compute_far_hz(statistic) == pytest.approx(expected_hz, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("statistics", "expected_message"), [([2, 0], "sorted ascending"), ([0, 1, 2], "match in length; got 3 and 2")]
)
def test_invalid_rate_table_is_rejected(statistics, expected_message):
    with pytest.raises(MuseError, match=expected_message):
        make_calibration(statistics=statistics)


def test_logit_to_theta_does_not_overflow():
    assert [logit_to_theta(logit) for logit in (-1e6, 0, 1e6)] == [0, 0.5, 1]

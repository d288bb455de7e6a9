"""The trigger, score and summary files that `muse scan` writes."""

import h5py
import numpy as np
import pytest
from scipy.special import expit

from support.outputs import get_values, read_csv, read_scores, read_summary, read_triggers, select_significant
from support.strain import ET_DETECTORS

TRIGGER_FIELDS = (
    "id gps_time utc statistic theta far_hz far_source background_s significant detectors snr duration "
    "central_frequency bandwidth model final flags"
)


def test_triggers_have_the_documented_fields(scanned):
    assert {" ".join(trigger) for trigger in read_triggers(scanned)} == {TRIGGER_FIELDS}


def test_triggers_are_sorted_by_time(scanned):
    gps_times = get_values(read_triggers(scanned), "gps_time")
    assert gps_times == sorted(gps_times)


def test_significant_triggers_recover_the_injections(frames, scanned):
    significant = select_significant(read_triggers(scanned))
    for trigger, injection in zip(significant, read_csv(frames / "injections.csv"), strict=True):
        assert float(injection["gps_start"]) - 0.1 < trigger["gps_time"] < float(injection["gps_end"]) + 0.1
        assert trigger["snr"] == pytest.approx(float(injection["snr"]), rel=0.2)


def test_score_columns_are_consistent(scanned):
    scores = read_scores(scanned)
    with h5py.File(scanned / "scores.h5") as file:
        assert set(scores["threshold"]) == {file.attrs["threshold"]}
        assert file.attrs["theta_star"] == pytest.approx(expit(file.attrs["threshold"]))
    np.testing.assert_allclose(scores["theta"], expit(scores["statistic"]))
    assert set(scores["detectors"]) == {",".join(ET_DETECTORS).encode()}


def test_summary_accounts_for_the_scored_and_lost_time(scanned):
    window_starts, summary = read_scores(scanned)["gps_start"], read_summary(scanned)
    assert summary["segments"] == [[window_starts[0], window_starts[-1] + 4]]
    assert summary["livetime_s"] + sum(summary["lost_s"].values()) == 160


def test_trigger_statistics_are_window_scores(scanned):
    assert set(get_values(read_triggers(scanned), "statistic")) <= set(read_scores(scanned)["statistic"])

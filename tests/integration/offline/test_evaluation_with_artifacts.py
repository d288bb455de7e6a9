"""`muse evaluate` with glitches and lock losses, and a time-slide background."""

import json

import numpy as np
import pytest

from muse_online.core.rates import SECONDS_PER_DAY
from support.outputs import get_values, read_csv
from support.processes import run_muse

NOISE_DAYS = 0.03
NOISE_DURATION_S = NOISE_DAYS * SECONDS_PER_DAY
SLIDE_COUNT = 10


def run_evaluation(output_directory, worker_count):
    options = ["--waveform", "short", "--injections", 25, "--noise-days", NOISE_DAYS, "--slides", SLIDE_COUNT]
    options += ["--glitches", 1, "--lock-losses", 8]
    run_muse("evaluate", "et-2l-45", *options, "--output", output_directory, "--workers", worker_count)
    return output_directory


@pytest.fixture(scope="module")
def serial_directory(tmp_path_factory):
    return run_evaluation(tmp_path_factory.mktemp("evaluation") / "serial", worker_count=1)


@pytest.fixture(scope="module")
def injection_rows(serial_directory):
    return read_csv(serial_directory / "injections.csv")


def test_results_are_independent_of_worker_count(serial_directory, tmp_path):
    parallel_directory = run_evaluation(tmp_path / "parallel", worker_count=2)
    for name in "results.json", "injections.csv":
        assert (serial_directory / name).read_text() == (parallel_directory / name).read_text()


def test_min_far_is_limited_by_background_livetime(injection_rows):
    min_far_hz = min(float(row["far_hz"]) for row in injection_rows)
    assert 1 / (SLIDE_COUNT * NOISE_DURATION_S) < min_far_hz < 2e-4


def test_lock_losses_give_triggers_in_every_subset(injection_rows):
    assert set(get_values(injection_rows, "trigger_subset")) == {"0", "1", "2", "3"}


def test_nearby_glitches_are_recorded(injection_rows):
    assert 0.15 < np.mean([float(row["glitch_s"]) < 8 for row in injection_rows]) < 0.65


def test_noise_trigger_count_is_consistent_with_far(serial_directory):
    counts = json.loads((serial_directory / "results.json").read_text())["models"][0]["false_alarm_counts"][0]
    assert counts["expected"] == pytest.approx(NOISE_DURATION_S / 600, rel=0.2)
    assert 0 < counts["found"] < 12

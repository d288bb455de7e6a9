"""Triggers that are louder than every event in a short time-slide background."""

from types import SimpleNamespace

import pytest

from support.outputs import find_loudest, get_values, read_summary, read_triggers, select_significant
from support.processes import get_status, run_muse, start_daemon, wait_for_replay_triggers
from support.strain import ET_DETECTORS

NETWORK_KEY = ",".join(ET_DETECTORS)


@pytest.fixture(scope="module")
def short_scan(short_frames, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("scan")
    run_muse("scan", short_frames, "--output", output_directory)
    return output_directory


def test_false_alarm_rate_is_limited_by_the_background_duration(short_scan):
    trigger = find_loudest(read_triggers(short_scan))
    assert (trigger["far_source"], trigger["significant"]) == ("timeslides", False)
    assert "background_limited" in trigger["flags"]
    assert trigger["far_hz"] == pytest.approx(1 / read_summary(short_scan)["background_s"][NETWORK_KEY])


def test_report_states_that_the_background_is_too_short(short_scan):
    assert "too short to show that rate" in (short_scan / "report.html").read_text()


def run_replay(frame_directory, state_directory):
    with start_daemon("run", frame_directory, "--state", state_directory) as (_, client):
        return SimpleNamespace(triggers=wait_for_replay_triggers(client), status=get_status(client))


@pytest.fixture(scope="module")
def replays(short_frames, noise_frames, tmp_path_factory):
    """Three runs on one state directory, each ended by SIGKILL: a supernova, noise, and the supernova again."""
    state_directory = tmp_path_factory.mktemp("state")
    return [run_replay(directory, state_directory) for directory in (short_frames, noise_frames, short_frames)]


def test_trigger_is_upgraded_when_a_later_run_extends_the_background(replays):
    supernova_run, noise_run, _ = replays
    trigger = find_loudest(supernova_run.triggers)
    assert "background_limited" in trigger["flags"]
    assert get_values(select_significant(noise_run.triggers), "id") == [trigger["id"]]
    assert noise_run.status["significant_triggers"] == 1


def test_background_accumulates_across_restarts(replays, noise_scan):
    _, noise_run, _ = replays
    assert noise_run.status["background_s"][NETWORK_KEY] > read_summary(noise_scan)["background_s"][NETWORK_KEY]


def test_repeated_replay_changes_neither_significance_nor_background(replays):
    supernova_run, noise_run, repeated_run = replays
    assert get_values(select_significant(repeated_run.triggers), "id") == [find_loudest(supernova_run.triggers)["id"]]
    assert repeated_run.status["background_s"] == pytest.approx(noise_run.status["background_s"])

"""A replay through `muse run` gives the results of `muse scan`."""

import pytest

from support.outputs import get_values, read_summary, read_triggers
from support.processes import get_status, get_status_codes
from support.strain import ET_DETECTORS


def test_triggers_match_the_scan(replay_triggers, scanned):
    expected = read_triggers(scanned)
    for key in "id", "gps_time":
        assert get_values(replay_triggers, key) == get_values(expected, key)
    assert all(get_values(replay_triggers, "final"))
    assert get_values(replay_triggers, "statistic") == pytest.approx(get_values(expected, "statistic"), abs=0.01)


def test_status_matches_the_scan_summary(replay_client, scanned):
    status, summary = get_status(replay_client), read_summary(scanned)
    assert status["processed_gps"] == summary["segments"][-1][1]
    assert status["detectors"] == dict.fromkeys(ET_DETECTORS, "ready")
    for key in "model", "execution_provider", "livetime_s", "lost_s", "triggers", "windows_above_threshold":
        assert status[key] == summary[key]


def test_finished_replay_is_healthy_but_not_ready(replay_client):
    assert get_status_codes(replay_client, "/healthz", "/readyz") == [200, 503]

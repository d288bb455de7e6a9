"""GET /lookback."""

import numpy as np
import pytest

from support.outputs import get_values, read_scores
from support.strain import SIMULATION_GPS_START

NOISE_OFFSET_S, SUPERNOVA_OFFSET_S = 60, 84


def request_lookback(client, offset_s, window_s):
    return client.get("/lookback", params={"time": SIMULATION_GPS_START + offset_s, "window": window_s})


@pytest.mark.parametrize("offset_s", [NOISE_OFFSET_S, SUPERNOVA_OFFSET_S])
def test_loudest_score_and_trial_count_match_the_scan(replay_client, scanned, offset_s):
    lookback, scores = request_lookback(replay_client, offset_s, 2).json(), read_scores(scanned)
    distances_s = np.abs(scores["gps_start"] + 2 - SIMULATION_GPS_START - offset_s)
    assert (lookback["searching"], lookback["livetime_s"]) == (True, 4)
    assert lookback["loudest"]["statistic"] == pytest.approx(scores["statistic"][distances_s <= 2].max(), abs=0.01)
    assert lookback["off_source_trials"] == pytest.approx((distances_s > 10).sum() / 16, abs=2)


def test_supernova_has_a_trigger_and_a_low_p_value(replay_client):
    lookback = request_lookback(replay_client, SUPERNOVA_OFFSET_S, 2).json()
    assert len(lookback["triggers"]) == 1
    assert lookback["p_value"] < 0.2


def test_noise_has_no_trigger_and_a_high_p_value(replay_client):
    lookback = request_lookback(replay_client, NOISE_OFFSET_S, 2).json()
    assert lookback["triggers"] == []
    assert lookback["p_value"] >= 0.2


@pytest.mark.parametrize(("offset_s", "expected_states"), [(4, ["warm_up"]), (5000, [])])
def test_unsearched_time_has_no_score(replay_client, offset_s, expected_states):
    lookback = request_lookback(replay_client, offset_s, 1).json()
    assert (lookback["searching"], lookback["loudest"], lookback["p_value"]) == (False, None, None)
    assert get_values(lookback["segments"], "state") == expected_states


def test_window_above_600_s_is_rejected(replay_client):
    assert request_lookback(replay_client, 0, 601).status_code == 422

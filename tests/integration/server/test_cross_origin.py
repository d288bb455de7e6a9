"""A daemon without a token rejects requests from other origins."""

import pytest

from support.strain import SIMULATION_GPS_START


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://site.test"}, {"Host": "site.test"}, {"Sec-Fetch-Site": "cross-site"}]
)
def test_cross_origin_request_is_forbidden(replay_client, headers):
    assert replay_client.get("/triggers", headers=headers).status_code == 403
    assert (
        replay_client.post("/lookback", json={"trigger_time": SIMULATION_GPS_START}, headers=headers).status_code == 403
    )


def test_same_origin_request_is_accepted(replay_client):
    headers = {"Origin": str(replay_client.base_url).rstrip("/"), "Sec-Fetch-Site": "same-origin"}
    assert replay_client.get("/triggers", headers=headers).is_success

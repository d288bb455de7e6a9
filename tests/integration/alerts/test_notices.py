"""External notices sent to POST /lookback."""

import json

import pytest

from support.alerts import make_voevent
from support.outputs import select_significant
from support.processes import get_triggers, start_daemon, wait_for_replay_triggers, wait_until
from support.strain import SIMULATION_GPS_START

VOEVENT_NOTICE = make_voevent("test", "2030-01-01T00:01:24.12")
JSON_NOTICE = json.dumps({"trigger_time": "2030-01-01T00:01:24.123456789Z", "alert_tense": "current", "id": ["SK 1"]})
RETRACTION_NOTICE = json.dumps({"alert_type": "retraction"})
parametrize_formats = pytest.mark.parametrize("content", [VOEVENT_NOTICE, JSON_NOTICE], ids=["voevent", "json"])


@pytest.fixture(scope="module")
def client(frames, tmp_path_factory):
    """Separate from `replay_client`, because notices modify the daemon's state."""
    with start_daemon("run", frames, "--slides", 0, cwd=tmp_path_factory.mktemp("run")) as (_, client):
        wait_for_replay_triggers(client)
        yield client


def post_notice(client, content):
    return client.post("/lookback", content=content).json()["notice"]


@parametrize_formats
def test_response_has_the_lookback_at_the_notice_time(client, content):
    body = client.post("/lookback", content=content).json()
    assert body["notice"]["gps_time"] == pytest.approx(SIMULATION_GPS_START + 84.12, abs=0.01)
    assert body["lookback"]["triggers"] == select_significant(get_triggers(client))[1:2]


@parametrize_formats
def test_strain_is_stored(client, content):
    notice = post_notice(client, content)
    wait_until(lambda: client.get(f"/notices/{notice['id']}/evidence.h5").is_success)


def test_only_test_notices_are_marked_as_tests(client):
    assert [post_notice(client, content)["test"] for content in (VOEVENT_NOTICE, JSON_NOTICE)] == [True, False]


def test_retraction_needs_no_time(client):
    assert post_notice(client, RETRACTION_NOTICE)["retraction"]


def test_repeated_notices_are_stored_once(client):
    for content in VOEVENT_NOTICE, JSON_NOTICE, RETRACTION_NOTICE:
        assert post_notice(client, content) == post_notice(client, content)
    assert len(client.get("/notices").json()) == 3


@pytest.mark.parametrize(
    ("content", "expected_status", "expected_message"),
    [
        pytest.param('<!DOCTYPE x [<!ENTITY t "2030-01-01">]><VOEvent>&t;</VOEvent>', 422, "DTDForbidden", id="entity"),
        pytest.param("<VOEvent><Who><Date>2030-01-01</Date></Who></VOEvent>", 422, "has no time", id="no time"),
        pytest.param('{"trigger_time": "soon"}', 422, "neither GPS seconds nor", id="invalid time"),
        pytest.param("", 422, "neither a VOEvent nor", id="empty"),
        pytest.param(" " * 300_000, 413, "262144 bytes", id="too large"),
    ],
)
def test_invalid_notice_is_rejected(client, content, expected_status, expected_message):
    response = client.post("/lookback", content=content)
    assert response.status_code == expected_status
    assert expected_message in response.text

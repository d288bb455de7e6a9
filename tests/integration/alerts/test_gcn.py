"""The notice feed against a mock of GCN: OAuth, the default topics, the heartbeat and back-off."""

import json
import time
from contextlib import contextmanager

import gcn_kafka
import pytest

from muse_online.alerts import backoff, kafka
from muse_online.alerts.kafka import HEARTBEAT_TOPIC, consume_notices
from muse_online.config.secrets import Secrets
from muse_online.config.settings import Settings
from muse_online.core import notice
from muse_online.errors import MuseError
from muse_online.store.state import open_state
from support.mock_gcn import CLIENT_ID, CLIENT_SECRET, start_mock_gcn
from support.processes import get_status, start_daemon, wait_for_replay_triggers, wait_until

SUPERNOVA_TOPICS = [
    "gcn.classic.voevent.SK_SN",
    "gcn.classic.voevent.SNEWS",
    "gcn.notices.snews2.coincidence",
    "gcn.notices.superk.sn_alert",
]


@pytest.fixture
def gcn(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with start_mock_gcn() as gcn:
        yield gcn


@contextmanager
def open_feed(directory, properties, client_id=CLIENT_ID, client_secret=CLIENT_SECRET):
    secrets = Secrets("", "", client_id, client_secret)
    with open_state(directory) as state, consume_notices(state, Settings(kafka=properties), secrets):
        yield state


def get_feed_status(state):
    return state.notices.feed_health.get_status()


def wait_for_feed_state(state, expected_state):
    wait_until(lambda: get_feed_status(state).state == expected_state)


def send_heartbeats_until_up(gcn, state):
    def is_up():
        gcn.publish_message(HEARTBEAT_TOPIC, "{}")
        return get_feed_status(state).state == "up"

    wait_until(is_up)


def test_default_topics_are_received_with_one_token(gcn, tmp_path):
    for topic in SUPERNOVA_TOPICS:
        gcn.publish_message(topic, json.dumps({"id": topic, "trigger_time": "2030-01-01"}))
    gcn.publish_message(HEARTBEAT_TOPIC, "{}")
    with open_feed(tmp_path, gcn.properties) as state:
        wait_until(lambda: len(state.notices.read_latest_notices(10)) == len(SUPERNOVA_TOPICS))
        send_heartbeats_until_up(gcn, state)
        assert sorted(item.name for item in state.notices.read_latest_notices(10)) == SUPERNOVA_TOPICS
    assert gcn.token_request_count == 1


def test_feed_state_follows_only_new_heartbeats(gcn, tmp_path, monkeypatch):
    for _ in range(5):
        gcn.publish_message(HEARTBEAT_TOPIC, "{}")
    gcn.publish_message(SUPERNOVA_TOPICS[0], '{"trigger_time": "2030-01-01"}')
    with open_feed(tmp_path, gcn.properties) as state:
        wait_until(lambda: state.notices.read_latest_notices(1))
        time.sleep(0.7)  # longer than a fetch of the retained heartbeats
        assert get_feed_status(state).state == "connecting"
        send_heartbeats_until_up(gcn, state)
        monkeypatch.setattr(notice, "HEARTBEAT_TIMEOUT_S", 0.5)
        wait_for_feed_state(state, "down")
        assert "no heartbeat" in get_feed_status(state).error
        send_heartbeats_until_up(gcn, state)


def test_silent_feed_is_reconnected(gcn, tmp_path, monkeypatch):
    monkeypatch.setattr(kafka, "_RECONNECT_TIMEOUT_S", 0.3)
    monkeypatch.setattr(backoff, "INITIAL_DELAY_S", 0)
    with open_feed(tmp_path, gcn.properties) as state:
        wait_until(lambda: gcn.token_request_count > 1)
        assert get_feed_status(state).state == "down"


def test_restarts_with_a_bad_secret_request_one_token(gcn, tmp_path, monkeypatch):
    monkeypatch.setattr(backoff, "INITIAL_DELAY_S", 300)
    errors = []
    for _ in range(3):
        with open_feed(tmp_path, gcn.properties, client_secret="wrong") as state:
            wait_for_feed_state(state, "down")
            errors.append(get_feed_status(state).error)
    assert "invalid_client" in errors[0]
    assert "backing off" in errors[-1]
    assert gcn.token_request_count == 1
    with open_feed(tmp_path, gcn.properties):  # the corrected secret is tried at once
        wait_until(lambda: gcn.token_request_count == 2)


def test_credentials_alone_subscribe(gcn, tmp_path, monkeypatch):
    """The mock's addresses replace only those that MUSE leaves to gcn-kafka."""
    create_consumer = gcn_kafka.Consumer
    monkeypatch.setattr(gcn_kafka, "Consumer", lambda properties: create_consumer(gcn.properties | properties))
    with open_feed(tmp_path, {}):
        assert wait_until(lambda: gcn.token_request_count) == 1


def test_missing_secret_marks_the_feed_down(gcn, tmp_path):
    with open_feed(tmp_path, gcn.properties, client_secret="") as state:
        assert "MUSE_GCN_CLIENT_SECRET" in get_feed_status(state).error


def test_invalid_property_is_rejected_before_any_token_request(gcn, tmp_path):
    with pytest.raises(MuseError, match=r"no\.such"), open_feed(tmp_path, gcn.properties | {"no.such": "1"}):
        pass
    assert gcn.token_request_count == 0


def test_cluster_without_credentials_needs_no_heartbeat_topic(gcn, tmp_path):
    with open_feed(tmp_path, {"bootstrap.servers": f"127.0.0.1:{gcn.broker_port}"}, "", "") as state:
        wait_for_feed_state(state, "up")
    assert gcn.token_request_count == 0


def test_daemon_searches_and_reports_a_rejected_secret(gcn, frames, tmp_path, monkeypatch):
    monkeypatch.setenv("MUSE_GCN_CLIENT_ID", CLIENT_ID)
    monkeypatch.setenv("MUSE_GCN_CLIENT_SECRET", "revoked-secret")
    lines = [f'"{name}" = "{value}"' for name, value in gcn.properties.items()]
    (tmp_path / "run.toml").write_text("\n".join(["[kafka]", *lines]))
    arguments = "run", frames, "--slides", 0, "--stride", 32, "--config", "run.toml"
    with start_daemon(*arguments, cwd=tmp_path) as (process, client):
        assert wait_for_replay_triggers(client)
        wait_until(lambda: get_status(client)["notice_feed"]["state"] == "down")
        assert "invalid_client" in get_status(client)["notice_feed"]["error"]
        assert "muse_notice_feed_down 1" in client.get("/metrics").text
        process.terminate()
        assert process.wait() == 0
        assert "revoked-secret" not in process.stderr.read()

"""Notices consumed from librdkafka's mock cluster."""

import pytest
from confluent_kafka import Producer

from support.alerts import make_voevent
from support.processes import start_daemon, wait_until


@pytest.fixture(scope="module")
def client(frames, tmp_path_factory):
    """A paced replay. The topic has an invalid message, and then a notice for 120 s into the frames."""
    producer = Producer({"test.mock.num.brokers": 1})
    (broker,) = producer.list_topics(timeout=10).brokers.values()
    assert broker.host == "127.0.0.1"
    for content in "not a notice", make_voevent("observation", "2030-01-01T00:02:00"):
        producer.produce("gcn.classic.voevent.SNEWS", content, partition=0)
    producer.flush(10)
    directory = tmp_path_factory.mktemp("kafka")
    (directory / "run.toml").write_text(f'[kafka]\n"bootstrap.servers" = "127.0.0.1:{broker.port}"\n')
    with start_daemon("run", frames, "--slides", 0, "--speed", 25, "--config", "run.toml", cwd=directory) as (
        _,
        client,
    ):
        wait_until(lambda: client.get("/notices").json())
        yield client


def test_invalid_message_is_skipped(client):
    assert len(client.get("/notices").json()) == 1


def test_lookback_completes_when_the_data_reaches_the_notice_time(client):
    notice_path = f"/notices/{client.get('/notices').json()[0]['id']}"
    wait_until(lambda: client.get(notice_path).json()["evidence"])
    assert client.get(notice_path).json()["lookback"]["livetime_s"] == 20

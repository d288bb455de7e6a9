"""Webhook delivery with a failing receiver, an unresponsive receiver, and a restart."""

import hmac
import json
from types import SimpleNamespace

import pytest

from support.alerts import start_webhook_receiver
from support.outputs import (
    get_values,
    select_significant,
)
from support.processes import (
    get_status,
    start_daemon,
    wait_for_replay_triggers,
    wait_until,
)

SIGNING_SECRET = "signing-secret"


@pytest.fixture(scope="module")
def webhook_run(frames, tmp_path_factory):
    """One receiver never responds. The other responds 503 until the daemon is killed, and 204 after the restart."""
    run = SimpleNamespace()
    with (
        pytest.MonkeyPatch.context() as monkeypatch,
        start_webhook_receiver(503) as receiver,
        start_webhook_receiver(None) as unresponsive_receiver,
    ):
        monkeypatch.setenv("MUSE_WEBHOOK_SECRET", SIGNING_SECRET)
        arguments = ["run", frames, "--slides", 0, "--state", tmp_path_factory.mktemp("state")]
        arguments += ["--webhook", unresponsive_receiver.url, "--webhook", receiver.url]
        with start_daemon(*arguments) as (process, client):
            run.significant = select_significant(wait_for_replay_triggers(client))
            wait_until(lambda: len(receiver.requests) > 1)
            run.status, run.metrics = get_status(client), client.get("/metrics").text
            process.kill()
            run.log = process.stderr.read()
        receiver.response_status = 204
        with start_daemon(*arguments) as (_, client):
            wait_for_replay_triggers(client)
            wait_until(lambda: get_status(client)["webhooks_waiting"] == 3)
    run.deliveries = [request for request in receiver.requests if request.response_status == 204]
    return run


def test_status_counts_undelivered_messages_of_all_receivers(webhook_run):
    assert webhook_run.status["webhooks_waiting"] == 6


def test_each_message_is_delivered_once_and_in_order_after_the_restart(webhook_run):
    delivered_ids = [json.loads(request.body)["trigger"]["id"] for request in webhook_run.deliveries]
    assert delivered_ids == get_values(webhook_run.significant, "id")


def test_signature_is_an_hmac_of_the_timestamp_and_body(webhook_run):
    assert webhook_run.deliveries
    for request in webhook_run.deliveries:
        payload = request.headers["Muse-Timestamp"].encode() + b"." + request.body
        digest = hmac.new(SIGNING_SECRET.encode(), payload, "sha256").hexdigest()
        assert request.headers["Muse-Signature"] == f"sha256={digest}"


def test_signing_secret_and_url_path_are_not_exposed(webhook_run):
    assert "secret" not in json.dumps(webhook_run.status) + webhook_run.metrics + webhook_run.log

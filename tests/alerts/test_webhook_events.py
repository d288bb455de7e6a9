"""Webhook event types. Uses `WebhookDispatcher` directly, since no short replay produces a retraction."""

import json

import pytest

from muse_online.alerts.webhooks import WebhookDispatcher
from muse_online.store.state import open_state
from support.alerts import start_webhook_receiver
from support.processes import wait_until
from support.stores import make_trigger


@pytest.mark.parametrize(
    ("is_final", "significances", "expected_events"),
    [
        pytest.param(True, [False, True, True, False], ["upgrade", "retraction"], id="revised"),
        pytest.param(True, [True, True], ["alert"], id="significant at once"),
        pytest.param(False, [False, True], ["alert"], id="provisional"),
    ],
)
def test_significance_changes_send_events(tmp_path, monkeypatch, is_final, significances, expected_events):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with start_webhook_receiver(200) as receiver, open_state(tmp_path) as state:
        dispatcher = WebhookDispatcher(state, [receiver.url], "secret")
        for revision, is_significant in enumerate(significances):
            trigger = make_trigger(significant=is_significant, final=is_final, background_s=revision)
            with state.transaction():
                dispatcher.stage_messages(state.triggers.put_trigger(trigger, is_revision=True))
        wait_until(lambda: not dispatcher.count_pending_messages())
    assert [json.loads(request.body)["event"] for request in receiver.requests] == expected_events

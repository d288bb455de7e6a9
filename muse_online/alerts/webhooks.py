"""Signed webhooks for significant triggers. Each receiver has a thread that delivers its messages in order."""

import hashlib
import hmac
import json
import logging
import queue
import threading
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from muse_online.store.outbox import OutboxMessage, OutboxStore
from muse_online.store.state import State
from muse_online.store.triggers import TriggerChange

log = logging.getLogger(__name__)

_REQUEST_TIMEOUT_S = 10
_INITIAL_BACKOFF_S = 0.5
_MAX_BACKOFF_S = 60


class WebhookDispatcher:
    """A message is stored in its trigger's transaction, sent after the commit, and deleted on a 2xx response."""

    def __init__(self, state: State, urls: Sequence[str], secret: str) -> None:
        self._outbox = state.outbox
        self._senders = [_WebhookSender(state.outbox, url, secret) for url in dict.fromkeys(urls)]
        state.add_listener(self._send_messages)

    def count_pending_messages(self) -> int:
        return sum(sender.messages.unfinished_tasks for sender in self._senders)

    def stage_messages(self, change: TriggerChange) -> None:
        if message := _make_message(change):
            for sender in self._senders:
                self._outbox.add_message(sender.receiver_id, message)

    def _send_messages(self, changes: list[TriggerChange]) -> None:
        for message in filter(None, map(_make_message, changes)):
            for sender in self._senders:
                sender.messages.put(message)


def _make_message(change: TriggerChange) -> OutboxMessage | None:
    """Return a message if the trigger became significant, or ceased to be."""
    previous = change.previous
    was_significant = previous is not None and previous.significant
    if change.trigger.significant == was_significant:
        return None
    if was_significant:
        event = "retraction"
    elif previous and previous.final:
        event = "upgrade"
    else:
        event = "alert"
    body = json.dumps({"id": change.number, "event": event, "trigger": change.trigger.model_dump(mode="json")})
    return OutboxMessage(change.number, body)


class _WebhookSender:
    """A URL can contain a secret, so only its hash is stored and only its host is logged."""

    def __init__(self, outbox: OutboxStore, url: str, secret: str) -> None:
        self._outbox = outbox
        self._url = url
        self._secret = secret.encode()
        self.receiver_id = hashlib.sha256(url.encode()).hexdigest()
        self.messages: queue.Queue[OutboxMessage] = queue.Queue()
        for message in outbox.read_messages(self.receiver_id):
            self.messages.put(message)
        threading.Thread(target=self._deliver_messages, name="webhook", daemon=True).start()

    def _deliver_messages(self) -> None:
        while True:
            message = self.messages.get()
            backoff_s = _INITIAL_BACKOFF_S
            while error := self._post_body(message.body.encode()):
                log.warning("The webhook at %s %s; retrying in %g s", urlsplit(self._url).hostname, error, backoff_s)
                time.sleep(backoff_s)
                backoff_s = min(2 * backoff_s, _MAX_BACKOFF_S)
            self._outbox.delete_message(self.receiver_id, message.change_number)
            self.messages.task_done()

    def _post_body(self, body: bytes) -> str | None:
        """Return an error message, or None on success."""
        import requests

        timestamp = str(int(time.time()))
        signature = hmac.new(self._secret, timestamp.encode() + b"." + body, "sha256").hexdigest()
        headers = {
            "Content-Type": "application/json",
            "Muse-Timestamp": timestamp,
            "Muse-Signature": f"sha256={signature}",
        }
        try:
            with requests.post(
                self._url, body, headers=headers, timeout=_REQUEST_TIMEOUT_S, allow_redirects=False, stream=True
            ) as response:
                return None if 200 <= response.status_code < 300 else f"responded with status {response.status_code}"
        except Exception as error:  # requests passes on some urllib3 errors, whose messages contain the URL
            return f"failed with {type(error).__name__}"

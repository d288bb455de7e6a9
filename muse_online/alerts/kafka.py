"""Consume neutrino notices from GCN or another Kafka cluster. No failure of the feed reaches the search."""

import hashlib
import logging
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from muse_online.alerts.backoff import MAX_DELAY_S, ConnectionBackoff
from muse_online.alerts.notices import receive_notice
from muse_online.config.secrets import GCN_CLIENT_ID_VARIABLE, GCN_CLIENT_SECRET_VARIABLE, Secrets
from muse_online.config.settings import Settings
from muse_online.core.notice import HEARTBEAT_TIMEOUT_S, FeedHealth
from muse_online.errors import MuseError, require_extra
from muse_online.store.state import State

log = logging.getLogger(__name__)

HEARTBEAT_TOPIC = "gcn.heartbeat"
_GCN_DOMAIN = "gcn.nasa.gov"
_POLL_TIMEOUT_S = 0.2
_JOIN_TIMEOUT_S = 5
_PROBE_INTERVAL_S = 10
_PROBE_TIMEOUT_S = 2
_RECONNECT_TIMEOUT_S = 2 * HEARTBEAT_TIMEOUT_S
_OFFLINE_PROPERTIES = {"bootstrap.servers": "", "metadata.broker.list": "", "sasl.oauthbearer.method": "default"}
"""With these, a consumer contacts neither a broker nor the token endpoint."""

type _ConsumerFactory = Callable[[dict[str, Any]], Any]


@contextmanager
def consume_notices(state: State, settings: Settings, secrets: Secrets) -> Iterator[None]:
    """Run a consumer thread, if there are GCN credentials or `settings` has a `kafka` table."""
    credentials = {"client_id": secrets.gcn_client_id, "client_secret": secrets.gcn_client_secret}
    if any(credentials.values()) and not all(credentials.values()):
        error = f"GCN needs both {GCN_CLIENT_ID_VARIABLE} and {GCN_CLIENT_SECRET_VARIABLE}, and only one is set"
        log.error("No neutrino notices are received: %s", error)
        state.notices.feed_health = FeedHealth(time.monotonic(), error=error)
        yield
    elif secrets.gcn_client_id or settings.kafka:
        with closing(_start_feed(state, settings, credentials if secrets.gcn_client_id else {})):
            yield
    else:
        yield


def _start_feed(state: State, settings: Settings, credentials: dict[str, str]) -> _NoticeFeed:
    """Raise `MuseError` if a property is invalid."""
    with require_extra("alerts"):
        import confluent_kafka
        import gcn_kafka

    # gcn-kafka's defaults include TLS, which another cluster may not have.
    create_consumer = gcn_kafka.Consumer if credentials else confluent_kafka.Consumer
    properties = _make_properties(state, settings) | credentials
    try:
        create_consumer(properties | _OFFLINE_PROPERTIES | {"log_level": 0}).close()
    except confluent_kafka.KafkaException as error:
        raise MuseError(f"kafka: {error.args[0].str()}") from None
    topics = list(settings.notice_topics)
    is_gcn = credentials or _GCN_DOMAIN in properties.get("bootstrap.servers", "")
    if is_gcn and HEARTBEAT_TOPIC not in topics:
        topics.append(HEARTBEAT_TOPIC)
    return _NoticeFeed(state, create_consumer, properties, topics)


def _make_properties(state: State, settings: Settings) -> dict[str, Any]:
    # A group's messages are divided among its consumers, so each daemon has its own group.
    daemon_id = uuid.uuid5(uuid.NAMESPACE_URL, f"{socket.gethostname()}{state.directory.resolve()}")
    return {
        "group.id": f"muse-{daemon_id}",
        "auto.offset.reset": "earliest",
        "topic.metadata.refresh.interval.ms": "10000",
        **{name: value.get_secret_value() for name, value in settings.kafka.items()},
        "enable.auto.offset.store": False,
    }


class _NoticeFeed:
    """A thread that replaces its consumer after a failure. Left open, librdkafka would request a token every 10 s."""

    def __init__(
        self, state: State, create_consumer: _ConsumerFactory, properties: dict[str, Any], topics: Sequence[str]
    ) -> None:
        self._state = state
        self._create_consumer = create_consumer
        self._properties = properties
        self._topics = topics
        # Without the group, whose default changes with a container's host name.
        identity = sorted((name, value) for name, value in properties.items() if name != "group.id")
        self._backoff = ConnectionBackoff(state.notices, hashlib.sha256(repr(identity).encode()).hexdigest()[:8])
        self._health = FeedHealth(time.monotonic())
        self._failure: str | None = None
        """Why the current consumer is to be closed."""
        self._latest_error: str | None = None
        self._skipped_partitions: set[int] = set()
        self._stop_event = threading.Event()
        self._update_health()
        self._thread = threading.Thread(target=self._run_consumers, name="kafka", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop_event.set()
        self._thread.join(_JOIN_TIMEOUT_S)

    def _run_consumers(self) -> None:
        while self._wait_for_backoff():
            self._failure = None
            try:
                self._run_consumer()
            except Exception as error:  # the search must continue whatever the client library raises
                self._failure = f"{type(error).__name__}: {error}"
            if self._failure:
                log.error("The neutrino notice feed is down: %s", self._failure)
                self._update_health(error=self._failure)

    def _wait_for_backoff(self) -> bool:
        """Return False if the thread is to stop."""
        delay_s = self._backoff.get_delay_s()
        if delay_s and not self._stop_event.is_set():
            log.info("Connecting to Kafka in %.0f s, to limit token requests", delay_s)
            if not self._failure:
                self._update_health(error=f"backing off for {delay_s:.0f} s after the previous run's connections")
        return not (self._stop_event.wait(delay_s) or self._stop_event.wait(self._backoff.record_attempt()))

    def _run_consumer(self) -> None:
        connect_time = time.monotonic()
        next_probe_time = connect_time
        callbacks = {"error_cb": self._handle_error, "logger": log}
        with closing(self._create_consumer(self._properties | callbacks)) as consumer:
            consumer.subscribe(list(self._topics), on_assign=lambda *_: self._skipped_partitions.clear())
            while not (self._stop_event.is_set() or self._failure):
                if (message := consumer.poll(_POLL_TIMEOUT_S)) is not None:
                    self._handle_message(consumer, message)
                if HEARTBEAT_TOPIC not in self._topics and time.monotonic() >= next_probe_time:
                    self._probe_broker(consumer)
                    next_probe_time = time.monotonic() + _PROBE_INTERVAL_S
                self._check_heartbeat(connect_time)

    def _check_heartbeat(self, connect_time: float) -> None:
        heartbeat_time = max(self._health.heartbeat_time or 0, connect_time)
        if time.monotonic() > heartbeat_time + _RECONNECT_TIMEOUT_S:
            self._failure = self._latest_error or f"no heartbeat for {_RECONNECT_TIMEOUT_S} s"
        elif heartbeat_time > connect_time + MAX_DELAY_S:
            self._backoff.reset_delay()

    def _handle_error(self, error: Any) -> None:
        """librdkafka has logged `error`, and recovers from most kinds itself."""
        if error.fatal() or error.name() in ("_AUTHENTICATION", "SASL_AUTHENTICATION_FAILED"):
            self._failure = error.str()
        elif error.name() == "_ALL_BROKERS_DOWN":
            self._update_health(error=self._latest_error or error.str())
        else:
            self._latest_error = error.str()

    def _handle_message(self, consumer: Any, message: Any) -> None:
        if error := message.error():
            log.warning("Kafka: %s", error.str())
            self._handle_error(error)
        elif message.topic() == HEARTBEAT_TOPIC:
            self._handle_heartbeat(consumer, message.partition())
        else:
            self._handle_notice(consumer, message)

    def _handle_notice(self, consumer: Any, message: Any) -> None:
        """Store the offset only once the notice is on disk, so that a restart skips none."""
        from confluent_kafka import KafkaException

        try:
            receive_notice(self._state, message.value() or b"")
        except ValueError as error:
            log.error("A message on %s is not a notice: %s", message.topic(), error)
        if not self._state.write_error:
            with suppress(KafkaException):  # the partition has been reassigned to another consumer
                consumer.store_offsets(message)

    def _handle_heartbeat(self, consumer: Any, partition: int) -> None:
        """Skip the heartbeats that the broker has retained, which do not show that the feed is alive now."""
        from confluent_kafka import OFFSET_END, TopicPartition

        if partition in self._skipped_partitions:
            self._record_heartbeat()
        else:
            consumer.seek(TopicPartition(HEARTBEAT_TOPIC, partition, OFFSET_END))
            self._skipped_partitions.add(partition)

    def _probe_broker(self, consumer: Any) -> None:
        """On a cluster with no heartbeat topic, count a response to a metadata request as a heartbeat."""
        from confluent_kafka import KafkaException

        with suppress(KafkaException):
            consumer.list_topics(self._topics[0], timeout=_PROBE_TIMEOUT_S)
            self._record_heartbeat()

    def _record_heartbeat(self) -> None:
        if self._health.get_status().state != "up":
            log.info("The neutrino notice feed is up, with topics %s", ", ".join(self._topics))
        self._latest_error = None
        self._update_health(heartbeat_time=time.monotonic(), error=None)

    def _update_health(self, **changes: Any) -> None:
        self._health = self._health._replace(**changes)
        self._state.notices.feed_health = self._health

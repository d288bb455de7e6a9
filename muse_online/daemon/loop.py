"""The daemon's main thread: it runs the sessions' strides and the periodic tasks, and publishes snapshots."""

import logging
import queue
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from muse_online.alerts.webhooks import WebhookDispatcher
from muse_online.config.factory import create_search_spec
from muse_online.config.settings import Settings
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.strain import Stride
from muse_online.daemon.counters import RunCounters
from muse_online.daemon.notice_evidence import NoticeEvidenceRecorder
from muse_online.daemon.publisher import Publisher
from muse_online.daemon.session import UNBOUNDED, EarlySession, SearchSession, Session, SessionBounds, SessionContext
from muse_online.daemon.systemd import notify_systemd
from muse_online.errors import MuseError
from muse_online.frames.live.reorder_buffer import DetectorFeed
from muse_online.inference.bundle import Bundle
from muse_online.inference.classifier import open_classifier
from muse_online.report.run_summary import format_run_summary
from muse_online.search.livetime import SEARCHED
from muse_online.search.pipeline import StrideResult
from muse_online.server.snapshot import DaemonSnapshot, LiveProgress, SearchSnapshot
from muse_online.store.state import State
from muse_online.utils.timing import StageTimer

log = logging.getLogger(__name__)

_PERIODIC_INTERVAL_S = 0.2
_PRUNE_INTERVAL_S = 600


class Daemon:
    """Driven by a scheduler, `live` or `replay`, that decides which stride each session searches next."""

    def __init__(self, settings: Settings, state: State, webhook_secret: str = "") -> None:
        self.settings = settings
        self.state = state
        self.counters = RunCounters()
        self.timer = StageTimer()
        self._webhooks = WebhookDispatcher(state, [url.get_secret_value() for url in settings.webhooks], webhook_secret)
        self._notice_evidence = NoticeEvidenceRecorder(state, settings.strain_buffer_mb)
        self._context: SessionContext | None = None
        self._leading_session: Session | None = None
        self._state_positions: dict[str, int] = {}
        self._detector_feeds: Mapping[str, DetectorFeed] = {}
        self._supervised_threads: list[threading.Thread] = []
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._is_stopping = False
        self._next_periodic_time = 0.0
        self._next_prune_time = 0.0
        self._heartbeat_time = time.monotonic()
        self._progress = LiveProgress("starting", last_stride_time=time.monotonic())
        self._search_snapshot: SearchSnapshot | None = None
        self._state_free_bytes: int | None = None
        self._publish_snapshot()

    def get_snapshot(self) -> DaemonSnapshot:
        """Return the latest snapshot. Any thread can call this."""
        return self._snapshot

    def supervise_thread(self, thread: threading.Thread) -> None:
        """Make the daemon exit if `thread` dies."""
        self._supervised_threads.append(thread)

    def load_model(self, bundle: Bundle) -> SessionContext:
        """Prepare to search with `bundle`, and return the context for its sessions."""
        spec = create_search_spec(self.settings, bundle)
        classifier = open_classifier(bundle, self.settings.device)
        publisher = Publisher(spec, self.settings, self.state, self._webhooks, self.counters, self.timer)
        self._context = SessionContext(spec, classifier, self.state, publisher, self.counters, self.timer)
        log.info("Searching with %s, on %s; results go to %s", spec, classifier.provider, self.state.directory)
        self._publish_snapshot()
        return self._context

    def create_session(self, context: SessionContext, bounds: SessionBounds) -> SearchSession:
        """Create a session. An unbounded one becomes the live session, which the status describes."""
        session = SearchSession(context, bounds)
        if bounds.stop == UNBOUNDED:
            self._leading_session = session
            self._state_positions = {}
        return session

    def process_stride(self, session: Session, stride: Stride, due_time: float, freshness_s: float) -> None:
        """Search a stride that was due at the monotonic `due_time`. The next is expected within `freshness_s`."""

        def report_progress(result: StrideResult) -> None:
            if session.bounds.stop == UNBOUNDED:
                self._record_detector_states(session, result)
                self._record_progress(session, result, due_time, freshness_s)
            self._publish_snapshot()

        result = session.process_stride(stride, report_progress)
        self._notice_evidence.add_stride(stride, result.conditioned, is_live=session is self._leading_session)
        self._publish_snapshot()

    def set_detector_feeds(self, feeds: Mapping[str, DetectorFeed]) -> None:
        if feeds != self._detector_feeds:
            self._detector_feeds = feeds
            self._publish_snapshot()

    def finish_replay(self) -> None:
        """Commit all results, and report the `finished` phase."""
        with self.state.transaction():
            self._refresh_search_snapshot()
        self._progress = self._progress._replace(phase="finished", lag_s=0.0, fresh_until=0.0)
        self._publish_snapshot()

    def sleep(self, duration_s: float, *, interruptible: bool = False) -> bool:
        """Run the periodic tasks for `duration_s`, and return False if the daemon is to stop."""
        deadline = time.monotonic() + duration_s
        while not self._is_stopping:
            now = time.monotonic()
            if now >= self._next_periodic_time:
                self._run_periodic_tasks(now)
            if now >= deadline:
                break
            with suppress(queue.Empty):
                self._wakeups.get(timeout=min(deadline, self._next_periodic_time) - now)
                if interruptible:
                    deadline = now
        return not self._is_stopping

    def interrupt_sleep(self) -> None:
        """End an interruptible sleep. Any thread or signal handler can call this."""
        if self._wakeups.empty():
            self._wakeups.put(None)

    def request_stop(self) -> None:
        self._is_stopping = True
        self.interrupt_sleep()

    def format_summary(self) -> str:
        totals = self.counters.get_totals()
        return format_run_summary(totals.livetime_s, totals.trigger_count, totals.significant_count)

    def _record_detector_states(self, session: Session, result: StrideResult) -> None:
        """Take each detector's state from the session that has searched it furthest."""
        states = dict(self._progress.detector_states)
        for name, detector in result.conditioned.detectors.items():
            is_searched = not isinstance(session, EarlySession) or name in session.detectors
            if name not in states or (is_searched and session.position >= self._state_positions.get(name, 0)):
                states[name] = detector.state
                self._state_positions[name] = session.position if is_searched else 0
        self._progress = self._progress._replace(detector_states=states)

    def _record_progress(self, session: Session, result: StrideResult, due_time: float, freshness_s: float) -> None:
        """Take the lag and the processed time from the session that is furthest ahead."""
        if self._leading_session and session.position < self._leading_session.position:
            return
        self._leading_session = session
        now = time.monotonic()
        fresh_until = self._progress.fresh_until
        if result.scores.window_count:
            fresh_until = now + freshness_s
        elif result.is_discontinuous:
            fresh_until = 0.0
        processed_gps = self._progress.processed_gps
        searched_ends = [end for _, end, label in result.livetime if label == SEARCHED]
        if searched_ends and session.position >= session.bounds.start:
            processed_gps = searched_ends[-1] / SAMPLE_RATE
        self._progress = self._progress._replace(
            phase="running",
            last_stride_time=now,
            lag_s=now - due_time,
            processed_gps=processed_gps,
            fresh_until=fresh_until,
            timeout_time=now + freshness_s + self.settings.max_wait,
        )

    def _run_periodic_tasks(self, now: float) -> None:
        for thread in self._supervised_threads:
            if not thread.is_alive():
                raise MuseError(f"the {thread.name} thread has died")
        with self.state.transaction():  # also commits the deferred transactions, and retries after a write error
            pass
        self._notice_evidence.run_periodic_tasks(is_finished=self._progress.phase == "finished")
        if now >= self._next_prune_time:
            with self.state.transaction(deferred=True):
                self.state.prune_expired(self.settings.keep_days, self.settings.evidence_mb)
            self._next_prune_time = now + _PRUNE_INTERVAL_S
        if self._progress.last_stride_time > self._heartbeat_time or not self._search_snapshot:
            self._refresh_search_snapshot()
        with suppress(OSError):  # the commit reports a failing disk
            self._state_free_bytes = shutil.disk_usage(self.state.directory).free
        notify_systemd("WATCHDOG=1")
        self._heartbeat_time = now
        self._next_periodic_time = now + _PERIODIC_INTERVAL_S
        self._publish_snapshot()

    def _refresh_search_snapshot(self) -> None:
        if self._leading_session:
            self._search_snapshot = self._leading_session.take_snapshot() or self._search_snapshot

    def _publish_snapshot(self) -> None:
        context = self._context
        self._snapshot = DaemonSnapshot(
            spec=context.spec if context else None,
            execution_provider=context.classifier.provider if context else None,
            device_fault=context.classifier.device_fault if context else None,
            alert_far_hz=self.settings.alert_far_hz,
            progress=self._progress,
            detector_feeds=self._detector_feeds,
            totals=self.counters.get_totals(),
            stage_s=self.timer.get_totals(),
            backgrounds=context.publisher.get_backgrounds() if context else {},
            search=self._search_snapshot,
            write_error=self.state.write_error,
            state_free_bytes=self._state_free_bytes,
            pending_webhook_count=self._webhooks.count_pending_messages(),
            heartbeat_time=self._heartbeat_time,
            notice_feed=self.state.notices.feed_health,
        )

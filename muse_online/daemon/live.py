"""Schedule the daemon's strides from live data: resume after a restart, and defer a long backlog."""

import itertools
import logging
import time
from collections import Counter
from collections.abc import Container

from muse_online.config.model_selection import LiveModelSelector
from muse_online.core.gps_time import SAMPLE_RATE, round_up
from muse_online.core.strain import BATCH_STRIDE_S
from muse_online.daemon.early_search import EarlySessionPool
from muse_online.daemon.feed_log import FeedLog
from muse_online.daemon.loop import Daemon
from muse_online.daemon.session import UNBOUNDED, SearchSession, Session, SessionBounds
from muse_online.frames.continuity import ContinuityChecker
from muse_online.frames.frame_index import FrameIndex
from muse_online.frames.live.arrivals import Arrival
from muse_online.frames.live.reorder_buffer import STALE_MARGIN_S, ReorderBuffer
from muse_online.frames.live.source import LiveSource
from muse_online.frames.recording import Recording
from muse_online.frames.replay import replay_strides
from muse_online.inference.bundle import Bundle
from muse_online.store.timeline import BACKLOG

log = logging.getLogger(__name__)

_FEED_REPORT_INTERVAL_S = 1.0  # while there is data to search
_POLL_INTERVAL_S = 0.025  # for file systems that send no events
_MODEL_SELECTION_DELAY_S = 3.0  # after the first frame, for the other detectors' frames to arrive
_MAX_LEAD_IN_SAMPLES = 3600 * SAMPLE_RATE  # enough for 3,000 slides of three detectors
_MAX_STRIDE_SAMPLES = BATCH_STRIDE_S * SAMPLE_RATE
_MIN_DEFERRED_SAMPLES = 1024 * SAMPLE_RATE


def run_live(daemon: Daemon, source: LiveSource, bundle: Bundle | None) -> Bundle | None:
    """Search `source` until the daemon stops.

    Without a `bundle`, choose one from the first frames, and return early with a larger one if a new detector needs it.
    """
    source.on_data = daemon.interrupt_sleep
    oldest_position = min(daemon.state.positions.read_positions().values(), default=0)
    recordings = source.poll(max(oldest_position - _MAX_LEAD_IN_SAMPLES, 0))
    if bundle is None and not recordings:
        log.info("Waiting for frames, to choose a model")
        while not recordings and daemon.sleep(_POLL_INTERVAL_S):
            recordings = source.poll()
        if not daemon.sleep(_MODEL_SELECTION_DELAY_S):
            return None
        recordings += source.poll()
    selector = LiveModelSelector(daemon.settings, daemon.state.scores.get_networks(), source.damaged_files)
    scheduler = LiveScheduler(daemon, source, bundle or selector.choose_model(recordings), recordings)
    larger_bundle = None
    is_busy = True
    while not larger_bundle and daemon.sleep(0 if is_busy else _POLL_INTERVAL_S, interruptible=True):
        is_busy = scheduler.run_step()
        larger_bundle = selector.find_larger_model(scheduler.get_ignored_detectors())
    scheduler.close()
    return larger_bundle


class LiveScheduler:
    """Runs the live session; while that waits, the early sessions; and when those are idle, one over deferred time."""

    def __init__(self, daemon: Daemon, source: LiveSource, bundle: Bundle, recordings: list[Recording]) -> None:
        """`recordings` are those that `source` has delivered so far."""
        frame_index = FrameIndex({item.detector: [item] for item in recordings}, dict(source.damaged_files))
        data_names = frame_index.resolve_detector_names(bundle.manifest.detectors)
        all_names = [(name, *aliases) for name, aliases in bundle.manifest.detectors.items()]
        aliases = dict(zip(data_names, all_names, strict=True))
        self._daemon = daemon
        self._source = source
        self._buffer = ReorderBuffer(aliases, daemon.settings.max_wait, daemon.settings.max_lag, time.monotonic())
        self._context = daemon.load_model(bundle)
        self._early_sessions = EarlySessionPool(self._context.spec, data_names, self._buffer)
        self._continuity = ContinuityChecker()
        self._feed_log = FeedLog()
        self._next_feed_report_time = 0.0
        self._deferred_positions = daemon.state.positions.read_positions()
        """The position of each deferred segment, by the sample index at which it stops."""
        self._live = self._create_session(self._deferred_positions.pop(UNBOUNDED, 0))
        self._backlog: SearchSession | None = None
        self._has_started = False
        self._frame_duration_s = 1.0
        self._buffer_recordings(recordings)  # those already searched before a restart are not late

    def run_step(self) -> bool:
        """Poll the source and search at most one stride. Return whether there was anything to search."""
        late_counts = self._buffer_recordings(self._source.poll())
        self._daemon.counters.late_frame_count += late_counts.total()
        self._feed_log.log_late_frames(late_counts)
        now = time.monotonic()
        is_busy = self._advance_live(now) or self._advance_early(now) or self._advance_backlog(now)
        if not is_busy or now >= self._next_feed_report_time:
            self._report_feeds(now)
        sessions = [self._live, self._backlog] if self._backlog else [self._live]
        lead_in_starts = [
            position - self._context.spec.lead_in_samples for position in self._deferred_positions.values()
        ]
        self._buffer.discard_before(min([session.position for session in sessions] + lead_in_starts))
        self._update_backlog_counter()
        return is_busy

    def close(self) -> None:
        self._live.close()
        with self._daemon.state.transaction():  # commits the position, for a scheduler that continues from it
            pass

    def get_ignored_detectors(self) -> frozenset[str]:
        return self._buffer.get_ignored_detectors()

    def _create_session(self, start: int, stop: int = UNBOUNDED) -> SearchSession:
        return self._daemon.create_session(self._context, SessionBounds(start, stop, is_resumable=True))

    def _update_backlog_counter(self) -> None:
        backlog_samples = sum(stop - position for stop, position in self._deferred_positions.items())
        if session := self._backlog:
            backlog_samples += session.bounds.stop - max(session.position, session.bounds.start)
        self._daemon.counters.backlog_s = backlog_samples / SAMPLE_RATE

    def _report_feeds(self, now: float) -> None:
        feeds = self._buffer.describe_feeds(now)
        self._feed_log.log_changes(feeds)
        self._daemon.set_detector_feeds(feeds)
        self._next_feed_report_time = now + _FEED_REPORT_INTERVAL_S

    def _get_searched_end(self) -> int | None:
        return max(self._live.position, self._live.bounds.start) or None

    def _buffer_recordings(self, recordings: list[Recording]) -> Counter[str]:
        """Buffer `recordings`, and return each detector's count of late ones."""
        if not recordings:
            return Counter()
        self._frame_duration_s = (recordings[-1].end - recordings[-1].start) / SAMPLE_RATE
        position = self._get_searched_end() if self._has_started or self._live.bounds.start else None
        return self._buffer.add_recordings(recordings, time.monotonic(), position)

    def _defer_long_backlog(self, backlog_start: int | None) -> None:
        if not backlog_start or self._buffer.get_latest_end() - backlog_start <= _MIN_DEFERRED_SAMPLES:
            return
        pending = self._buffer.measure_pending_data(backlog_start)
        live_start = pending.end - pending.end % _MAX_STRIDE_SAMPLES - _MAX_STRIDE_SAMPLES
        if pending.sample_count <= _MIN_DEFERRED_SAMPLES or live_start <= backlog_start:
            return
        log.info("%.0f s of data are pending; the latest data is searched first", pending.sample_count / SAMPLE_RATE)
        self._live.close()
        self._deferred_positions[live_start] = backlog_start
        state = self._daemon.state
        with state.transaction(deferred=True):
            state.positions.set_position(live_start, backlog_start)
            state.positions.set_position(UNBOUNDED, live_start)
            state.timeline.label_segment(backlog_start, live_start, BACKLOG)
        self._live = self._create_session(live_start)
        self._early_sessions.clear_sessions()
        self._update_backlog_counter()

    def _advance_live(self, now: float) -> bool:
        rewind_target = self._buffer.follow_majority(self._get_searched_end() or 0, now)
        if rewind_target is not None:
            self._rewind_live(rewind_target)
        if not self._has_started and not self._live.bounds.start and (start := self._buffer.find_next_data(0)):
            self._move_live(start)
        self._defer_long_backlog(self._get_searched_end())
        live = self._live
        if live.position < live.bounds.start:
            end = self._get_stride_end(live, live.bounds.start)
        else:
            end = self._buffer.release_complete(live.position, self._get_stride_end(live, UNBOUNDED), now)
        return self._search_until(live, end, now)

    def _rewind_live(self, position: int) -> None:
        self._live.finish_stream()
        self._live.close()
        self._clip_backlog(position)
        self._live = self._create_session(0)
        self._move_live(position)

    def _clip_backlog(self, end: int) -> None:
        """Drop the deferred time after `end`, which the live session is to search."""
        if session := self._backlog:
            session.close()
            self._deferred_positions[session.bounds.stop] = max(session.position, session.bounds.start)
            self._backlog = None
        state = self._daemon.state
        with state.transaction(deferred=True):
            for stop in [stop for stop in self._deferred_positions if stop > end]:
                position = self._deferred_positions.pop(stop)
                state.positions.set_position(stop, stop)
                if position < end:
                    self._deferred_positions[end] = position
                    state.positions.set_position(end, position)

    def _move_live(self, position: int) -> None:
        """Set where a new live session starts. That is stored at once, since early sessions may run far ahead of it."""
        if position != self._live.position:
            self._live.position = position
            self._early_sessions.clear_sessions()
            with self._daemon.state.transaction(deferred=True):
                self._daemon.state.positions.set_position(UNBOUNDED, position)

    def _advance_early(self, now: float) -> bool:
        for session in self._early_sessions.update_sessions(self._live, now):
            limit = self._get_stride_end(session, UNBOUNDED)
            end = self._buffer.release_partial(session.detectors, session.position, limit, now)
            if self._search_until(session, end, now, session.detectors):
                return True
        return False

    def _advance_backlog(self, now: float) -> bool:
        if not self._backlog and self._deferred_positions:
            stop = max(self._deferred_positions)
            self._backlog = self._create_session(self._deferred_positions.pop(stop), stop)
        session = self._backlog
        if session is None:
            return False
        start, stop, _ = session.bounds
        self._search_until(session, self._get_stride_end(session, start if session.position < start else stop), now)
        if session.position == stop:
            session.close()
            self._backlog = None
        return True

    def _get_stride_end(self, session: Session, limit: int) -> int:
        """Return the end of the session's next stride, or of a gap in every detector, up to `limit`."""
        next_data = self._buffer.find_next_data(session.position) or limit
        return min(limit, max(next_data, round_up(session.position + 1, _MAX_STRIDE_SAMPLES)))

    def _search_until(self, session: Session, end: int, now: float, detectors: Container[str] | None = None) -> bool:
        """Advance `session` to `end`, with all detectors or only `detectors`, and return whether it moved."""
        start = session.position
        if end <= start:
            return False
        self._has_started = True
        arrivals = {
            name: detector_arrivals if detectors is None or name in detectors else []
            for name, detector_arrivals in self._buffer.get_arrivals(start, end).items()
        }
        readable = {
            name: [arrival.recording for arrival in detector_arrivals if self._is_readable(arrival)]
            for name, detector_arrivals in arrivals.items()
        }
        due_time = max((arrival.arrival_time for arrival in itertools.chain(*arrivals.values())), default=now)
        frame_index = FrameIndex(readable, dict(self._source.damaged_files))
        strides = replay_strides(frame_index, BATCH_STRIDE_S, (start, end), self._continuity)
        for stride in self._daemon.timer.measure_iterator("read", strides):
            self._daemon.process_stride(session, stride, due_time, self._frame_duration_s + STALE_MARGIN_S)
        return True

    def _is_readable(self, arrival: Arrival) -> bool:
        return bool(arrival.recording.channel) and (arrival.is_loaded or self._source.is_available(arrival.recording))

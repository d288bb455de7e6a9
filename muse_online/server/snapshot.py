"""The immutable state that the daemon's main thread publishes for the HTTP thread."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from muse_online.core.notice import FeedHealth
from muse_online.frames.live.reorder_buffer import DetectorFeed
from muse_online.search.background import Backgrounds
from muse_online.search.spec import SearchSpec
from muse_online.utils.arrays import FloatArray

Phase = Literal["starting", "running", "finished"]
SPECTROGRAM_S = 32
_HANG_TIMEOUT_S = 60


class RunTotals(NamedTuple):
    """Counts since the daemon started."""

    livetime_s: float
    lost_s: Mapping[str, float]
    window_count: int
    passed_window_count: int
    pass_fraction: float | None
    trigger_count: int
    significant_count: int
    retraction_count: int
    backlog_s: float
    late_frame_count: int


@dataclass(frozen=True, slots=True, eq=False)
class SearchSnapshot:
    """A copy of the latest data, for the dashboard."""

    end: int
    magnitudes: FloatArray
    """The last `SPECTROGRAM_S` seconds, as (detector, column, row)."""
    log_psds: Mapping[str, FloatArray]


class LiveProgress(NamedTuple):
    """How far the live session has come. Times other than GPS are of `time.monotonic`."""

    phase: Phase
    last_stride_time: float
    lag_s: float = 0.0
    processed_gps: float | None = None
    detector_states: Mapping[str, str] = {}
    fresh_until: float = 0.0
    """Until this time, the search counts as receiving fresh data."""
    timeout_time: float = 0.0
    """After this time with no stride, every detector counts as missing."""


class DaemonSnapshot(NamedTuple):
    spec: SearchSpec | None
    """None until a model has been chosen."""
    execution_provider: str | None
    device_fault: str | None
    alert_far_hz: float
    progress: LiveProgress
    detector_feeds: Mapping[str, DetectorFeed]
    """Empty in a replay."""
    totals: RunTotals
    stage_s: Mapping[str, float]
    backgrounds: Backgrounds
    search: SearchSnapshot | None
    write_error: str | None
    state_free_bytes: int | None
    pending_webhook_count: int
    heartbeat_time: float
    notice_feed: FeedHealth | None

    def is_alive(self) -> bool:
        """Return False if the main thread hangs, for example on an unresponsive file server."""
        return time.monotonic() < self.heartbeat_time + _HANG_TIMEOUT_S

    def is_searching(self) -> bool:
        feeds = self.detector_feeds.values()
        is_network_down = bool(feeds) and all(feed.down_reason for feed in feeds)
        return time.monotonic() < self.progress.fresh_until and not is_network_down

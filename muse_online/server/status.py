"""The daemon's status, as `/status` and the metrics report it."""

import time
from typing import Any

from muse_online.conditioning.conditioner import WARM_UP
from muse_online.core.notice import FeedStatus
from muse_online.core.strain import Gap
from muse_online.core.subsets import format_subset
from muse_online.search.spec import SearchSpec
from muse_online.server.snapshot import DaemonSnapshot, Phase
from muse_online.utils.schema import Schema


class Status(Schema):
    """Counts start at zero with each run. The model's fields are null until frames arrive to choose a model by."""

    state: Phase
    """`starting`, `running`, or `finished` after a replay."""
    searching: bool
    """Whether fresh data is being searched, as `/readyz` reports."""
    processed_gps: float | None = None
    """The end of the latest window whose triggers can be queried."""
    detectors: dict[str, str] = {}
    """Each detector's state: `ready`, `warm_up`, a gap's reason, `stale_frames` or `future_frames`."""
    detector_lag_s: dict[str, float] = {}
    """How far each detector's latest frame is behind the latest one that is searched; 0 in a replay."""
    model: str | None = None
    """The bundle's name."""
    execution_provider: str | None = None
    """The ONNX Runtime execution provider."""
    device_fault: str | None = None
    """The CUDA error that made the search change to the CPU."""
    threshold: float | None = None
    """The logit that a window with all detectors must exceed."""
    theta_star: float | None = None
    """The same threshold, as θ*."""
    lag_s: float
    """The time from when the latest stride arrived, or was due in a replay, to when its triggers were stored."""
    data_age_s: float
    """The time since the latest stride was searched, or since the daemon started."""
    alert_far_hz: float
    """The false-alarm rate at or below which a trigger is significant."""
    livetime_s: float
    """The time covered by searched windows."""
    lost_s: dict[str, float]
    """The time not searched, by reason."""
    backlog_s: float
    """Deferred older time that is still to be searched."""
    late_frames: int
    """Frames that arrived after the search had passed their time, duplicates included."""
    stage_s: dict[str, float] = {}
    """The wall-clock time spent in each stage."""
    slides: int | None = None
    """The number of time slides."""
    background_s: dict[str, float] = {}
    """The background livetime of each subset of detectors, summed over all slides."""
    false_alarm_probability: float | None = None
    """The fraction of noise windows that is expected to pass the threshold."""
    pass_fraction: float | None
    """The fraction that has passed, over about the last hour of data."""
    windows: int
    """The number of windows searched."""
    windows_above_threshold: int
    """The number of windows that passed the threshold."""
    triggers: int
    """The number of final triggers."""
    significant_triggers: int
    """The number of triggers that are currently significant."""
    retractions: int
    """The number of triggers that ceased to be significant as the background grew."""
    storage_fault: str | None
    """The write error, while results are being held in memory."""
    state_free_bytes: int | None
    """Free space on the state directory's file system."""
    webhooks_waiting: int
    """The number of webhook messages not yet delivered."""
    notice_feed: FeedStatus | None
    """The Kafka feed's `state` (`connecting`, `up` or `down`), `heartbeat_age_s` and `error`; null without one."""

    @classmethod
    def from_snapshot(cls, snapshot: DaemonSnapshot) -> Status:
        totals = snapshot.totals
        return cls(
            state=snapshot.progress.phase,
            searching=snapshot.is_searching(),
            processed_gps=snapshot.progress.processed_gps,
            execution_provider=snapshot.execution_provider,
            device_fault=snapshot.device_fault,
            lag_s=snapshot.progress.lag_s,
            data_age_s=time.monotonic() - snapshot.progress.last_stride_time,
            alert_far_hz=snapshot.alert_far_hz,
            livetime_s=totals.livetime_s,
            lost_s=dict(totals.lost_s),
            backlog_s=totals.backlog_s,
            late_frames=totals.late_frame_count,
            stage_s=dict(snapshot.stage_s),
            pass_fraction=totals.pass_fraction,
            windows=totals.window_count,
            windows_above_threshold=totals.passed_window_count,
            triggers=totals.trigger_count,
            significant_triggers=totals.significant_count,
            retractions=totals.retraction_count,
            storage_fault=snapshot.write_error,
            state_free_bytes=snapshot.state_free_bytes,
            webhooks_waiting=snapshot.pending_webhook_count,
            notice_feed=snapshot.notice_feed.get_status() if snapshot.notice_feed else None,
            **(_get_model_fields(snapshot, snapshot.spec) if snapshot.spec else {}),
        )


def _get_model_fields(snapshot: DaemonSnapshot, spec: SearchSpec) -> dict[str, Any]:
    progress = snapshot.progress
    detector_states = dict(progress.detector_states) or dict.fromkeys(spec.manifest.detectors, WARM_UP)
    if progress.phase == "running" and time.monotonic() > progress.timeout_time:
        detector_states = dict.fromkeys(detector_states, Gap.MISSING.value)
    feeds = snapshot.detector_feeds
    if progress.phase == "running":
        detector_states |= {name: feed.down_reason for name, feed in feeds.items() if feed.down_reason}
    detector_lags_s = {name: feed.lag_s for name, feed in feeds.items() if feed.lag_s is not None}
    return {
        "detectors": detector_states,
        "detector_lag_s": detector_lags_s if feeds else dict.fromkeys(progress.detector_states, 0.0),
        "model": spec.manifest.name,
        "threshold": spec.calibration.threshold,
        "theta_star": spec.calibration.theta_star,
        "slides": spec.slide_count,
        "background_s": {
            format_subset(subset, detector_states): background.background_livetime_s
            for subset, background in snapshot.backgrounds.items()
        },
        "false_alarm_probability": spec.calibration.false_alarm_probability,
    }

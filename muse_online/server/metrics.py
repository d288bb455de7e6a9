"""Prometheus metrics, computed from the daemon's snapshot at each scrape."""

from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from muse_online.conditioning.conditioner import READY, WARM_UP
from muse_online.core.strain import Gap
from muse_online.frames.live.clocks import ClockFault
from muse_online.server.snapshot import DaemonSnapshot
from muse_online.server.status import Status


def create_registry(get_snapshot: Callable[[], DaemonSnapshot]) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_SnapshotCollector(get_snapshot))
    ProcessCollector(registry=registry)
    return registry


class _SnapshotCollector(Collector):
    def __init__(self, get_snapshot: Callable[[], DaemonSnapshot]) -> None:
        self._get_snapshot = get_snapshot

    def collect(self) -> Iterator[Metric]:
        status = Status.from_snapshot(self._get_snapshot())
        labels = {"model": status.model or "", "execution_provider": status.execution_provider or ""}
        yield InfoMetricFamily("muse_search", "Always 1, labelled with the `model` and `execution_provider`.", labels)
        yield from _make_gauges(status)
        yield from _make_counters(status)


def _make_gauges(status: Status) -> Iterator[Metric]:
    feed = status.notice_feed
    gauges: list[tuple[str, float | None, str]] = [
        (
            "muse_lag_seconds",
            status.lag_s,
            "Time from when the latest stride was due to when its triggers were stored.",
        ),
        ("muse_searching", status.searching, "1 while fresh data is being searched."),
        ("muse_data_age_seconds", status.data_age_s, "Time since the latest stride was searched."),
        ("muse_state_free_bytes", status.state_free_bytes, "Free space on the state directory's file system."),
        ("muse_processed_gps_seconds", status.processed_gps, "GPS end of the latest searched window, if any."),
        ("muse_pass_fraction", status.pass_fraction, "Fraction of the last hour's windows above the threshold."),
        (
            "muse_expected_pass_fraction",
            status.false_alarm_probability,
            "The pass fraction in the calibration's noise. Noise drift or glitches make the two differ.",
        ),
        ("muse_backlog_seconds", status.backlog_s, "Deferred older time that is still to be searched."),
        ("muse_storage_fault", bool(status.storage_fault), "1 while a write error keeps results in memory."),
        ("muse_device_fault", bool(status.device_fault), "1 once a CUDA error has moved the search to the CPU."),
        ("muse_webhooks_waiting", status.webhooks_waiting, "Webhook messages not yet delivered."),
        ("muse_notice_feed_down", bool(feed and feed.state == "down"), "1 while the Kafka feed of notices is down."),
        ("muse_notice_heartbeat_age_seconds", feed.heartbeat_age_s if feed else None, "Time since its heartbeat."),
    ]
    for name, value, description in gauges:
        yield GaugeMetricFamily(name, description, value)

    description = "Background livetime of each subset of `detectors`, summed over all slides."
    backgrounds = GaugeMetricFamily("muse_background_seconds", description, labels=["detectors"])
    for detectors, livetime_s in status.background_s.items():
        backgrounds.add_metric([detectors], livetime_s)
    yield backgrounds

    description = "How far each `detector`'s latest frame is behind the latest one that is searched; negative if ahead."
    detector_lags = GaugeMetricFamily("muse_detector_lag_seconds", description, labels=["detector"])
    for detector, lag_s in status.detector_lag_s.items():
        detector_lags.add_metric([detector], lag_s)
    yield detector_lags

    description = "1 for each `detector`'s current `state`: ready, warm_up, or why it is down."
    detector_states = GaugeMetricFamily("muse_detector_state", description, labels=["detector", "state"])
    for detector, current_state in status.detectors.items():
        for state in (READY, WARM_UP, *Gap, *ClockFault):
            detector_states.add_metric([detector, state], float(state == current_state))
    yield detector_states


def _make_counters(status: Status) -> Iterator[Metric]:
    alert_count = status.significant_triggers + status.retractions
    yield CounterMetricFamily("muse_livetime_seconds", "Time covered by searched windows.", status.livetime_s)
    yield CounterMetricFamily("muse_triggers", "Final triggers.", status.triggers)
    yield CounterMetricFamily("muse_significant_triggers", "Triggers that became significant.", alert_count)
    yield CounterMetricFamily("muse_retractions", "Triggers that ceased to be significant.", status.retractions)
    yield CounterMetricFamily("muse_late_frames", "Frames that arrived too late, or twice.", status.late_frames)
    yield _make_labelled_counter("muse_lost_seconds", "Time not searched, by `reason`.", "reason", status.lost_s)
    yield _make_labelled_counter("muse_stage_seconds", "Wall-clock time in each `stage`.", "stage", status.stage_s)
    window_counts = {"true": status.windows_above_threshold, "false": status.windows - status.windows_above_threshold}
    yield _make_labelled_counter(
        "muse_windows", "Windows searched, by whether they `passed` θ*.", "passed", window_counts
    )


def _make_labelled_counter(name: str, description: str, label: str, values: Mapping[str, float]) -> Metric:
    family = CounterMetricFamily(name, description, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family

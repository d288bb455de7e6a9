"""Trigger latency over HTTP with time slides enabled, from data arrival and from a signal's end; and start-up times."""

import bisect
import contextlib
import csv
import json
import subprocess
import threading
import time
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np

from harness import (
    MUSE_EXECUTABLE,
    measure_wall_time,
    report_metric,
    run_benchmark,
    run_muse,
    start_daemon,
    wait_for_first_score,
)
from muse_offline.simulation.detectors import NETWORKS
from muse_offline.simulation.settings import START_GPS
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.frames.discovery import discover_frames
from muse_online.frames.live.arrakis import import_gpstime_offline
from muse_online.frames.replay import replay_strides

MODEL_NAME = "et-2l-45"
DAEMON_OPTIONS = ("--model", MODEL_NAME, "--device", "cpu")
FRAME_TEST_DURATION_S = 1200
STREAM_TEST_DURATION_S = 324
# Multiples of real time, low enough that the daemon is idle between deliveries, as it is in real time.
FRAME_SPEED = 10
STREAM_SPEED = 3
BLOCKS_PER_SECOND = 16
BLOCK_DURATION_NS = 10**9 // BLOCKS_PER_SECOND
STREAM_START_DELAY_S = 5
MATCH_TOLERANCE_S = 0.1
MIN_MATCH_STATISTIC = 6  # excludes noise triggers that coincide with an injection


class Delivery(NamedTuple):
    """A frame or block that is sent to the daemon."""

    send_time: float
    """On the monotonic clock."""
    end_gps: float


class TriggerEvent(NamedTuple):
    receive_time: float
    """On the monotonic clock."""
    trigger: dict[str, Any]


def subscribe_to_triggers(client: httpx.Client) -> list[TriggerEvent]:
    """Return a list to which a background thread appends each event of `/triggers/stream`."""
    events: list[TriggerEvent] = []
    response = client.send(client.build_request("GET", "/triggers/stream"), stream=True)

    def read_events() -> None:
        with contextlib.suppress(httpx.HTTPError):
            for line in response.iter_lines():
                if line.startswith("data: "):
                    events.append(TriggerEvent(time.monotonic(), json.loads(line.removeprefix("data: "))))

    threading.Thread(target=read_events, daemon=True).start()
    return events


def find_latest_delivery(deliveries: list[Delivery], event: TriggerEvent) -> Delivery:
    """Return the last of the sorted `deliveries` that precedes `event`."""
    return deliveries[bisect.bisect_left(deliveries, event.receive_time, key=attrgetter("send_time")) - 1]


def compute_arrival_latencies(events: list[TriggerEvent], deliveries: list[Delivery]) -> list[float]:
    """Return the time from the latest delivery to each trigger's first event."""
    first_events: dict[str, TriggerEvent] = {}
    for event in events:
        first_events.setdefault(event.trigger["id"], event)
    return [event.receive_time - find_latest_delivery(deliveries, event).send_time for event in first_events.values()]


def compute_signal_latencies(
    events: list[TriggerEvent], deliveries: list[Delivery], frame_directory: Path
) -> list[float]:
    """Return the time from each injection's end to its first event, for real-time delivery. Infinite if missed."""
    latencies = []
    with (frame_directory / "injections.csv").open() as file:
        for row in csv.DictReader(file):
            end_gps = float(row["gps_end"])
            event = find_matching_event(events, float(row["gps_start"]), end_gps)
            if event is None:
                latencies.append(np.inf)
                continue
            delivery = find_latest_delivery(deliveries, event)
            latencies.append((delivery.end_gps - end_gps) + (event.receive_time - delivery.send_time))
    return latencies


def find_matching_event(events: list[TriggerEvent], start_gps: float, end_gps: float) -> TriggerEvent | None:
    """Return the first event whose trigger is loud and coincides with the injection."""
    for event in events:
        is_coincident = start_gps - MATCH_TOLERANCE_S < event.trigger["gps_time"] < end_gps + MATCH_TOLERANCE_S
        if is_coincident and event.trigger["statistic"] > MIN_MATCH_STATISTIC:
            return event
    return None


def simulate_frames(frame_directory: Path, duration_s: int, *options: object) -> None:
    injection_count = duration_s // 10 - 3
    options = "--duration", duration_s, "--injections", injection_count, *options
    run_muse("simulate", "--output", frame_directory, *options)


def measure_frame_latency(work_directory: Path, waveform: str) -> None:
    """Rename 1 s frames into a watched directory."""
    frame_directory = work_directory / waveform
    simulate_frames(frame_directory, FRAME_TEST_DURATION_S, "--file-duration", 1, "--waveform", waveform)
    detector_paths = [sorted(path.iterdir()) for path in frame_directory.iterdir() if path.is_dir()]
    watched_directory = work_directory / f"live-{waveform}"
    watched_directory.mkdir()
    state_directory = work_directory / f"state-{waveform}"
    deliveries = []
    with start_daemon("--watch", watched_directory, "--state", state_directory, *DAEMON_OPTIONS) as (_, client):
        events = subscribe_to_triggers(client)
        for end_offset_s, paths in enumerate(zip(*detector_paths, strict=True), 1):
            time.sleep(1 / FRAME_SPEED)
            deliveries.append(Delivery(time.monotonic(), START_GPS + end_offset_s))
            for path in paths:
                path.rename(watched_directory / path.name)

    latencies_ms = 1e3 * np.array(compute_arrival_latencies(events, deliveries))
    label = f"Frame arrival to trigger: median of {len(latencies_ms)}"
    report_metric(label, np.median(latencies_ms), "ms", maximum=10)
    report_metric("  99th percentile", np.percentile(latencies_ms, 99), "ms", maximum=25)
    median_s = np.median(compute_signal_latencies(events, deliveries, frame_directory))
    report_metric(f"End of a {waveform} signal to trigger, with 1 s frames: median", median_s, "s", maximum=0.5)


def write_channel_config(path: Path, channel_names: list[str]) -> None:
    """Write the channel definitions of Arrakis's mock backend."""
    common_table = f'[common]\npublisher = "MUSE"\nstride = {BLOCK_DURATION_NS}\nmax_latency = 1_000_000_000\n'
    channel_tables = [f'["{name}"]\nsample_rate = {SAMPLE_RATE}\ndata_type = "float64"\n' for name in channel_names]
    path.write_text(common_table + "".join(channel_tables))


def measure_stream_latency(work_directory: Path, waveform: str) -> None:
    """Stream 1/16 s blocks through a local Arrakis server."""
    import_gpstime_offline()
    from arrakis_server.backends.mock import MockBackend
    from arrakis_server.server import ArrakisFlightServer

    frame_directory = work_directory / f"stream-{waveform}"
    simulate_frames(frame_directory, STREAM_TEST_DURATION_S, "--waveform", waveform)
    strides = list(replay_strides(discover_frames([frame_directory]), 1 / BLOCKS_PER_SECOND))
    channel_names = [f"{detector.name}:STRAIN" for detector in NETWORKS[MODEL_NAME]]
    config_path = work_directory / "channels.toml"
    write_channel_config(config_path, channel_names)
    deliveries: list[Delivery] = []
    start_barrier = threading.Barrier(len(channel_names) + 1)

    class ScheduledBackend(MockBackend):
        def stream(self, *, channels: list[str], **_: object) -> Iterator[object]:
            (channel_name,) = channels
            detector_name = channel_name.partition(":")[0]
            start_barrier.wait()
            for delivery, stride in zip(deliveries, strides, strict=True):
                self._channel_func_map[channel_name] = lambda _, stride=stride: stride.data[detector_name].samples
                block = self._generate_block(channels, stride.start * 10**9 // SAMPLE_RATE, BLOCK_DURATION_NS)
                time.sleep(max(delivery.send_time - time.monotonic(), 0))
                yield block

    with ArrakisFlightServer(("127.0.0.1", 0), ScheduledBackend([config_path])) as server:
        source_options = ["--arrakis", f"grpc://127.0.0.1:{server.port}"]
        source_options += [f"--channel={name}" for name in channel_names]
        state_directory = work_directory / f"state-stream-{waveform}"
        with start_daemon(*source_options, "--state", state_directory, *DAEMON_OPTIONS) as (_, client):
            events = subscribe_to_triggers(client)
            start_time = time.monotonic() + STREAM_START_DELAY_S
            for index, stride in enumerate(strides):
                send_time = start_time + index / (BLOCKS_PER_SECOND * STREAM_SPEED)
                deliveries.append(Delivery(send_time, stride.end / SAMPLE_RATE))
            start_barrier.wait()
            time.sleep(deliveries[-1].send_time - time.monotonic())

    median_s = np.median(compute_arrival_latencies(events, deliveries))
    report_metric("Block arrival to trigger: median", 1e3 * median_s, "ms")
    median_s = np.median(compute_signal_latencies(events, deliveries, frame_directory))
    report_metric(f"End of a {waveform} signal to trigger, with 1/16 s blocks: median", median_s, "s", maximum=0.1)


def measure_startup(work_directory: Path) -> None:
    frame_directory = work_directory / "startup"
    run_muse("simulate", "--output", frame_directory, "--duration", 64)

    def run_help() -> None:
        subprocess.run([MUSE_EXECUTABLE, "--help"], capture_output=True)

    def run_until_first_score() -> None:
        with start_daemon(frame_directory, "--state", work_directory / f"state-{time.time()}") as (_, client):
            wait_for_first_score(client, poll_interval_s=0.01)

    help_times_s = [measure_wall_time(run_help) for _ in range(9)]
    report_metric("muse --help", np.median(help_times_s), "s", maximum=0.2)
    startup_times_s = [measure_wall_time(run_until_first_score) for _ in range(5)]
    report_metric("Daemon launch to first score", np.median(startup_times_s), "s", maximum=2)


def main(work_directory: Path) -> None:
    measure_startup(work_directory)
    for waveform in "sasi", "short":
        measure_frame_latency(work_directory, waveform)
        measure_stream_latency(work_directory, waveform)


if __name__ == "__main__":
    run_benchmark(main)

"""Soak test: days of unthrottled live frames, with random delivery failures and daemon kills. Usage: soak.py [DAYS]"""

import itertools
import math
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from harness import print_row, report_metric, run_benchmark, start_daemon, wait_until
from muse_offline.simulation.detectors import NETWORKS
from muse_offline.simulation.injections import Injection
from muse_offline.simulation.settings import START_GPS
from muse_offline.simulation.stream import simulate_strides
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from muse_online.core.gps_time import seconds_to_samples
from muse_online.core.rates import SECONDS_PER_DAY
from soak_frames import FRAME_DURATION_S, FrameProducer

DURATION_DAYS = float(sys.argv[1]) if sys.argv[1:] else 7.0
FRAME_COUNT = round(DURATION_DAYS * SECONDS_PER_DAY / FRAME_DURATION_S)
END_GPS = START_GPS + FRAME_COUNT * FRAME_DURATION_S
FAILURE_COUNT = round(1000 * DURATION_DAYS / 7)
KILL_COUNT = round(100 * DURATION_DAYS / 7)
MAX_BACKLOG_S = 384
BACKLOG_CHECK_INTERVAL_FRAMES = 8
RESOURCE_SAMPLE_INTERVAL_FRAMES = 64
INJECTION_INTERVAL_S = 601
INJECTION_SNR = 100
MIN_TRIGGER_SNR = 25  # above that of noise triggers
MODEL_NAME = "et-2l-45"
NETWORK = NETWORKS[MODEL_NAME]
DAEMON_OPTIONS = ("--watch", "--model", MODEL_NAME, "--max-wait", 0.3, "--slides", 4)

type JsonObject = dict[str, Any]
type DetectorSnrs = dict[float, Mapping[str, float]]
"""By the GPS time of each injection."""


def draw_injections(gps_times: Iterable[float], rng: np.random.Generator, snrs: DetectorSnrs) -> Iterator[Injection]:
    """Yield an injection at each time, and add its SNRs to `snrs`."""
    for gps_time in gps_times:
        waveform = draw_waveform(Family.SASI, rng)
        injection = Injection.draw(waveform, NETWORK, seconds_to_samples(gps_time), rng, snr=INJECTION_SNR)
        snrs[gps_time] = injection.snrs
        yield injection


def is_loud_match(trigger: JsonObject, gps_time: float, snrs: Mapping[str, float]) -> bool:
    """With one detector, which may have little of the network SNR, half of that detector's SNR counts as loud."""
    if not -0.5 < trigger["gps_time"] - gps_time < 2:
        return False
    return trigger["snr"] > min(MIN_TRIGGER_SNR, math.hypot(*(snrs[name] for name in trigger["detectors"])) / 2)


def wait_for_gps_time(client: httpx.Client, gps_time: float) -> None:
    """Wait until the daemon has labelled time after `gps_time` as searched or lost."""

    def is_labelled() -> bool:
        timeline = client.get("/segments", params={"start": gps_time}).json()
        return bool(timeline["segments"] or timeline["lost"])

    wait_until(is_labelled, poll_interval_s=0.02)


def fetch_all_triggers(client: httpx.Client) -> list[JsonObject]:
    triggers = []
    cursor = ""
    while cursor is not None:
        page = client.get("/triggers", params={"limit": 1000, "cursor": cursor}).json()
        triggers += page["triggers"]
        cursor = page["next_cursor"]
    return triggers


def report_detections(
    producer: FrameProducer, injection_snrs: DetectorSnrs, triggers: list[JsonObject], timeline: JsonObject
) -> None:
    """Check the injections in searched time, and those that a detector has had valid frames for, with a lead-in."""
    segment_starts, segment_ends = np.array([(segment["start"], segment["end"]) for segment in timeline["segments"]]).T
    searched_count = 0
    failures: dict[str, list[float]] = {"unsearched": [], "miscounted": [], "incomplete": []}
    for gps_time, snrs in injection_snrs.items():
        frame_index = int(gps_time - START_GPS) // FRAME_DURATION_S
        frames = slice(frame_index - 1, frame_index + 2)
        valid_detectors = {name for name, is_valid in producer.is_frame_valid.items() if is_valid[frames].all()}
        if not ((segment_starts < gps_time - 1) & (segment_ends > gps_time + 2.5)).any():
            failures["unsearched"] += [gps_time] * bool(valid_detectors)
            continue
        searched_count += 1
        matches = [trigger for trigger in triggers if is_loud_match(trigger, gps_time, snrs)]
        if len(matches) != 1:
            failures["miscounted"].append(gps_time)
        elif not valid_detectors <= set(matches[0]["detectors"]):
            failures["incomplete"].append(gps_time)
    labels = {
        "miscounted": f"Injections without exactly one loud trigger, of {searched_count} in searched time",
        "unsearched": "Injections in a detector's valid frames that were not searched",
        "incomplete": "Injections whose trigger lacks a detector with valid frames",
    }
    for name, label in labels.items():
        report_metric(label, len(failures[name]), maximum=0)
        if failures[name]:
            print_row("  at GPS", " ".join(f"{gps_time:.0f}" for gps_time in failures[name]))
    report_metric("Triggers that are not final", sum(not trigger["final"] for trigger in triggers[:-1]), maximum=0)
    mistimed_count = sum(not START_GPS <= trigger["gps_time"] <= END_GPS for trigger in triggers)
    report_metric("Triggers at a wrong clock's time", mistimed_count, maximum=0)


def report_livetime(timeline: JsonObject) -> None:
    unlabelled_s = END_GPS - START_GPS - timeline["livetime_s"] - sum(timeline["lost_s"].values())
    report_metric(f"Time neither searched nor lost; lost: {timeline['lost_s']}", abs(unlabelled_s), "s", maximum=1)


def report_resources(memory_samples_mb: list[float], descriptor_counts: list[int], last_kill_index: int) -> None:
    report_metric("Peak memory", max(memory_samples_mb), "MB", maximum=400)
    quarters = np.array_split(memory_samples_mb[last_kill_index // RESOURCE_SAMPLE_INTERVAL_FRAMES + 1 :], 4)
    growth_mb = quarters[3].mean() - quarters[1].mean()
    report_metric("Memory growth of the last process, from its second quarter to its last", growth_mb, "MB", maximum=10)
    report_metric("Maximum open file descriptors", max(descriptor_counts), maximum=50)


def main(work_directory: Path) -> None:
    rng = np.random.default_rng(6)
    frame_directory = work_directory / "frames"
    producer = FrameProducer(frame_directory, [detector.name for detector in NETWORK], FRAME_COUNT, FAILURE_COUNT, rng)
    noise_rng, injection_rng = rng.spawn(2)
    injection_seconds = np.arange(START_GPS + 100, END_GPS - 100, INJECTION_INTERVAL_S)
    injection_gps_times = injection_seconds + rng.uniform(size=len(injection_seconds))
    injection_snrs: DetectorSnrs = {}
    injections = draw_injections(injection_gps_times, injection_rng, injection_snrs)
    strides = simulate_strides(NETWORK, noise_rng, END_GPS - START_GPS, injections, stride_s=FRAME_DURATION_S)
    # There are no kills in the last quarter, so that one process runs long enough to show a memory leak.
    kill_indices = sorted(rng.choice(np.arange(1, FRAME_COUNT * 3 // 4), KILL_COUNT, replace=False).tolist())
    memory_samples_mb = []
    descriptor_counts = []
    for start_index, stop_index in itertools.pairwise([0, *kill_indices, FRAME_COUNT]):
        with start_daemon(frame_directory, "--state", work_directory / "state", *DAEMON_OPTIONS) as (process, client):
            for frame_index in range(start_index, stop_index):
                producer.write_frames(frame_index, next(strides).data)
                offset_s = frame_index * FRAME_DURATION_S
                if offset_s > MAX_BACKLOG_S and frame_index % BACKLOG_CHECK_INTERVAL_FRAMES == 0:
                    wait_for_gps_time(client, START_GPS + offset_s - MAX_BACKLOG_S)
                if frame_index % RESOURCE_SAMPLE_INTERVAL_FRAMES == 0:
                    memory_samples_mb.append(process.memory_info().rss / 1e6)
                    descriptor_counts.append(process.num_fds())
            if stop_index < FRAME_COUNT:
                time.sleep(rng.uniform(0, 0.2))  # randomises the daemon's state at the kill
                continue
            wait_for_gps_time(client, END_GPS - 1)
            timeline = client.get("/segments").json()
            triggers = fetch_all_triggers(client)

    report_detections(producer, injection_snrs, triggers, timeline)
    report_livetime(timeline)
    report_resources(memory_samples_mb, descriptor_counts, kill_indices[-1])


if __name__ == "__main__":
    run_benchmark(main)

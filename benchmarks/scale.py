"""Every command and route on a small and a large input. Run time must grow at most linearly with the input size."""

import json
import shutil
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from harness import (
    REPOSITORY_ROOT,
    ResourceUsage,
    measure_mean_time,
    print_row,
    report_metric,
    run_benchmark,
    run_muse,
    start_daemon,
    wait_for_end_of_data,
    wait_for_first_score,
)
from muse_offline.simulation.settings import START_GPS
from muse_online.config.factory import create_search_spec
from muse_online.config.settings import Settings
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.core.trigger import Trigger
from muse_online.inference.shipped import load_model
from muse_online.search.livetime import SEARCHED
from muse_online.search.scores import Scores
from muse_online.store.state import open_state

type Sizes = tuple[int, int]
"""A small and a large input size."""

FRAME_COUNTS = (1000, 100_000)
HIGH_RATE_DURATIONS_S = (512, 8192)
HISTORY_DURATIONS_S = (SECONDS_PER_DAY, 30 * SECONDS_PER_DAY)
CALIBRATION_DURATIONS_S = (4000, 40_000)
INJECTION_COUNTS = (50, 500)
SIGNAL_COUNTS = (2000, 20_000)

TRIGGER_INTERVAL_S = 70
GAP_INTERVAL_S = 600
SCORED_DURATION_S = 590  # between two gaps
WINDOW_DURATION_S = 4
WINDOWS_PER_SECOND = 4
BOTH_DETECTORS = 0b11
UNTIMED_ROUTES = ("/triggers/stream", "/readyz")


def measure_scaling(label_template: str, sizes: Sizes, run_job: Callable[[int], ResourceUsage]) -> None:
    """Call `run_job` with both `sizes`, and report how its wall time grows."""
    usages = [run_job(size) for size in sizes]
    for size, usage in zip(sizes, usages, strict=True):
        print_row(label_template.format(f"{size:,}"), f"{usage.wall_s:>10.3g} s {usage.memory_mb:>8.0f} MB")
    time_ratio = usages[1].wall_s / usages[0].wall_s
    size_ratio = sizes[1] / sizes[0]
    report_metric("  time ratio divided by size ratio", time_ratio / size_ratio, "x", maximum=1.2)


def measure_time_to_first_score(*arguments: object) -> ResourceUsage:
    """Return the daemon's wall time and RSS at its first score. CPU time is not measured."""
    start_time = time.perf_counter()
    with start_daemon(*arguments) as (process, client):
        wait_for_first_score(client, poll_interval_s=0.02)
        return ResourceUsage(time.perf_counter() - start_time, 0, process.memory_info().rss / 1e6)


def measure_frame_commands(
    work_directory: Path, label_template: str, sizes: Sizes, build_simulate_options: Callable[[int], list[object]]
) -> None:
    directory = work_directory / "frame-commands"
    directory.mkdir()

    def simulate_frames(size: int) -> ResourceUsage:
        return run_muse("simulate", "--output", directory / str(size), *build_simulate_options(size))

    def scan_frames(size: int) -> ResourceUsage:
        return run_muse("scan", directory / str(size), "--output", directory / f"scan-{size}")

    def replay_frames(size: int) -> ResourceUsage:
        return measure_time_to_first_score(directory / str(size), "--state", directory / f"replay-{size}")

    def watch_frames(size: int) -> ResourceUsage:
        return measure_time_to_first_score(directory / str(size), "--watch", "--state", directory / f"watch-{size}")

    measure_scaling(f"simulate {label_template}", sizes, simulate_frames)
    measure_scaling(f"scan {label_template}", sizes, scan_frames)
    measure_scaling(f"run {label_template}, to the first score", sizes, replay_frames)
    measure_scaling(f"run --watch {label_template}, to the first score", sizes, watch_frames)
    shutil.rmtree(directory)


def populate_state(state_directory: Path, duration_s: int, template_trigger: Trigger) -> None:
    """Store `duration_s` of scores, triggers and gaps, ending at the start of the simulated frames."""
    spec = create_search_spec(Settings(), load_model("et-2l-45"))
    rng = np.random.default_rng(0)
    window_count = WINDOWS_PER_SECOND * SCORED_DURATION_S
    window_offsets = np.arange(window_count) * (SAMPLE_RATE // WINDOWS_PER_SECOND)
    with open_state(state_directory) as state:
        for start_gps in range(START_GPS - duration_s, START_GPS, GAP_INTERVAL_S):
            start = start_gps * SAMPLE_RATE
            end = start + (SCORED_DURATION_S + WINDOW_DURATION_S) * SAMPLE_RATE
            statistics = rng.normal(-1, 1, window_count).astype("f4")
            scores = Scores(start + window_offsets, statistics, np.full(window_count, BOTH_DETECTORS))
            with state.transaction():
                state.scores.add_scores(spec, template_trigger.detectors, scores)
                state.timeline.label_segment(start, end, SEARCHED)
                for gps_time in range(start_gps, start_gps + SCORED_DURATION_S, TRIGGER_INTERVAL_S):
                    far_hz = rng.uniform() / TRIGGER_INTERVAL_S
                    fields = {"id": f"{gps_time}-old", "gps_time": gps_time, "far_hz": far_hz, "significant": False}
                    state.triggers.put_trigger(template_trigger.model_copy(update=fields))


def request_url(client: httpx.Client, url: str) -> None:
    client.get(url, params={"time": START_GPS - SECONDS_PER_DAY / 2}).raise_for_status()


def measure_routes(client: httpx.Client, trigger_id: str) -> dict[str, float]:
    """Return the mean response time of each GET route, in ms."""
    notice = client.post("/lookback", content=json.dumps({"trigger_time": START_GPS + 100})).json()["notice"]
    time.sleep(0.5)  # for the notice's evidence to be stored
    response_times_ms = {}
    for route, methods in client.get("/openapi.json").json()["paths"].items():
        if "get" in methods and route not in UNTIMED_ROUTES:
            url = route.format(trigger_id=trigger_id, notice_id=notice["id"])
            response_times_ms[route] = 1e3 * measure_mean_time(partial(request_url, client, url), 10)
    return response_times_ms


def find_loudest_trigger(frame_directory: Path, scan_directory: Path) -> Trigger:
    run_muse("scan", frame_directory, "--output", scan_directory)
    lines = (scan_directory / "triggers.jsonl").read_text().splitlines()
    return max(map(Trigger.model_validate_json, lines), key=lambda trigger: trigger.snr)


def measure_stored_history(work_directory: Path) -> None:
    """Time the routes, start-up and export with a day and a month of stored results."""
    frame_directory = work_directory / "frames"
    run_muse("simulate", "--output", frame_directory, "--duration", 200, "--injections", 1)
    trigger = find_loudest_trigger(frame_directory, work_directory / "scan")
    state_directories = {duration_s: work_directory / f"state-{duration_s}" for duration_s in HISTORY_DURATIONS_S}
    response_times_ms = defaultdict(list)
    for duration_s, state_directory in state_directories.items():
        populate_state(state_directory, duration_s, trigger)
        with start_daemon(frame_directory, "--state", state_directory) as (_, client):
            wait_for_end_of_data(client, poll_interval_s=0.1)
            for route, response_time_ms in measure_routes(client, trigger.id).items():
                response_times_ms[route].append(response_time_ms)

    print_row("GET response time in ms, by duration of stored scores", f"{'1 day':>10}{'30 days':>10}")
    for route, (day_ms, month_ms) in response_times_ms.items():
        print_row(f"  {route}", f"{day_ms:>10.1f}{month_ms:>10.1f}")
    report_metric("Slowest route", max(month_ms for _, month_ms in response_times_ms.values()), "ms", maximum=50)

    def restart_daemon(duration_s: int) -> ResourceUsage:
        return measure_time_to_first_score(frame_directory, "--state", state_directories[duration_s])

    def export_triggers(duration_s: int) -> ResourceUsage:
        return run_muse("triggers", state_directories[duration_s], "--output", work_directory / f"{duration_s}.csv")

    measure_scaling("run with {} s of stored scores, to the first score", HISTORY_DURATIONS_S, restart_daemon)
    measure_scaling("triggers from {} s, as CSV", HISTORY_DURATIONS_S, export_triggers)


def measure_offline_commands(work_directory: Path) -> None:
    def calibrate_model(duration_s: int) -> ResourceUsage:
        output_directory = work_directory / f"calibration-{duration_s}"
        return run_muse("calibrate", "et-triangle", "--output", output_directory, "--duration", duration_s)

    def evaluate_model(injection_count: int) -> ResourceUsage:
        output_directory = work_directory / f"evaluation-{injection_count}"
        options = ["--waveform", "sasi", "--injections", injection_count]
        return run_muse("evaluate", "et-triangle", "--output", output_directory, *options)

    def generate_dataset(signal_count: int) -> ResourceUsage:
        config_text = (REPOSITORY_ROOT / "configs/train-quick.toml").read_text()
        config_text = config_text.replace("count = 10_000", f"count = {signal_count}")
        config_text = config_text.replace("duration = 2400", f"duration = {signal_count // 4}")
        config_path = work_directory / f"{signal_count}.toml"
        config_path.write_text(config_text)
        return run_muse("dataset", config_path, "--output", config_path.with_suffix(".h5"))

    measure_scaling("calibrate et-triangle on {} s", CALIBRATION_DURATIONS_S, calibrate_model)
    measure_scaling("evaluate et-triangle, {} injections", INJECTION_COUNTS, evaluate_model)
    measure_scaling("dataset of {} signals", SIGNAL_COUNTS, generate_dataset)
    report_metric("models", run_muse("models").wall_s, "s")


def main(work_directory: Path) -> None:
    measure_frame_commands(
        work_directory,
        "{} one-second frames",
        FRAME_COUNTS,
        lambda frame_count: ["--duration", frame_count // 2, "--file-duration", 1],
    )
    high_rate_options = ["--network", "et-triangle", "--sample-rate", 16384, "--file-duration", 4096]
    measure_frame_commands(
        work_directory,
        "{} s, 3 detectors, 16384 Hz",
        HIGH_RATE_DURATIONS_S,
        lambda duration_s: ["--duration", duration_s, *high_rate_options],
    )
    measure_stored_history(work_directory)
    measure_offline_commands(work_directory)


if __name__ == "__main__":
    run_benchmark(main)

"""Throughput of MUSE and of its baselines, on the same data and one core: the best of three interleaved rounds."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import json
import shutil
import time
from pathlib import Path

import gwframe
import numpy as np

from baselines import measure_batch_script, measure_ml4gw_whitening, measure_paper_whitening
from harness import ResourceUsage, measure_replay, report_metric, run_benchmark, run_muse
from lower_bounds import measure_lower_bounds
from muse_online.utils.arrays import FloatArray

ROUND_COUNT = 3
LONG_DURATION_S = 32_768
SHORT_DURATION_S = 4096
STAGES = ("read", "whiten", "stft", "network", "triggers", "store")
STAGE_TABLE_COLUMNS = ("daemon", "scan", "lower bound")

type Timings = dict[str, float]
"""Seconds per second of data, by measurement name."""


def simulate_frames(frame_directory: Path, duration_s: int, sample_rate: int) -> Path:
    options = ["--duration", duration_s, "--sample-rate", sample_rate, "--injections", duration_s // 1000]
    run_muse("simulate", "--output", frame_directory, "--file-duration", 4096, *options)
    return frame_directory


def read_frames(path: Path, frame_count: int | None = None) -> list[FloatArray]:
    """Return the strain of a GWF file's first `frame_count` frames, or of all."""
    with gwframe.FrameReader(path) as reader:
        return [reader.read(reader.channels[0], index).array for index in range(frame_count or reader.num_frames)]


def measure_read_time(frame_directory: Path) -> float:
    """Return the CPU time to read all frames, with no processing."""
    start_time = time.process_time()
    for path in frame_directory.glob("*/*.gwf"):
        read_frames(path)
    return time.process_time() - start_time


def measure_scan(frame_directory: Path, core_count: int = 1) -> tuple[ResourceUsage, dict[str, float]]:
    """Return a scan's resource usage and its time per stage."""
    scan_directory = frame_directory.with_name("scan")
    options = ["--output", scan_directory, "--slides", 0, "--device", "cpu"]
    usage = run_muse("scan", frame_directory, *options, core_count=core_count)
    stage_s = json.loads((scan_directory / "summary.json").read_text())["stage_s"]
    shutil.rmtree(scan_directory)
    return usage, stage_s


def measure_round(long_frames: Path, short_frames: Path, high_rate_frames: Path, strain: FloatArray) -> Timings:
    daemon_cpu_s, daemon_stage_s = measure_replay(short_frames, slide_count=0)
    scan_usage, scan_stage_s = measure_scan(long_frames)
    timings = {
        "daemon": daemon_cpu_s / SHORT_DURATION_S,
        "scan": scan_usage.cpu_s / LONG_DURATION_S,
        "one-core wall time": scan_usage.wall_s / LONG_DURATION_S,
        "high-rate read": measure_read_time(high_rate_frames) / SHORT_DURATION_S,
        "high-rate scan": measure_scan(high_rate_frames)[0].cpu_s / SHORT_DURATION_S,
        "short scan": measure_scan(short_frames)[0].cpu_s / SHORT_DURATION_S,
        "two-core wall time": measure_scan(long_frames, core_count=2)[0].wall_s / LONG_DURATION_S,
        "paper whitening": measure_paper_whitening(strain),
        "ml4gw whitening": measure_ml4gw_whitening(strain),
        "batch script": measure_batch_script(strain),
    }
    timings |= {f"daemon/{stage}": total_s / SHORT_DURATION_S for stage, total_s in daemon_stage_s.items()}
    timings |= {f"scan/{stage}": total_s / LONG_DURATION_S for stage, total_s in scan_stage_s.items()}
    timings |= {f"lower bound/{stage}": bound_s for stage, bound_s in measure_lower_bounds().items()}
    return timings


def report_throughput(timings: Timings) -> None:
    print("CPU time per second of two-detector data")
    for name in "paper whitening", "ml4gw whitening", "batch script", "daemon", "scan":
        report_metric(f"  {name}", 1e3 * timings[name], "ms")
    report_metric(f"  scan of {SHORT_DURATION_S} s", 1e3 * timings["short scan"], "ms")

    def report_speedup(name: str, baseline_name: str, minimum: float) -> None:
        speedup = timings[baseline_name] / timings[name]
        report_metric(f"Speed-up of {name} over {baseline_name}", speedup, "x", minimum=minimum)

    report_speedup("daemon", "paper whitening", minimum=35)
    report_speedup("daemon", "ml4gw whitening", minimum=20)
    report_speedup("scan", "paper whitening", minimum=70)
    report_speedup("scan", "batch script", minimum=4)
    report_metric("Scan speed on one core", 1 / timings["one-core wall time"], "x real time")
    parallel_speedup = timings["one-core wall time"] / timings["two-core wall time"]
    report_metric("Speed-up of scan on two cores over one", parallel_speedup, "x", minimum=1.8)
    high_rate_s = timings["high-rate scan"] - timings["high-rate read"]
    report_metric("Scan CPU time per second at 16384 Hz, excluding file reads", 1e3 * high_rate_s, "ms", maximum=1.5)


def print_stage_table(timings: Timings) -> None:
    print(f"{'Time per stage in ms':<22}" + "".join(f"{column:>13}" for column in STAGE_TABLE_COLUMNS))
    for stage in STAGES:
        times_s = [timings.get(f"{column}/{stage}") for column in STAGE_TABLE_COLUMNS]
        cells = [f"{1e3 * time_s:.3f}" if time_s else "" for time_s in times_s]
        print(f"  {stage:<20}" + "".join(f"{cell:>13}" for cell in cells))


def main(work_directory: Path) -> None:
    long_frames = simulate_frames(work_directory / "long", LONG_DURATION_S, sample_rate=4096)
    short_frames = simulate_frames(work_directory / "short", SHORT_DURATION_S, sample_rate=4096)
    high_rate_frames = simulate_frames(work_directory / "high-rate", SHORT_DURATION_S, sample_rate=16384)
    strain = np.array([np.concatenate(read_frames(path, 8)) for path in sorted(short_frames.glob("*/*.gwf"))])

    best_timings: Timings = {}
    for _ in range(ROUND_COUNT):
        for name, time_s in measure_round(long_frames, short_frames, high_rate_frames, strain).items():
            best_timings[name] = min(time_s, best_timings.get(name, time_s))
    report_throughput(best_timings)
    print_stage_table(best_timings)


if __name__ == "__main__":
    run_benchmark(main)

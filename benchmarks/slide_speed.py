"""The cost of time slides: the daemon's CPU time with and without them, and a year of background on two cores."""

import json
from pathlib import Path

from harness import measure_replay, report_metric, run_benchmark, run_muse
from muse_online.core.rates import SECONDS_PER_DAY

REPLAY_DURATION_S = 8192
SCAN_DURATION_S = 32_768


def measure_daemon_overhead(work_directory: Path) -> None:
    frame_directory = work_directory / "replay-frames"
    run_muse("simulate", "--output", frame_directory, "--duration", REPLAY_DURATION_S, "--glitches", 1)
    zero_lag_cpu_s, _ = measure_replay(frame_directory, slide_count=0)
    slides_cpu_s, _ = measure_replay(frame_directory, slide_count=100)
    report_metric("Daemon CPU time per second of data, without slides", 1e3 * zero_lag_cpu_s / REPLAY_DURATION_S, "ms")
    report_metric("Daemon CPU time with 100 slides, relative to none", slides_cpu_s / zero_lag_cpu_s, "x", maximum=2)


def measure_background_scan(work_directory: Path) -> None:
    frame_directory = work_directory / "scan-frames"
    scan_directory = work_directory / "scan"
    run_muse("simulate", "--output", frame_directory, "--duration", SCAN_DURATION_S, "--glitches", 1, "--seed", 1)
    usage = run_muse("scan", frame_directory, "--output", scan_directory, "--slides", 1000, "--workers", 2)
    background_s = max(json.loads((scan_directory / "summary.json").read_text())["background_s"].values())
    label = f"Background livetime from 1,000 slides of {SCAN_DURATION_S / 3600:.1f} hours"
    report_metric(label, background_s / SECONDS_PER_DAY, "days", minimum=365.25)
    report_metric("  wall time on two cores", usage.wall_s / 60, "minutes", maximum=30)


def main(work_directory: Path) -> None:
    measure_daemon_overhead(work_directory)
    measure_background_scan(work_directory)


if __name__ == "__main__":
    run_benchmark(main)

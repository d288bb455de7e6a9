"""Validation of the shipped calibration on 40,000 s of independent simulated noise."""

import json
from pathlib import Path

from scipy.stats import poisson

from harness import report_metric, run_benchmark, run_muse

DURATION_S = 40_000
TESTED_PERIODS_S = (120, 600, 3600)  # longer than 70 s, the mean interval between noise triggers at θ*
CONFIDENCE_LEVEL = 0.99


def main(work_directory: Path) -> None:
    frame_directory = work_directory / "frames"
    scan_directory = work_directory / "scan"
    run_muse("simulate", "--output", frame_directory, "--duration", DURATION_S, "--seed", 2027)
    run_muse("scan", frame_directory, "--output", scan_directory, "--slides", 0)

    summary = json.loads((scan_directory / "summary.json").read_text())
    passed_fraction = summary["windows_above_threshold"] / summary["windows"]
    report_metric("Windows above the threshold", 100 * passed_fraction, "%", minimum=4.5, maximum=5.5)

    fars_hz = [json.loads(line)["far_hz"] for line in (scan_directory / "triggers.jsonl").read_text().splitlines()]
    for period_s in TESTED_PERIODS_S:
        expected_count = summary["livetime_s"] / period_s
        min_count, max_count = poisson.interval(CONFIDENCE_LEVEL, expected_count)
        trigger_count = sum(far_hz <= 1 / period_s for far_hz in fars_hz)
        label = f"Triggers with FAR <= 1/{period_s} Hz ({expected_count:.0f} expected)"
        report_metric(label, trigger_count, minimum=min_count, maximum=max_count)


if __name__ == "__main__":
    run_benchmark(main)

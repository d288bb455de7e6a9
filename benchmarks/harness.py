"""Run `muse` in a subprocess, measure it, and report metrics against their targets."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

REPOSITORY_ROOT = Path(__file__).parents[1]
MUSE_EXECUTABLE = Path(sys.executable).with_name("muse")

_LOG_TAIL_LENGTH = 4000
# A direct child of the benchmark would inherit its peak memory, so commands are started by this small process.
_LAUNCHER_SCRIPT = """
import os, resource, subprocess, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(sys.argv[1]):])
start_time = time.perf_counter()
exit_status = subprocess.call(sys.argv[2:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(exit_status)
"""

_missed_targets: list[str] = []


class ResourceUsage(NamedTuple):
    wall_s: float
    cpu_s: float
    memory_mb: float


def run_muse(*arguments: object, core_count: int = 2) -> ResourceUsage:
    """Run a command, and return its wall and CPU time, start-up included, and the peak RSS of its largest process."""
    command = [sys.executable, "-c", _LAUNCHER_SCRIPT, core_count, MUSE_EXECUTABLE, *arguments]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return ResourceUsage(*map(float, result.stdout.split()))


@contextmanager
def start_daemon(*arguments: object) -> Iterator[tuple[psutil.Process, httpx.Client]]:
    """Start `muse run` with `arguments`, and yield its process and an HTTP client. Send SIGKILL on exit."""
    command = [MUSE_EXECUTABLE, "run", *map(str, arguments), "--port", "0"]
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as daemon:
        try:
            base_url = re.search(r"http://\S+", daemon.stdout.readline().decode())[0]
            with httpx.Client(base_url=base_url, trust_env=False, timeout=60) as client:
                yield psutil.Process(daemon.pid), client
        except Exception:
            log.seek(0)
            print(log.read()[-_LOG_TAIL_LENGTH:], file=sys.stderr)
            raise
        finally:
            daemon.kill()


def wait_until(condition: Callable[[], object], poll_interval_s: float) -> None:
    while not condition():
        time.sleep(poll_interval_s)


def wait_for_first_score(client: httpx.Client, poll_interval_s: float) -> None:
    wait_until(lambda: client.get("/status").json()["processed_gps"], poll_interval_s)


def wait_for_end_of_data(client: httpx.Client, poll_interval_s: float) -> None:
    wait_until(lambda: client.get("/status").json()["state"] == "finished", poll_interval_s)


def measure_replay(frame_directory: Path, slide_count: int) -> tuple[float, dict[str, float]]:
    """Replay in 1 s strides, and return the daemon's CPU time, without its start-up, and its time per stage."""
    options = ["--slides", slide_count, "--device", "cpu"]
    with (
        tempfile.TemporaryDirectory() as state_directory,
        start_daemon(frame_directory, "--state", state_directory, *options) as (process, client),
    ):
        start_cpu_s = _get_cpu_time(process)
        wait_for_end_of_data(client, poll_interval_s=0.25)
        cpu_s = _get_cpu_time(process) - start_cpu_s
        return cpu_s, client.get("/status").json()["stage_s"]


def _get_cpu_time(process: psutil.Process) -> float:
    cpu_times = process.cpu_times()
    return cpu_times.user + cpu_times.system


def measure_wall_time(function: Callable[[], object]) -> float:
    """Return the duration of one call in seconds."""
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_mean_time(function: Callable[[], object], repeat_count: int) -> float:
    """Return the mean wall time in seconds of `repeat_count` calls, after one warm-up call."""
    function()
    start_time = time.perf_counter()
    for _ in range(repeat_count):
        function()
    return (time.perf_counter() - start_time) / repeat_count


def print_row(label: str, text: str) -> None:
    print(f"{label:<78}{text}", flush=True)


def report_metric(
    label: str, value: float, unit: str = "", *, minimum: float | None = None, maximum: float | None = None
) -> None:
    """Print `value` with its target range, and record a missed target if it is outside the range."""
    bounds = {">=": minimum, "<=": maximum}
    target = "".join(f"  {operator} {bound:g}" for operator, bound in bounds.items() if bound is not None)
    if (minimum is not None and not value >= minimum) or (maximum is not None and not value <= maximum):  # NaN misses
        _missed_targets.append(label)
        target += "  MISSED"
    print_row(label, f"{value:>10.4g} {unit:<12}{target}")


def run_benchmark(benchmark: Callable[[Path], None]) -> None:
    """Call `benchmark` with a temporary directory, and exit with status 1 if it missed a target."""
    with tempfile.TemporaryDirectory() as work_directory:
        benchmark(Path(work_directory))
    sys.exit(bool(_missed_targets))

"""SIGHUP, which a closed terminal sends to a command's whole process group."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

from support.outputs import read_triggers
from support.processes import MUSE, start_daemon, wait_until


@contextmanager
def start_scan(frames, output_directory, *prefix):
    """Yield the process once it has started to write its output."""
    command = [*prefix, MUSE, "scan", frames, "--output", output_directory, "--slides", "0", "--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, process_group=0) as process:
        try:
            wait_until(lambda: any(output_directory.glob("*/output/*")))
            yield process
        finally:
            process.kill()


def test_daemon_exits_cleanly(tmp_path):
    with start_daemon("run", "--watch", tmp_path, cwd=tmp_path) as (process, _):
        process.send_signal(signal.SIGHUP)
        assert process.wait(10) == 0
        assert "Stopped" in process.stderr.read()


def test_signal_that_interrupts_a_finaliser_is_not_lost():
    script = """if True:
        import signal, time, weakref
        from muse_online.utils.signals import exit_on_termination_signals

        exit_on_termination_signals()
        weakref.finalize(set(), signal.raise_signal, signal.SIGHUP)
        time.sleep(5)
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == 128 + signal.SIGHUP


def test_scan_removes_its_partial_output(frames, tmp_path):
    with start_scan(frames, tmp_path) as process:
        os.killpg(process.pid, signal.SIGHUP)
        assert process.wait(10) == 128 + signal.SIGHUP
        assert b"Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())


def test_scan_continues_under_nohup(frames, scanned, tmp_path):
    with start_scan(frames, tmp_path, "nohup") as process:
        os.killpg(process.pid, signal.SIGHUP)
        assert process.wait(60) == 0
    assert read_triggers(tmp_path) == read_triggers(scanned)

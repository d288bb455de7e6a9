"""Segmented scans on Dask clusters."""

import os
import subprocess
import sys

import pytest
from distributed import LocalCluster

from support.outputs import read_triggers
from support.processes import ROOT, run_muse
from support.scans import SEGMENTED_SCAN_OPTIONS, SLIDE_OPTIONS, assert_scans_equal

MOCK_CONDOR_SUBMIT = """
import shlex, subprocess, sys
(line,) = [line for line in open(sys.argv[-1]) if line.startswith("Arguments")]
worker_command = shlex.split(line.partition("=")[2].strip()[1:-1])[1]
worker_command += " --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
process = subprocess.Popen(["sh", "-c", worker_command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(f"1 job(s) submitted to cluster {process.pid}.0")
"""


def test_external_scheduler_accepts_a_relative_frame_path(reference_frames, reference_scan, tmp_path):
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        options = ["--output", tmp_path, *SEGMENTED_SCAN_OPTIONS, "--scheduler", cluster.scheduler_address]
        run_muse("scan", reference_frames.name, *options, cwd=reference_frames.parent)
    assert read_triggers(tmp_path) == read_triggers(reference_scan)


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's loopback interface name")
def test_htcondor_script_scans_on_a_mock_pool(reference_frames, reference_scan, tmp_path, monkeypatch):
    for name, source in ("condor_submit", MOCK_CONDOR_SUBMIT), ("condor_rm", ""):
        (tmp_path / name).write_text(f"#!{sys.executable}\n{source}")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    command = [sys.executable, ROOT / "deploy/htcondor.py", "--jobs", 1, "--interface", "lo"]
    command += ["scan", reference_frames, "--output", "scan", *SLIDE_OPTIONS]
    subprocess.run(list(map(str, command)), cwd=tmp_path, check=True, timeout=120)
    assert_scans_equal(tmp_path / "scan", reference_scan)

"""The local worker processes of `muse scan --workers`."""

from types import SimpleNamespace

import psutil
import pytest

from support.processes import wait_until
from support.scans import assert_scans_equal, start_segmented_scan


def test_task_of_a_killed_worker_is_retried(reference_frames, reference_scan, tmp_path):
    with start_segmented_scan(reference_frames, tmp_path, "--workers", 2) as process:
        first_worker, _ = psutil.Process(process.pid).children()
        first_worker.kill()
        assert process.wait(120) == 0
    assert_scans_equal(tmp_path, reference_scan)


@pytest.fixture(scope="module")
def killed_scan(reference_frames, tmp_path_factory):
    """The workers and network connections of a scan, recorded just before it is killed."""
    with start_segmented_scan(reference_frames, tmp_path_factory.mktemp("scan"), "--workers", 3) as process:
        parent = psutil.Process(process.pid)
        workers = parent.children()
        connections = [connection for member in (parent, *workers) for connection in member.net_connections()]
    return SimpleNamespace(workers=workers, connections=connections)


def test_local_scan_opens_no_network_socket(killed_scan):
    assert killed_scan.connections == []


def test_workers_exit_with_their_parent(killed_scan):
    assert len(killed_scan.workers) == 3
    wait_until(
        lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in killed_scan.workers),
        timeout_s=5,
    )

"""The status routes, which read only the daemon's snapshot."""

from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from muse_online.server.app import create_app
from support.daemons import START_GPS, make_frames, open_daemon, open_live_driver
from support.processes import get_status, get_status_codes
from support.strain import ET_DETECTORS


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A client that is served `server.snapshot`, and the snapshots of a starting and a running daemon."""
    with open_daemon(tmp_path_factory.mktemp("starting")) as daemon:
        server = SimpleNamespace(starting=daemon.get_snapshot())
    with open_live_driver(tmp_path_factory.mktemp("running"), max_wait=600) as driver:
        driver.search_frames(make_frames(0, 16))
        driver.daemon.sleep(0)
        server.running = driver.daemon.get_snapshot()
        app = create_app(driver.state, lambda: server.snapshot, token="")
        with TestClient(app, base_url="http://localhost") as server.client:
            yield server


def test_starting_daemon_is_alive_but_not_ready(server):
    server.snapshot = server.starting
    assert get_status_codes(server.client, "/healthz", "/readyz", "/metrics") == [200, 503, 200]
    assert get_status(server.client)["model"] is None
    assert server.client.get("/overview").json() is None


def test_running_daemon_is_ready(server):
    server.snapshot = server.running
    status = get_status(server.client)
    assert get_status_codes(server.client, "/healthz", "/readyz") == [200, 200]
    assert status["detectors"] == dict.fromkeys(ET_DETECTORS, "ready")
    assert status["processed_gps"] == pytest.approx(START_GPS + 16, abs=0.1)
    assert server.client.get("/overview").json()["end"] == START_GPS + 16


def test_detectors_are_missing_after_timeout(server):
    progress = server.running.progress._replace(fresh_until=0.0, timeout_time=0.0)
    server.snapshot = server.running._replace(progress=progress)
    assert get_status(server.client)["detectors"] == dict.fromkeys(ET_DETECTORS, "missing")
    assert get_status_codes(server.client, "/healthz", "/readyz") == [200, 503]


def test_stale_heartbeat_fails_liveness_check(server):
    server.snapshot = server.running._replace(heartbeat_time=server.running.heartbeat_time - 60)
    assert get_status_codes(server.client, "/healthz") == [503]


def test_write_error_is_reported(server):
    server.snapshot = server.running._replace(write_error="cannot write")
    assert get_status(server.client)["storage_fault"] == "cannot write"
    assert "muse_storage_fault 1.0" in server.client.get("/metrics").text

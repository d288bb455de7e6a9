"""`muse run --arrakis` against a mock Arrakis server."""

import re
import subprocess
from contextlib import contextmanager

import pytest

from muse_online.core.gps_time import get_current_gps_time
from muse_online.frames.live.arrakis import write_leap_second_cache
from support.processes import MUSE, get_status, start_daemon, wait_until

CHANNEL_CONFIG = """
[common]
publisher = "FAKE_{detector}"
stride = 62_500_000
max_latency = 1_000_000_000
["{detector}:STRAIN"]
sample_rate = 4096
data_type = "float32"
["{detector}:STATE"]
sample_rate = 16
data_type = "int32"
func = "0 + 0 * t"
"""


@contextmanager
def start_arrakis_server(directory, fault_options=("--with-faults", "partial-gaps", "--fault-interval", "230")):
    """Yield the URL of a server whose state channels are 0, and which by default periodically masks samples."""
    for detector in "H1", "L1":
        (directory / f"{detector}.toml").write_text(CHANNEL_CONFIG.format(detector=detector))
    command = [MUSE.with_name("arrakis-server"), "-u", "0", "mock", *fault_options, "H1.toml", "L1.toml"]
    url_pattern = re.compile(r"grpc://(localhost|127.0.0.1):\d+")
    with subprocess.Popen(
        command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            yield next(match[0] for line in server.stdout if (match := url_pattern.search(line)))
        finally:
            server.kill()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    directory = tmp_path_factory.mktemp("arrakis")
    write_leap_second_cache(directory)  # for the server, which also imports gpstime
    options = ["--channel", "H1:STRAIN", "--channel", "L1:STRAIN", "--state-channel", "L1:STATE", "--model", "ligo-hl"]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_CACHE_HOME", str(directory))
        with (
            start_arrakis_server(directory) as url,
            start_daemon("run", "--arrakis", url, *options, cwd=directory) as (_, client),
        ):
            wait_until(lambda: get_status(client)["processed_gps"], timeout_s=90)
            yield client


def test_state_channel_excludes_its_detector(client):
    assert get_status(client)["detectors"]["L1"] != "ready"


def test_masked_samples_become_gaps(client):
    wait_until(lambda: "non_finite" in client.get("/segments").json()["lost_s"], timeout_s=90)


def test_time_while_daemon_was_stopped_is_searched(tmp_path, monkeypatch):
    write_leap_second_cache(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with start_arrakis_server(tmp_path, fault_options=()) as url:
        arguments = "run", "--arrakis", url, "--channel", "H1:STRAIN", "--slides", 0, "--state", tmp_path / "state"
        with start_daemon(*arguments) as (_, client):
            stopped_gps = wait_until(lambda: get_status(client)["processed_gps"], timeout_s=90)
        with start_daemon(*arguments) as (_, client):
            restart_gps = get_current_gps_time()
            wait_until(lambda: (get_status(client)["processed_gps"] or 0) > restart_gps + 1, timeout_s=90)
            assert client.get("/segments", params={"start": stopped_gps}).json()["lost"] == []

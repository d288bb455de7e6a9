"""A daemon that watches a paced `muse simulate --ring`, across a leap second and in a non-UTC time zone."""

import math
from types import SimpleNamespace

import psutil
import pytest

from support.outputs import find_loudest
from support.processes import run_muse, start_daemon
from support.strain import ET_DETECTORS
from support.watched_frames import wait_until_processed

LEAP_SECOND_GPS = 1167264017  # 2016-12-31T23:59:60Z


def count_descriptors(process):
    """Exclude the database, which each thread opens once."""
    daemon = psutil.Process(process.pid)
    return daemon.num_fds() - sum("triggers.sqlite" in file.path for file in daemon.open_files())


@pytest.fixture(scope="module")
def feed_run(tmp_path_factory):
    directory, gps_start = tmp_path_factory.mktemp("feed"), LEAP_SECOND_GPS - 40
    run = SimpleNamespace(frame_directory=directory / "frames")
    run.frame_directory.mkdir()
    options = ["--speed", 20, "--ring", 70, "--duration", 100, "--start", gps_start, "--injections", 1, "--snr", 50]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("TZ", "Asia/Kolkata")
        with start_daemon("run", "frames", "--watch", "--model", "et-2l-45", cwd=directory) as (process, client):
            initial_descriptor_count = count_descriptors(process)
            run_muse("simulate", "--output", run.frame_directory, *options)
            run.trigger = find_loudest(wait_until_processed(client, 100, gps_start))
            run.new_descriptor_count = count_descriptors(process) - initial_descriptor_count
            run.lookback = client.get("/lookback", params={"time": "2016-12-31T23:59:60.5Z"}).json()
    return run


def test_trigger_utc_accounts_for_the_leap_second(feed_run):
    second = math.floor(feed_run.trigger["gps_time"]) - LEAP_SECOND_GPS - 1
    assert feed_run.trigger["utc"].startswith(f"2017-01-01T00:00:{second:02}")


def test_lookback_accepts_a_time_in_the_leap_second(feed_run):
    assert feed_run.lookback["gps_time"] == LEAP_SECOND_GPS + 0.5
    assert feed_run.lookback["utc"] == "2016-12-31T23:59:60.500Z"
    assert feed_run.lookback["searching"]


def test_daemon_does_not_leak_file_descriptors(feed_run):
    assert feed_run.new_descriptor_count < 5


def test_ring_option_limits_the_frame_count(feed_run):
    assert len(list((feed_run.frame_directory / ET_DETECTORS[0]).iterdir())) == 70

"""Fixtures that several integration test files share. Tests must not modify the session-scoped ones."""

import fcntl
import os
import shutil
import socket

import pytest

from support.processes import run_muse, start_daemon, wait_for_replay_triggers


@pytest.fixture(scope="session")
def build_shared_directory(tmp_path_factory):
    """A function that runs `populate(directory)` once per test run, across all xdist workers."""
    base_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        base_directory = base_directory.parent

    def build_directory(name, populate):
        directory, completion_marker = base_directory / name, base_directory / f"{name}.complete"
        with (base_directory / f"{name}.lock").open("w") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            if not completion_marker.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                populate(directory)
                completion_marker.touch()
        return directory

    return build_directory


@pytest.fixture(scope="session")
def replay_client(frames, tmp_path_factory):
    """An HTTP client for a daemon that has finished replaying `frames`, with the same settings as `scanned`."""
    with start_daemon("run", frames, "--slides", 0, cwd=tmp_path_factory.mktemp("replay")) as (_, client):
        wait_for_replay_triggers(client)
        yield client


@pytest.fixture(scope="session")
def replay_triggers(replay_client):
    """All triggers of `replay_client`, oldest first. Three are significant."""
    return wait_for_replay_triggers(replay_client)


@pytest.fixture(scope="session")
def short_frames(build_shared_directory):
    """48 s of frames with one supernova of SNR 50."""

    def populate(directory):
        run_muse("simulate", "--output", directory, "--duration", 48, "--injections", 1, "--snr", 50, "--seed", 1)

    return build_shared_directory("short-frames", populate)


@pytest.fixture(scope="session")
def closed_address():
    """A loopback HOST:PORT that refuses connections: the socket is bound, but does not listen."""
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved_socket.getsockname()[1]}"

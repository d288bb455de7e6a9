"""Fixtures for `muse run --watch`."""

import pytest

from support.processes import run_muse
from support.watched_frames import FrameProducer


@pytest.fixture(scope="session")
def live_source(build_shared_directory):
    """`frames/` has 200 s of 4 s frames, with supernovae at about 45, 104 and 163 s. `scan/` has their scan."""

    def populate(directory):
        options = ["--duration", 200, "--injections", 3, "--snr", 50, "--file-duration", 4]
        run_muse("simulate", "--output", directory / "frames", *options)
        run_muse("scan", directory / "frames", "--output", directory / "scan", "--slides", 0)

    return build_shared_directory("live-source", populate)


@pytest.fixture
def producer(live_source, tmp_path):
    (tmp_path / "watched").mkdir()
    return FrameProducer(live_source / "frames", tmp_path / "watched", tmp_path / "state")

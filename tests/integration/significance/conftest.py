"""Noise for time-slide backgrounds."""

import pytest

from support.processes import run_muse
from support.strain import SIMULATION_GPS_START


@pytest.fixture(scope="session")
def noise_frames(build_shared_directory):
    """1500 s of noise with glitches, later than `frames` and `short_frames`."""

    def populate(directory):
        options = ["--duration", 1500, "--start", SIMULATION_GPS_START + 1000, "--glitches", 1]
        run_muse("simulate", "--output", directory, *options)

    return build_shared_directory("noise-frames", populate)


@pytest.fixture(scope="session")
def noise_scan(build_shared_directory, noise_frames):
    return build_shared_directory("noise-scan", lambda directory: run_muse("scan", noise_frames, "--output", directory))

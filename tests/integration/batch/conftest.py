"""The input and the expected output of segmented scans."""

import pytest

from support.processes import run_muse
from support.scans import SLIDE_OPTIONS
from support.strain import SIMULATION_GPS_START


@pytest.fixture(scope="session")
def reference_frames(build_shared_directory):
    """1100 s of frames with glitches, PSD drift, lock losses and a long gap."""

    def populate(directory):
        artifacts = ["--glitches", 4, "--drift", 0.05, "--lock-losses", 10, "--injections", 3]
        run_muse("simulate", "--output", directory / "early", "--duration", 900, *artifacts)
        run_muse("simulate", "--output", directory / "late", "--duration", 200, "--start", SIMULATION_GPS_START + 3000)

    return build_shared_directory("reference-frames", populate)


@pytest.fixture(scope="session")
def reference_scan(build_shared_directory, reference_frames):
    """The scan of `reference_frames` with one worker and the default `--piece`."""

    def populate(directory):
        run_muse("scan", reference_frames, "--output", directory, *SLIDE_OPTIONS, "--workers", 1)

    return build_shared_directory("reference-scan", populate)

"""Run segmented scans, and compare their outputs."""

import subprocess
from contextlib import contextmanager

import h5py
import numpy as np

from support.outputs import read_scores, read_summary, read_triggers
from support.processes import MUSE, wait_until

SLIDE_OPTIONS = ["--slides", 20]
SEGMENTED_SCAN_OPTIONS = ["--piece", 128, *SLIDE_OPTIONS]


@contextmanager
def start_segmented_scan(frame_directory, output_directory, *options):
    """Yield the process once it has written a checkpoint. Sends SIGKILL on exit."""
    command = [MUSE, "scan", frame_directory, "--output", output_directory, *SEGMENTED_SCAN_OPTIONS, *options]
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            wait_until(lambda: list(output_directory.glob(".unfinished/*.json")))
            yield process
        finally:
            process.kill()


def assert_scans_equal(actual_directory, expected_directory):
    """Stage timings and the order of background events are ignored."""
    assert read_triggers(actual_directory) == read_triggers(expected_directory)
    np.testing.assert_equal(read_scores(actual_directory), read_scores(expected_directory))
    assert read_summary(actual_directory) | {"stage_s": 0} == read_summary(expected_directory) | {"stage_s": 0}
    assert {path.name for path in actual_directory.iterdir()} == {path.name for path in expected_directory.iterdir()}
    background_path = next(actual_directory.glob("background-*"))
    with h5py.File(background_path) as actual, h5py.File(expected_directory / background_path.name) as expected:
        for subset in expected:
            np.testing.assert_array_equal(np.sort(actual[subset]["events"]), np.sort(expected[subset]["events"]))

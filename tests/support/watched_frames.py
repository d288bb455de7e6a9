"""Deliver frames to a daemon that runs with `--watch`, and check its progress."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from support.outputs import get_values, read_summary, read_triggers
from support.processes import get_status, get_triggers, wait_until
from support.strain import ET_DETECTORS, SIMULATION_GPS_START

FRAME_DURATION_S = 4
INITIAL_WARM_UP = (0, 8.21875, "warm_up")


@dataclass
class FrameProducer:
    """Copies simulated frames to a watched directory. Times are in seconds from SIMULATION_GPS_START."""

    source_directory: Path
    watched_directory: Path
    state_directory: Path

    @property
    def daemon_arguments(self):
        options = ["--watch", "--slides", 0, "--max-wait", 1.5, "--state", self.state_directory]
        return ["run", self.watched_directory, *options]

    def get_source_path(self, detector, start):
        (path,) = (self.source_directory / detector).glob(f"*-{SIMULATION_GPS_START + start}-{FRAME_DURATION_S}.gwf")
        return path

    def get_watched_path(self, detector, start):
        return self.watched_directory / detector / self.get_source_path(detector, start).name

    def deliver_frames(self, start, end, detectors=ET_DETECTORS):
        """Write each frame atomically, by renaming a temporary file."""
        for frame_start in range(start, end, FRAME_DURATION_S):
            for detector in detectors:
                path = self.get_watched_path(detector, frame_start)
                path.parent.mkdir(exist_ok=True)
                temporary_path = path.with_name(".frame.tmp")
                temporary_path.write_bytes(self.get_source_path(detector, frame_start).read_bytes())
                temporary_path.rename(path)

    def write_in_place(self, detector, start, byte_count=None):
        """Write one frame non-atomically, truncated to `byte_count` bytes if that is given."""
        content = self.get_source_path(detector, start).read_bytes()
        self.get_watched_path(detector, start).write_bytes(content[:byte_count])

    def delete_frames(self, start, end):
        for frame_start in range(start, end, FRAME_DURATION_S):
            for detector in ET_DETECTORS:
                self.get_watched_path(detector, frame_start).unlink()


def wait_until_processed(client, offset_s, gps_start=SIMULATION_GPS_START):
    """Wait until the daemon has processed data up to `gps_start + offset_s`, and return all triggers."""
    wait_until(lambda: (get_status(client)["processed_gps"] or 0) > gps_start + offset_s - 0.1)
    return get_triggers(client)


def get_lost_segments(client, gps_start=SIMULATION_GPS_START):
    """Return the unsearched segments longer than 0.1 s, as (start, end, state) in seconds from `gps_start`."""
    return [
        (segment["start"] - gps_start, segment["end"] - gps_start, segment["state"])
        for segment in client.get("/segments").json()["lost"]
        if segment["end"] - segment["start"] > 0.1
    ]


def assert_triggers_match_scan(triggers, scan_directory):
    """The last 8 s are excluded, because a live search leaves their clusters open."""
    cutoff_gps = read_summary(scan_directory)["segments"][-1][1] - 8
    expected = [trigger for trigger in read_triggers(scan_directory) if trigger["gps_time"] < cutoff_gps]
    actual = triggers[: len(expected)]
    assert get_values(actual, "id") == get_values(expected, "id")
    assert all(get_values(actual, "final"))
    assert get_values(actual, "statistic") == pytest.approx(get_values(expected, "statistic"), abs=0.01)

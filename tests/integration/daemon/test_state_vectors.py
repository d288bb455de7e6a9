"""State vectors and absent channels in watched frames. They take effect without waiting for `--max-wait`."""

import io

import h5py
import numpy as np
import pytest

from support.processes import get_status, start_daemon, wait_until
from support.strain import ET_NETWORK, GPS_START, SAMPLE_RATE, make_coloured_noise, write_gwf
from support.watched_frames import get_lost_segments, wait_until_processed

OBSERVING_STATE = 0b1_1110_0011


def write_frames(directory):
    """Lock is lost at 16-20 s, the state channels are absent at 24-28 s, and L1's strain is absent from 56 s."""
    for seed, detector in enumerate(["H1", "L1"]):
        strain = make_coloured_noise(64, seed=seed)
        strain_channel, state_channel = f"{detector}:GDS-CALIB_STRAIN", f"{detector}:LOCK"
        for start in range(0, 64, 4):
            is_locked = start != 16
            channels = {
                strain_channel: strain[start * SAMPLE_RATE :][: 4 * SAMPLE_RATE] * (1 if is_locked else 1e6),
                state_channel: np.full(64, OBSERVING_STATE if is_locked else 0, np.int32),
            }
            if start == 24:
                del channels[state_channel]
            if detector == "L1" and start >= 56:
                del channels[strain_channel]
            write_gwf(directory / f"{detector}-{start}.gwf", channels, 4, GPS_START + start)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    directory = tmp_path_factory.mktemp("state-vectors")
    write_frames(directory)
    options = ["--watch", "--max-wait", 600, "--state-channel", "H1:LOCK", "--state-channel", "L1:LOCK=0x1"]
    with start_daemon("run", directory, *options, cwd=directory) as (_, client):
        wait_until_processed(client, 64, GPS_START)
        yield client


def test_unset_or_absent_state_bits_are_bad_quality(client):
    segments = [(start, end) for start, end, state in get_lost_segments(client, GPS_START) if state == "bad_quality"]
    assert segments == [(16, 20), (24, 28)]


def test_absent_strain_channel_marks_the_detector_missing(client):
    assert get_status(client)["detectors"] == {"H1": "ready", "L1": "missing"}


def test_unlocked_strain_is_excluded_from_the_psd(client):
    notice = client.post("/lookback", json={"trigger_time": GPS_START + 30}).json()["notice"]
    evidence_path = f"/notices/{notice['id']}/evidence.h5"
    wait_until(lambda: client.get(evidence_path).is_success)
    with h5py.File(io.BytesIO(client.get(evidence_path).content)) as file:
        assert file["psd/H1"][2400] == pytest.approx(ET_NETWORK[0].curve(600), rel=0.2, abs=0)

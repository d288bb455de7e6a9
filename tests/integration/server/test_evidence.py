"""The spectrogram and strain files of a significant trigger."""

import io

import h5py
import numpy as np
import pytest
from gwpy.timeseries import TimeSeries
from PIL import Image

from support.outputs import (
    select_significant,
)
from support.strain import (
    ET_DETECTORS,
    ET_NETWORK,
    SAMPLE_RATE,
    SIMULATION_GPS_START,
    read_strain,
)


@pytest.fixture(scope="module")
def trigger(replay_triggers):
    return select_significant(replay_triggers)[1]


@pytest.fixture(scope="module")
def evidence_file(replay_client, trigger):
    with h5py.File(io.BytesIO(replay_client.get(f"/triggers/{trigger['id']}/evidence.h5").content)) as file:
        yield file


def test_spectrogram_png_has_the_window_size(replay_client, trigger):
    response = replay_client.get(f"/triggers/{trigger['id']}/spectrogram.png")
    assert Image.open(io.BytesIO(response.content)).size == (129, 129)


def test_file_has_a_spectrogram_per_detector(evidence_file):
    assert evidence_file["spectrogram"].shape == (2, 129, 129)


def test_psd_matches_the_noise_curve(evidence_file):
    assert evidence_file[f"psd/{ET_DETECTORS[0]}"][2400] == pytest.approx(ET_NETWORK[0].curve(600), rel=0.1, abs=0)


def test_strain_equals_the_frames_around_the_trigger(evidence_file, trigger, frames):
    strain = TimeSeries.read(evidence_file[f"strain/{ET_DETECTORS[0]}"], format="hdf5")
    is_stored = np.isfinite(strain.value)
    assert strain.times.value[is_stored][-1] > trigger["gps_time"] + 2
    start_index = round(strain.t0.value - SIMULATION_GPS_START) * SAMPLE_RATE
    samples, _ = read_strain(frames, detector=ET_DETECTORS[0])
    np.testing.assert_array_equal(strain.value[is_stored], samples[start_index:][: is_stored.sum()])

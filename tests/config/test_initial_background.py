"""The comparison of `--background` with archived data."""

import h5py
import numpy as np
import pytest

from muse_online.config.initial_background import BackgroundMismatchError, load_verified_background
from muse_online.config.settings import SearchSettings
from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.frames.frame_index import FrameIndex
from muse_online.frames.recording import StrainSegment, make_memory_recording
from muse_online.search.band_psd import BAND_COUNT
from support.backgrounds import make_record, write_record
from support.daemons import load_bundle, to_sample_index
from support.strain import SAMPLE_RATE

AMPLITUDE = 1e-21
WHITE_PSD = np.full(BAND_COUNT, np.log(2 * AMPLITUDE**2 / SAMPLE_RATE))


def verify_background(path, gains, duration_s=10):
    """Compare it with one detector's white noise, which has a segment of `duration_s` at each of `gains`."""
    noise = AMPLITUDE * np.random.default_rng(0).standard_normal(duration_s * SAMPLE_RATE)
    recordings = [
        make_memory_recording("E1:STRAIN", SAMPLE_RATE, StrainSegment(to_sample_index(1024 * index), gain * noise, []))
        for index, gain in enumerate(gains)
    ]
    frame_index = FrameIndex({"E1": recordings, "E2": []}, {})
    return load_verified_background(SearchSettings(background=path), load_bundle(), frame_index)


@pytest.fixture
def path(tmp_path):
    return write_record(tmp_path / "background.h5", make_record({0: WHITE_PSD, 1: WHITE_PSD}))


@pytest.mark.parametrize("gain", [1 / 1.6, 1, 1.6])
def test_drift_is_accepted_with_an_incomplete_psd(path, gain):
    assert verify_background(path, [gain]).backgrounds


@pytest.mark.parametrize("gain", [1 / 1.8, 1.8, 100])
def test_different_noise_is_refused(path, gain):
    with pytest.raises(BackgroundMismatchError, match="in E1, the data's ASD is from"):
        verify_background(path, [gain])


@pytest.mark.parametrize("first_gain", [10, np.nan])
def test_unrepresentative_start_of_data_is_accepted(path, first_gain):
    assert verify_background(path, [first_gain, 1, 1], duration_s=96).backgrounds


def test_representative_start_of_different_data_is_refused(path):
    with pytest.raises(BackgroundMismatchError):
        verify_background(path, [1, 10, 10], duration_s=96)


def write_format_1(path, age_days):
    write_record(path, make_record({}, end_s=-age_days * SECONDS_PER_DAY))
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 1
        del file.attrs["psd"], file.attrs["psd_edges_hz"]


def test_format_1_is_accepted_with_a_warning(path, caplog):
    write_format_1(path, age_days=300)
    assert verify_background(path, [1]).backgrounds
    assert "has no PSDs" in caplog.text


@pytest.mark.parametrize("age_days", [400, -400])
def test_format_1_of_another_year_is_refused(path, age_days):
    write_format_1(path, age_days)
    with pytest.raises(BackgroundMismatchError, match="400 days from the data's"):
        verify_background(path, [1])

import h5py
import numpy as np
import pytest

from muse_online.errors import MuseError
from muse_online.frames.discovery import discover_frames
from muse_online.frames.quality import parse_state_channels
from support.strain import GPS_START, make_white_noise, read_strain, write_gwf, write_gwosc


def write_hdf5_channels(path, channels, seconds):
    with h5py.File(path, "w") as file:
        for name, values in channels.items():
            file.create_dataset(name, data=values).attrs.update(name=name, x0=GPS_START, dx=seconds / len(values))
    return path


@pytest.fixture(params=[write_gwf, write_hdf5_channels])
def write_channels(request, tmp_path):
    """Writes a file of each format."""
    return lambda channels, seconds: request.param(tmp_path / "frame", channels, seconds)


@pytest.mark.parametrize(
    ("expected_channel", "other_channels"),
    [
        ("H1:GDS-CALIB_STRAIN", ["H1:GDS-GATED_STRAIN"]),
        ("V1:Hrec_hoft_16384Hz", ["V1:Hrec_hoft_16384Hz_Gated"]),
        ("H1:GDS-CALIB_STRAIN_CLEAN_AR", ["H1:GDS-CALIB_STRAIN_AR", "H1:GDS-CALIB_STRAIN_NOLINES_AR"]),
        ("L1:DCS-CALIB_STRAIN_CLEAN_AR01", ["L1:DCS-CALIB_STRAIN_AR01"]),
        (
            "L1:DCS-CALIB_STRAIN_CLEAN_SUB60HZ_C01_AR",
            ["L1:DCS-CALIB_STRAIN_C01_AR", "L1:DCS-CALIB_STRAIN_CLEAN_C01_AR"],
        ),
        ("K1:DAC-STRAIN_C20", ["K1:PEM-MIC"]),
        ("G1:DER_DATA_H", ["G1:DER_DATA_HP"]),
        ("G1:DER_DATA_HD_CLEAN", ["G1:DER_DATA_H", "G1:DER_DATA_HD"]),
    ],
)
def test_best_ungated_channel_is_selected(write_channels, expected_channel, other_channels):
    strain = make_white_noise(1)
    path = write_channels(dict.fromkeys(other_channels, make_white_noise(1, seed=1)) | {expected_channel: strain}, 1)
    np.testing.assert_array_equal(read_strain(path, detector=expected_channel[:2])[0], strain)


def test_gated_channel_is_read_only_on_request(write_channels):
    channel = "H1:GDS-GATED_STRAIN"
    path = write_channels({channel: make_white_noise(1)}, 1)
    with pytest.raises(MuseError, match=f"choose with --channel from {channel}"):
        discover_frames([path])
    assert read_strain(path, channels=[channel])[1] == [(0, 1, "good")]


def test_copy_at_unsupported_sample_rate_is_ignored(write_channels):
    channels = {f"V1:Hrec_hoft_{rate}Hz": make_white_noise(1, rate) for rate in (16384, 20000)}
    samples, _ = read_strain(write_channels(channels, 1), detector="V1")
    np.testing.assert_array_equal(samples, channels["V1:Hrec_hoft_16384Hz"])


@pytest.mark.parametrize(
    ("state_channel", "good_value", "bad_value"),
    [
        ("H1:GDS-CALIB_STATE_VECTOR_AR", 511, 509),
        ("H1:DCS-CALIB_STATE_VECTOR_AR01", 511, 510),
        ("L1:DCS-CALIB_STATE_VECTOR_C01_AR", 511, 0),
        ("V1:DQ_ANALYSIS_STATE_VECTOR_AR", 2047, 1023),
        ("K1:DET-DQ_STATE_VECTOR", 2, 1),
        ("G1:DER_DATA_QUALITY", 15, 7),
    ],
)
def test_state_vector_is_detected(write_channels, state_channel, good_value, bad_value):
    detector = state_channel[:2]
    state = np.repeat([good_value, bad_value], 16).astype("u4")
    path = write_channels({f"{detector}:STRAIN": make_white_noise(2), state_channel: state}, 2)
    assert read_strain(path, detector=detector)[1] == [(0, 1, "good"), (1, 2, "bad_quality")]


def test_analysis_ready_state_channel_has_default_bits_of_its_site():
    assert parse_state_channels(["V1:DQ_ANALYSIS_STATE_VECTOR_AR"]) == {"V1:DQ_ANALYSIS_STATE_VECTOR_AR": 1027}


@pytest.mark.parametrize("detector", ["K1", "G1"])
def test_gwosc_files_of_kagra_and_geo_are_read(tmp_path, detector):
    quality = np.array([127, 0], "i4")
    write_gwosc(tmp_path / "a.hdf5", make_white_noise(2), detector=detector, quality=quality)
    channels = {f"{detector}:GWOSC-4KHZ_R1_STRAIN": make_white_noise(2), f"{detector}:GWOSC-4KHZ_R1_DQMASK": quality}
    write_gwf(tmp_path / "b.gwf", channels, 2, GPS_START + 2)
    spans = read_strain(tmp_path, detector=detector)[1]
    assert spans == [(0, 1, "good"), (1, 2, "bad_quality"), (2, 3, "good"), (3, 4, "bad_quality")]


def test_change_of_channel_between_files_is_gap(tmp_path):
    for offset_s, channel in enumerate(["H1:GDS-CALIB_STRAIN_CLEAN", "H1:GDS-CALIB_STRAIN"]):
        write_gwf(tmp_path / f"{offset_s}.gwf", {channel: make_white_noise(1)}, 1, GPS_START + offset_s)
    assert read_strain(tmp_path)[1] == [(0, 1, "good"), (1, 1.0625, "missing"), (1.0625, 2, "good")]

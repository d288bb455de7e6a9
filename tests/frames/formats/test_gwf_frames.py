"""Time offsets, `dataValid`, and channels that are absent from some frames."""

import gwframe
import numpy as np
import pytest
from gwframe.types import Compression

from muse_online.errors import MuseError
from muse_online.frames.discovery import discover_frames
from support.lal_frames import LalSeries, remove_table_of_contents, write_lal_frames
from support.strain import GPS_START, SAMPLE_RATE, make_white_noise, read_strain, write_gwf

STATE_CHANNEL = "H1:GDS-CALIB_STATE_VECTOR"
OBSERVING_STATE = 0b1_1110_0011


def make_state_series(seconds, **options):
    return LalSeries(STATE_CHANNEL, np.full(16 * seconds, OBSERVING_STATE, "u4"), 16, **options)


def write_adc_frames(path, frames, duration_s, **options):
    """Write masked arrays, by channel, as ADC data. The mask becomes `dataValid`."""
    with gwframe.FrameWriter(path, compression=0) as writer:
        for index, channels in enumerate(frames):
            frame = gwframe.Frame(GPS_START + index * duration_s, duration_s)
            for name, values in channels.items():
                frame.add_channel(
                    name, values, len(values) / duration_s, channel_type="adc", on_mask_loss="ignore", **options
                )
            writer.write_frame(frame)
    return path


@pytest.mark.parametrize("duration_s", [8, 160])
def test_time_before_offset_is_missing(tmp_path, duration_s):
    strain = make_white_noise(duration_s - 5.25)
    path = write_lal_frames(tmp_path / "a.gwf", [(0, duration_s, [LalSeries("H1:STRAIN", strain, time_offset_s=5.25)])])
    samples, spans = read_strain(path, stride=32)
    assert spans == [(0, 5.25, "missing"), (5.25, duration_s, "good")]
    np.testing.assert_array_equal(samples, strain)


def test_series_that_extends_into_next_frame_uses_that_frames_state(tmp_path):
    strain = make_white_noise(2)
    frames = [
        (start_s, 1, [LalSeries("H1:STRAIN", samples, time_offset_s=0.5), make_state_series(1)])
        for start_s, samples in enumerate(np.split(strain, 2))
    ]
    samples, spans = read_strain(write_lal_frames(tmp_path / "a.gwf", frames))
    assert spans == [(0.5, 2, "good"), (2, 2.5, "bad_quality")]
    np.testing.assert_array_equal(samples, strain[: 3 * SAMPLE_RATE // 2])


def test_overlapping_series_are_read_from_earlier_one(tmp_path):
    first, second = make_white_noise(1.5), make_white_noise(1, seed=1)
    frames = [(0, 1, [LalSeries("H1:STRAIN", first)]), (1, 1, [LalSeries("H1:STRAIN", second)])]
    samples, _ = read_strain(write_lal_frames(tmp_path / "a.gwf", frames))
    np.testing.assert_array_equal(samples, np.r_[first, second[SAMPLE_RATE // 2 :]])


@pytest.mark.parametrize(
    ("empty_frames", "expected_spans"),
    [
        ((0, 1), [(0, 16, "missing"), (16, 32, "good")]),
        ((2,), [(0, 16, "good"), (16, 24, "missing"), (24, 32, "good")]),
        ((3,), [(0, 24, "good"), (24, 32, "missing")]),
    ],
)
def test_only_frames_without_strain_are_missing(tmp_path, empty_frames, expected_spans):
    series = LalSeries("V1:Hrec_hoft_16384Hz", make_white_noise(8))
    frames = [(8 * index, 8, [] if index in empty_frames else [series]) for index in range(4)]
    assert read_strain(write_lal_frames(tmp_path / "a.gwf", frames), detector="V1")[1] == expected_spans


@pytest.mark.parametrize("frames_per_file", [1, 3])
def test_frame_without_state_vector_is_bad_quality(tmp_path, frames_per_file):
    strain = LalSeries("H1:STRAIN", make_white_noise(1))
    frames = [(0, 1, [strain]), (1, 1, [strain, make_state_series(1)]), (2, 1, [strain])]
    for index in range(0, 3, frames_per_file):
        write_lal_frames(tmp_path / f"{index}.gwf", frames[index : index + frames_per_file])
    assert read_strain(tmp_path)[1] == [(0, 1, "bad_quality"), (1, 2, "good"), (2, 3, "bad_quality")]


def test_state_vector_is_not_required_in_another_directory(tmp_path):
    strain = LalSeries("H1:STRAIN", make_white_noise(1))
    (tmp_path / "exported").mkdir()
    write_lal_frames(tmp_path / "a.gwf", [(0, 1, [strain, make_state_series(1)])])
    write_lal_frames(tmp_path / "exported/b.gwf", [(1, 1, [strain])])
    assert read_strain(tmp_path)[1] == [(0, 2, "good")]


@pytest.mark.parametrize("duration_s", [1, 130])
def test_strain_with_data_valid_flag_is_gap(tmp_path, duration_s):
    strain = make_white_noise(duration_s)
    frames = [{"H1:STRAIN": np.ma.masked_array(strain, True)}, {"H1:STRAIN": strain}]
    spans = read_strain(write_adc_frames(tmp_path / "a.gwf", frames, duration_s), stride=32)[1]
    assert spans == [(0, duration_s, "non_finite"), (duration_s, 2 * duration_s, "good")]


def test_data_valid_vector_marks_only_its_blocks(tmp_path):
    strain = np.ma.masked_array(make_white_noise(12))
    strain[9 * SAMPLE_RATE : 9 * SAMPLE_RATE + 1024] = np.ma.masked
    path = write_adc_frames(tmp_path / "a.gwf", [{"H1:STRAIN": strain}], 12, aux_mask=True)
    assert read_strain(path)[1] == [(0, 9, "good"), (9, 9.25, "non_finite"), (9.25, 12, "good")]


def test_state_vector_with_data_valid_flag_is_bad_quality(tmp_path):
    state = np.full(16, OBSERVING_STATE, "u4")
    frames = [
        {"H1:STRAIN": make_white_noise(1), STATE_CHANNEL: values} for values in (np.ma.masked_array(state, True), state)
    ]
    assert read_strain(write_adc_frames(tmp_path / "a.gwf", frames, 1))[1] == [(0, 1, "bad_quality"), (1, 2, "good")]


def test_zero_suppressed_float64_is_read_without_table_of_contents(tmp_path):
    strain = make_white_noise(1)
    path = write_gwf(tmp_path / "a.gwf", {"H1:STRAIN": strain}, 1, compression=Compression.ZERO_SUPPRESS_WORD_8)
    np.testing.assert_array_equal(read_strain(remove_table_of_contents(path))[0], strain)


def test_truncated_file_without_checksum_is_rejected(tmp_path):
    path = remove_table_of_contents(write_gwf(tmp_path / "a.gwf", {"H1:STRAIN": make_white_noise(2)}, 2, frames=2))
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(MuseError, match=r"a\.gwf.*truncated or corrupt at byte"):
        discover_frames([path])


@pytest.mark.parametrize("name", ["Strain", "data"])
def test_detector_of_unprefixed_channel_is_inferred_from_file_name(tmp_path, name):
    strain = make_white_noise(1)
    path = write_lal_frames(tmp_path / "L1_open.gwf", [(0, 1, [LalSeries(name, strain)])])
    np.testing.assert_array_equal(read_strain(path, detector="L1")[0], strain)
    with pytest.raises(MuseError, match=r"the detector is not specified.*H1_strain\.gwf"):
        discover_frames([path.rename(tmp_path / "open.gwf")])

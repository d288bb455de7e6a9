import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from muse_online.frames.discovery import discover_frames
from muse_online.frames.replay import replay_strides
from support.strain import GPS_START, SAMPLE_RATE, make_white_noise, read_strain, write_gwf, write_hdf5

HIGH_SAMPLE_RATE = 16384


@given(
    overlap_by_split_index=st.dictionaries(st.integers(1, 4 * HIGH_SAMPLE_RATE - 1), st.integers(0, 9000), max_size=4),
    stride=st.sampled_from([0.0625, 1, 32]),
)
def test_overlapping_files_yield_each_sample_once(tmp_path_factory, overlap_by_split_index, stride):
    directory = tmp_path_factory.mktemp("split")
    strain = make_white_noise(4, HIGH_SAMPLE_RATE)
    split_indices = sorted(overlap_by_split_index)
    for first, stop in zip([0, *split_indices], [*split_indices, len(strain)], strict=True):
        file_strain = strain[first : stop + overlap_by_split_index.get(stop, 0)]
        write_hdf5(directory / f"{first}.h5", file_strain, GPS_START + first / HIGH_SAMPLE_RATE, HIGH_SAMPLE_RATE)
    samples, spans = read_strain(directory, directory / "0.h5", stride=stride)
    assert spans == [(0, 4, "good")]
    np.testing.assert_array_equal(samples, strain)


@pytest.mark.parametrize(
    ("value", "expected_gap"),
    [(np.nan, "non_finite"), (np.inf, "non_finite"), (1e300, "non_finite"), (0, "flat"), (3e-21, "flat")],
)
def test_unusable_samples_are_labelled_gap(tmp_path, value, expected_gap):
    strain = make_white_noise(4)
    strain[SAMPLE_RATE + 200 : 2 * SAMPLE_RATE] = value
    _, spans = read_strain(write_hdf5(tmp_path / "a.h5", strain))
    assert spans == [(0, 1, "good"), (1, 2, expected_gap), (2, 4, "good")]


def test_gaps_are_filled_from_overlapping_files_by_lowest_sample_rate(tmp_path):
    strain, high_rate_strain = make_white_noise(4), make_white_noise(6, HIGH_SAMPLE_RATE)
    strain_with_gap = strain.copy()
    strain_with_gap[SAMPLE_RATE : 2 * SAMPLE_RATE] = np.nan
    write_hdf5(tmp_path / "a.h5", strain_with_gap)
    write_gwf(tmp_path / "b.gwf", {"H1:STRAIN": strain}, 4)
    write_hdf5(tmp_path / "c.h5", high_rate_strain, rate=HIGH_SAMPLE_RATE)
    samples, spans = read_strain(tmp_path)
    assert spans == [(0, 6, "good")]
    np.testing.assert_array_equal(samples, np.append(strain, high_rate_strain[4 * HIGH_SAMPLE_RATE :]))


def test_long_gap_between_files_is_not_split_into_strides(tmp_path):
    write_hdf5(tmp_path / "a.h5", make_white_noise(1))
    write_hdf5(tmp_path / "b.h5", make_white_noise(1), GPS_START + 10**8)
    assert len(list(replay_strides(discover_frames([tmp_path]), stride=32))) == 4
    assert read_strain(tmp_path)[1][1] == (1, 10**8, "missing")

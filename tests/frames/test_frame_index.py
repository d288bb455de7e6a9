import pytest

from muse_online.errors import MuseError
from muse_online.frames.discovery import discover_frames
from support.strain import GPS_START, SAMPLE_RATE, make_white_noise, write_gwf, write_hdf5


def test_detectors_are_selected_by_alias_in_requested_order(tmp_path):
    path = write_gwf(tmp_path / "a.gwf", {f"E{number}:STRAIN": make_white_noise(1) for number in (1, 2, 3)}, 1)
    selection = discover_frames([path]).select_detectors({"ET2_SARD": ["E2"], "ET1_SARD": ["E1"]}, "the test")
    assert list(selection.recordings) == ["E2", "E1"]


def test_recordings_are_cropped_to_merged_segments(tmp_path):
    frame_index = discover_frames([write_hdf5(tmp_path / "a.h5", make_white_noise(10))])
    segment_offsets = (8, 20), (1, 4), (2, 3), (4, 5.5), (-5, 0)  # unsorted, nested, adjacent and outside the data
    segments = [(GPS_START + start, GPS_START + end) for start, end in segment_offsets]
    spans = frame_index.restrict_to_segments(segments, "segments.txt").spans
    span_offsets = [(start / SAMPLE_RATE - GPS_START, end / SAMPLE_RATE - GPS_START) for start, end in spans]
    assert span_offsets == [(1, 5.5), (8, 10)]


def test_segments_outside_data_raise_error(tmp_path):
    frame_index = discover_frames([write_hdf5(tmp_path / "a.h5", make_white_noise(1))])
    with pytest.raises(MuseError, match=rf"segments\.txt: no segment overlaps .* GPS {GPS_START} to {GPS_START + 1}"):
        frame_index.restrict_to_segments([(GPS_START + 1, GPS_START + 2)], "segments.txt")

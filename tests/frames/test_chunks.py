"""A chunk's cache key changes with its strides, so that a resumed scan equals a fresh one."""

import os

import pytest

from muse_online.frames.chunks import split_into_chunks
from muse_online.frames.discovery import discover_frames
from support.strain import GPS_START, SAMPLE_RATE, make_white_noise, write_hdf5


@pytest.fixture
def path(tmp_path):
    return write_hdf5(tmp_path / "a.h5", make_white_noise(128))


def get_cache_keys(path, segment_offsets=((0, 128),), **options):
    segments = [(GPS_START + start, GPS_START + end) for start, end in segment_offsets]
    frame_index = discover_frames([path], **options).restrict_to_segments(segments, "segments")
    return [chunk.cache_key for chunk in split_into_chunks(frame_index, 32 * SAMPLE_RATE, 1, 32)]


def test_segment_edit_changes_only_keys_of_chunks_that_read_it(path):
    key_pairs = zip(get_cache_keys(path), get_cache_keys(path, [(0, 10), (20, 128)]), strict=True)
    assert [key != edited_key for key, edited_key in key_pairs] == [True, False, False]


def test_state_channel_changes_every_key(path):
    assert set(get_cache_keys(path)).isdisjoint(get_cache_keys(path, state_channels={"H1:LOCK": 1}))


def test_replaced_file_with_same_size_and_mtime_changes_every_key(path):
    keys = get_cache_keys(path)
    stat = path.stat()
    replacement = write_hdf5(path.with_name("b.h5"), make_white_noise(128, seed=1))
    os.utime(replacement, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert set(keys).isdisjoint(get_cache_keys(replacement.replace(path)))

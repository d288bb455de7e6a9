import tracemalloc

import gwframe
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from muse_online.frames.discovery import discover_frames
from muse_online.frames.replay import replay_strides
from support.strain import GPS_START, SAMPLE_RATE, make_white_noise, read_strain, write_gwf


def test_multiple_frames_and_detectors_are_read_from_one_file(tmp_path):
    channels = {
        "H1:LDAS-STRAIN": make_white_noise(8),
        "V1:Hrec_hoft_16384Hz": make_white_noise(8, 16384, 1),
        "H1:PEM-MIC": make_white_noise(8, seed=2),
    }
    path = write_gwf(tmp_path / "a.gwf", channels, 8, frames=4)
    np.testing.assert_array_equal(read_strain(path, stride=3)[0], channels["H1:LDAS-STRAIN"])
    np.testing.assert_array_equal(read_strain(path, detector="V1")[0], channels["V1:Hrec_hoft_16384Hz"])


def test_adjacent_frames_are_merged_into_one_recording(tmp_path):
    path = tmp_path / "a.gwf"
    with gwframe.FrameWriter(path) as writer:
        for offset_s in 0, 1, 3:
            writer.write({"H1:STRAIN": make_white_noise(1)}, GPS_START + offset_s, SAMPLE_RATE)
    assert len(discover_frames([path]).recordings["H1"]) == 2
    assert read_strain(path)[1] == [(0, 2, "good"), (2, 3, "missing"), (3, 4, "good")]


@pytest.mark.parametrize(
    "mask_channels",
    [
        {"H1:LOSC-DQMASK": np.array([127, 0, 127], "i4"), "H1:LOSC-INJMASK": np.array([23, 31, 29], "i4")},
        {"H1:GDS-CALIB_STATE_VECTOR": np.repeat([0b111100011, 0b111100001, 0b110100111], 16).astype("u4")},
    ],
    ids=["gwosc", "state_vector"],
)
def test_quality_masks_are_applied(tmp_path, mask_channels):
    path = write_gwf(tmp_path / "a.gwf", {"H1:STRAIN": make_white_noise(3)} | mask_channels, 3)
    assert read_strain(path)[1] == [(0, 1, "good"), (1, 2, "bad_quality"), (2, 3, "injection")]


@given(relative_offset=st.floats(0, 1, exclude_max=True), truncate=st.booleans())
def test_corrupt_or_truncated_file_is_damaged_gap(tmp_path_factory, relative_offset, truncate):
    directory = tmp_path_factory.mktemp("corrupt")
    paths = [
        write_gwf(directory / f"H-H1_X-{start}-1.gwf", {"H1:STRAIN": make_white_noise(1)}, 1, start)
        for start in range(GPS_START, GPS_START + 3)
    ]
    content = bytearray(paths[1].read_bytes())
    offset = int(relative_offset * len(content))
    content[offset] ^= 0xFF
    paths[1].write_bytes(content[:offset] if truncate else content)
    assert read_strain(directory)[1] == [(0, 1, "good"), (1, 2, "damaged"), (2, 3, "good")]


@pytest.mark.parametrize("compression", [0, 1])
def test_long_frames_are_streamed_in_bounded_memory(tmp_path, compression):
    strain = make_white_noise(512)
    strain[SAMPLE_RATE : 200 * SAMPLE_RATE] = np.nan
    path = write_gwf(tmp_path / "a.gwf", {"H1:STRAIN": strain}, 512, frames=2, compression=compression)
    np.testing.assert_array_equal(read_strain(path, stride=7)[0], strain[np.isfinite(strain)])
    tracemalloc.start()
    stride_count = sum(1 for _ in replay_strides(discover_frames([path])))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert stride_count == 512
    assert 0 < peak_bytes < strain.nbytes / 8

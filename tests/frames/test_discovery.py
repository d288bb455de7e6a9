import numpy as np
import pytest

from muse_online.errors import MuseError
from muse_online.frames.discovery import discover_frames
from support.strain import GPS_START, make_white_noise, read_strain, write_gwf, write_hdf5

RAW_CHANNEL = "H1:GDS-CALIB_STRAIN"
CLEAN_CHANNEL = "H1:GDS-CALIB_STRAIN_CLEAN"
STRAIN_BY_CHANNEL = {RAW_CHANNEL: make_white_noise(1), CLEAN_CHANNEL: make_white_noise(1, seed=1)}


def test_recursive_search_skips_hidden_files_other_formats_and_symlink_cycles(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/cycle").symlink_to(tmp_path)
    write_hdf5(tmp_path / "a/b/x.H5", make_white_noise(1))
    write_hdf5(tmp_path / ".hidden.h5", make_white_noise(1), GPS_START + 1)
    (tmp_path / "notes.txt").write_text("hello")
    assert read_strain(tmp_path)[1] == [(0, 1, "good")]


@pytest.mark.parametrize(("channels", "expected_channel"), [([], CLEAN_CHANNEL), ([RAW_CHANNEL], RAW_CHANNEL)])
def test_clean_channel_is_selected_unless_overridden(tmp_path, channels, expected_channel):
    write_gwf(tmp_path / "a.gwf", STRAIN_BY_CHANNEL, 1)
    np.testing.assert_array_equal(read_strain(tmp_path, channels=channels)[0], STRAIN_BY_CHANNEL[expected_channel])


def test_ambiguous_channels_are_listed_in_error(tmp_path):
    write_gwf(tmp_path / "a.gwf", STRAIN_BY_CHANNEL, 1)
    write_gwf(tmp_path / "b.gwf", {"H1:DCS-CALIB_STRAIN_C01": make_white_noise(1)}, 1)
    with pytest.raises(MuseError, match=f"from H1:DCS-CALIB_STRAIN_C01, {CLEAN_CHANNEL}"):
        discover_frames([tmp_path])

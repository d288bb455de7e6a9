import h5py
import numpy as np
import pytest

from muse_online.errors import MuseError
from muse_online.search.band_psd import BAND_COUNT
from muse_online.store.backgrounds import get_background_path, read_background_record
from muse_online.store.state import open_state
from support.backgrounds import make_record, write_record
from support.daemons import load_bundle

BAND_PSD = np.linspace(-110, -105, BAND_COUNT)


@pytest.fixture
def path(tmp_path):
    return write_record(get_background_path(tmp_path, load_bundle()), make_record({1: BAND_PSD}))


def test_psds_are_read_for_the_detectors_that_have_one(path):
    band_psds = read_background_record(path, load_bundle()).band_psds
    assert band_psds.keys() == {1}
    np.testing.assert_allclose(band_psds[1], BAND_PSD)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[:-100],
        lambda content: content[:-10] + bytes(byte ^ 1 for byte in content[-10:]),
        lambda content: content.replace(np.exp(BAND_PSD).tobytes(), np.exp(BAND_PSD + 1).tobytes()),
    ],
    ids=["empty", "truncated", "changed-end", "changed-psd"],
)
def test_damaged_file_is_renamed_and_reported(path, corrupt, caplog):
    content = corrupt(path.read_bytes())
    path.write_bytes(content)
    with open_state(path.parent) as state:
        assert state.backgrounds.load_record(load_bundle()).backgrounds == {}
    (renamed_path,) = path.parent.glob("*.h5")
    assert renamed_path.name.startswith("damaged-")
    assert renamed_path.read_bytes() == content
    assert renamed_path.name in caplog.text


def test_file_has_no_global_heap(path):
    """HDF5 can loop for ever on a corrupt one."""
    assert b"GCOL" not in path.read_bytes()


def test_newer_format_is_not_treated_as_damage(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with open_state(path.parent) as state, pytest.raises(MuseError, match="format 99 needs a newer"):
        state.backgrounds.load_record(load_bundle())
    assert path.exists()

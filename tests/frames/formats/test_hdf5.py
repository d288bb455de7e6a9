import h5py
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from muse_online.errors import MuseError
from muse_online.frames.discovery import discover_frames
from support.strain import GPS_START, QUALITY_BITS, SAMPLE_RATE, make_white_noise, read_strain, write_gwosc, write_hdf5


def test_detector_is_inferred_from_file_name(tmp_path):
    path = write_hdf5(tmp_path / "l1_data.hdf5", make_white_noise(1), channel="Strain")
    assert list(discover_frames([path]).recordings) == ["L1"]
    with pytest.raises(MuseError, match="the detector is not specified"):
        discover_frames([path.rename(tmp_path / "data.hdf5")])


@pytest.mark.parametrize("flag_names", [QUALITY_BITS, ["NEW_BIT", *reversed(QUALITY_BITS)]])
def test_gwosc_flags_are_resolved_by_name(tmp_path, flag_names):
    cleared_flags = [None, "DATA", "BURST_CAT1", "BURST_CAT2", "CBC_CAT3", None, None]
    quality = [sum(1 << bit for bit, name in enumerate(flag_names) if name != cleared) for cleared in cleared_flags]
    injections = [31, 31, 31, 31, 31, 0b10111, 0b11101]  # the last two are a continuous wave and a burst
    strain = make_white_noise(7)
    path = write_gwosc(tmp_path / "a.hdf5", strain, quality=quality, injections=injections, bits=flag_names)
    assert read_strain(path)[1] == [(0, 1, "good"), (1, 4, "bad_quality"), (4, 6, "good"), (6, 7, "injection")]


@pytest.mark.parametrize("stride", [1, 32])
def test_corrupt_chunk_is_damaged_gap(tmp_path, stride):
    path = write_gwosc(tmp_path / "a.hdf5", make_white_noise(4))
    with h5py.File(path) as file:
        offset = file["strain/Strain"].id.get_chunk_info(2).byte_offset
    with path.open("r+b") as file:
        file.seek(offset + 100)
        file.write(bytes(100))
    assert read_strain(path, stride=stride)[1] == [(0, 2, "good"), (2, 3, "damaged"), (3, 4, "good")]


@pytest.mark.parametrize("duration_s", [10**6, 10**9])
def test_large_unwritten_dataset_is_rejected(tmp_path, duration_s):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("H1:STRAIN", (duration_s * SAMPLE_RATE,), float, chunks=(SAMPLE_RATE,))
        dataset.attrs.update(x0=GPS_START, dx=1 / SAMPLE_RATE)
    with pytest.raises(MuseError, match=f"H1:STRAIN declares {duration_s:,} s of samples, but stores only 0 bytes"):
        discover_frames([tmp_path / "a.h5"])


def test_duration_of_virtual_dataset_is_limited(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        layout = h5py.VirtualLayout((10**9 * SAMPLE_RATE,), float)
        layout[:1] = h5py.VirtualSource("source.h5", "strain", (1,))
        file.create_virtual_dataset("H1:STRAIN", layout).attrs.update(x0=GPS_START, dx=1 / SAMPLE_RATE)
    with pytest.raises(MuseError, match="spans 1,000,000,000 s, but the limit for one file is 100,000,000 s"):
        discover_frames([tmp_path / "a.h5"])


def read_samples_or_empty(path):
    try:
        return read_strain(path)[0]
    except MuseError, KeyError:  # KeyError if the corruption changed the detector name
        return np.empty(0)


@settings(max_examples=150)
@given(write_file=st.sampled_from([write_hdf5, write_gwosc]), offset=st.integers(0, 2300), xor_mask=st.integers(0, 255))
@example(write_file=write_hdf5, offset=953, xor_mask=38)  # the datatype of a string attribute
@example(write_file=write_hdf5, offset=1053, xor_mask=218)  # the GPS start
def test_corrupt_or_truncated_file_yields_finite_samples_or_error(tmp_path_factory, write_file, offset, xor_mask):
    path = write_file(tmp_path_factory.mktemp("corrupt") / "a.h5", make_white_noise(1))
    content = bytearray(path.read_bytes())
    content[offset] ^= xor_mask
    is_truncated = xor_mask == 0
    path.write_bytes(content[: offset * len(content) // 2400] if is_truncated else content)
    samples = read_samples_or_empty(path)
    assert np.isfinite(samples).all()
    if is_truncated:
        assert len(samples) == 0

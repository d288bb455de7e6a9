import h5py
import numpy as np
import pytest

from muse_offline.datasets.dataset import INJECTION_DTYPE, Dataset, DatasetSplit
from muse_online.errors import MuseError


@pytest.mark.parametrize(
    ("attributes", "expected_error"),
    [
        ({}, "not a MUSE dataset"),
        ({"format": "muse-dataset", "format_version": 2}, "version 2 needs a newer MUSE"),
        ({"format": "muse-dataset", "format_version": 1}, "cannot be read as a dataset"),
    ],
)
def test_load_rejects_unsupported_file(tmp_path, attributes, expected_error):
    with h5py.File(tmp_path / "dataset.h5", "w") as file:
        file.attrs.update(attributes)
    with pytest.raises(MuseError, match=expected_error):
        Dataset.load(tmp_path / "dataset.h5")


def test_snr_bins_are_loudest_first_and_exclude_the_floor():
    injections = np.zeros(7, INJECTION_DTYPE)
    injections["snr"] = [5, 12, 13, 20, 39, 40, 100]
    split = DatasetSplit(noise=np.empty(0), signals=np.empty(0), injections=injections, glitches=np.empty(0))
    snr_bins = split.bin_injections_by_snr([20, 40], snr_floor=12)
    assert [injections["snr"][indices].tolist() for indices in snr_bins] == [[40, 100], [20, 39], [13]]

"""The shipped models on GWOSC strain, and on frames from the Einstein Telescope's mock-data generator."""

import shutil

import h5py
import numpy as np
import pytest

from support.outputs import read_scores, read_summary, read_triggers
from support.processes import get_error_message, run_muse

MERGER_GPS_TIMES = (1126259462.4, 1167559936.6, 1242442967.4)
EXPECTED_MODEL_AND_LIVETIME = {
    "gwosc-4khz": ("ligo-hl", 47.5),
    "gwosc-gwf": ("ligo-hl", 23.75),
    "gwosc-16khz": ("ligo-hl", 22.75),
    "gwpy-hdf5": ("ligo-virgo", 23),
    "gwmock-et-2l-45": ("et-2l-45", 119.75),
    "o1-1024hz": ("ligo-hl", 246.75),
}


@pytest.fixture(scope="module")
def scans(public_data, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("scans")
    for dataset in EXPECTED_MODEL_AND_LIVETIME:
        run_muse("scan", public_data / "strain" / dataset, "--output", output_directory / dataset)
    return output_directory


@pytest.mark.parametrize("dataset", EXPECTED_MODEL_AND_LIVETIME)
def test_dataset_is_searched_without_options(scans, dataset):
    summary = read_summary(scans / dataset)
    assert (summary["model"], summary["livetime_s"]) == EXPECTED_MODEL_AND_LIVETIME[dataset]


def test_gwf_and_hdf5_copies_have_equal_scores(scans):
    gwf_scores, hdf5_scores = (read_scores(scans / dataset)["statistic"] for dataset in ("gwosc-gwf", "gwosc-4khz"))
    np.testing.assert_allclose(gwf_scores, hdf5_scores[: len(gwf_scores)], atol=1e-6)


def test_rounding_to_float32_preserves_the_scores(scans, public_data, tmp_path):
    for source_path in (public_data / "strain/gwosc-4khz").iterdir():
        with h5py.File(shutil.copyfile(source_path, tmp_path / source_path.name), "r+") as file:
            file["strain/Strain"][:] = file["strain/Strain"][()].astype("f4")
    run_muse("scan", tmp_path, "--output", tmp_path / "scan")
    actual, expected = read_scores(tmp_path / "scan"), read_scores(scans / "gwosc-4khz")
    np.testing.assert_allclose(actual["statistic"], expected["statistic"], atol=0.01)


def read_noise_margins(scan_directory):
    """Return score minus threshold, for the windows centred more than 2.5 s from every merger."""
    scores = read_scores(scan_directory)
    merger_distances_s = np.abs(scores["gps_start"][:, None] + 2 - MERGER_GPS_TIMES).min(axis=1)
    return (scores["statistic"] - scores["threshold"])[merger_distances_s > 2.5]


def test_real_and_simulated_noise_have_similar_scores(scans, tmp_path):
    run_muse("simulate", "--network", "ligo-hl", "--duration", 600, "--output", tmp_path / "frames")
    run_muse("scan", tmp_path / "frames", "--output", tmp_path / "scan")
    simulated = read_noise_margins(tmp_path / "scan")
    real = np.concatenate([read_noise_margins(scans / name) for name in ("gwosc-4khz", "gwosc-16khz", "gwpy-hdf5")])
    assert abs(np.median(real) - np.median(simulated)) < simulated.std()
    assert np.mean(real > 0) < 0.15


def test_unsearchable_dataset_is_rejected(public_data, tmp_path):
    assert "too little data" in get_error_message("scan", public_data / "strain/low-latency", "--output", tmp_path)


def test_only_low_rate_dataset_is_band_limited(scans):
    for dataset in EXPECTED_MODEL_AND_LIVETIME:
        triggers = read_triggers(scans / dataset)
        expected_count = len(triggers) if dataset == "o1-1024hz" else 0
        assert sum("band_limited" in trigger["flags"] for trigger in triggers) == expected_count
    assert {trigger["significant"] for trigger in read_triggers(scans / "o1-1024hz")} == {False}

"""`--background` on real noise, through the Python API."""

import pytest
from gwpy.timeseries import TimeSeries

from muse_online.api import MuseError, search
from support.processes import run_muse


def read_gwosc_strain(public_data, gps_start):
    paths = (public_data / "strain/gwosc-4khz").glob(f"*-{gps_start}-32.hdf5")
    return {path.name.split("-")[1][:2]: TimeSeries.read(path, format="hdf5.gwosc") for path in paths}


def assert_background_is_used(result):
    assert result.segments
    assert "calibration" not in {trigger.far_source for trigger in result.triggers}


@pytest.fixture(scope="module")
def o3_scan(public_data, tmp_path_factory):
    """The scan of H1, L1 and V1 in January 2020."""
    directory = tmp_path_factory.mktemp("o3")
    run_muse("scan", public_data / "strain/o3-hlv", "--output", directory, "--slides", 2)
    return directory


def test_background_of_another_day_of_the_run_is_accepted(public_data, o3_scan):
    strain = {path.name[:2]: TimeSeries.read(path) for path in (public_data / "strain/gwpy-hdf5").iterdir()}
    assert_background_is_used(search(strain, background=o3_scan, slides=0))


def test_background_of_2017_is_accepted_for_2015(public_data, tmp_path):
    run_muse("scan", *(public_data / "strain/gwosc-4khz").glob("*-1167559920-32.hdf5"), "--output", tmp_path)
    assert_background_is_used(search(read_gwosc_strain(public_data, 1126259446), background=tmp_path, slides=0))


def test_background_of_2020_is_refused_for_2015(public_data, o3_scan):
    with pytest.raises(MuseError, match=r"unlike the data's: in H1, .*; in L1, "):
        search(read_gwosc_strain(public_data, 1126259446), model="ligo-virgo", background=o3_scan)

import subprocess
import sys

import numpy as np
import pytest
from gwpy.timeseries import TimeSeries

from muse_offline.simulation.settings import START_GPS
from muse_online.api import search
from support.outputs import read_scores, read_summary, read_triggers
from support.strain import ET_DETECTORS, SAMPLE_RATE, read_strain


@pytest.fixture(scope="module")
def gwpy_series(frames):
    """One series for each detector in `frames`."""
    return [
        TimeSeries(read_strain(frames, detector=name)[0], t0=START_GPS, sample_rate=SAMPLE_RATE, name=f"{name}:STRAIN")
        for name in ET_DETECTORS
    ]


def convert_to_pycbc(gwpy_series):
    return {series.name.partition(":")[0]: series.to_pycbc() for series in gwpy_series}


def split_out_of_order(gwpy_series):
    return [segment for series in gwpy_series for segment in (series[70_000:], series[:70_000])]


@pytest.mark.parametrize("convert_series", [list, convert_to_pycbc, split_out_of_order])
def test_search_matches_scan(gwpy_series, scanned, convert_series):
    result = search(convert_series(gwpy_series), slides=0)
    expected_triggers = [(trigger["id"], trigger["significant"]) for trigger in read_triggers(scanned)]
    assert [(trigger.id, trigger.significant) for trigger in result.triggers] == expected_triggers
    expected_scores = read_scores(scanned)
    assert result.scores.keys() == expected_scores.keys()
    np.testing.assert_array_equal(result.scores["gps_start"], expected_scores["gps_start"])
    np.testing.assert_allclose(result.scores["statistic"], expected_scores["statistic"], atol=1e-3)
    assert result.lost_s == read_summary(scanned)["lost_s"]


def test_single_series_with_gap_is_searched_without_modification(gwpy_series):
    series = gwpy_series[0].copy()
    series.value[60 * SAMPLE_RATE : 62 * SAMPLE_RATE] = np.nan
    original_samples = series.value.copy()
    result = search(series)
    assert set(result.scores["detectors"]) == {ET_DETECTORS[0]}
    assert result.lost_s["non_finite"] == 2
    np.testing.assert_array_equal(series.value, original_samples)


def test_import_loads_no_web_framework():
    script = "import sys, muse_online.api; print(*sys.modules)"
    module_names = set(subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60).split())
    assert "muse_online.api" in module_names
    assert not module_names & {"fastapi", "starlette", "uvicorn"}

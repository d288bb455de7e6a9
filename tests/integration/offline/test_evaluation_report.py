"""The files that `muse evaluate` writes for two models and one catalog waveform."""

import json
import re

import numpy as np
import pytest
from scipy.special import expit

from support.outputs import get_values, read_csv
from support.processes import render_in_browser, requires_chromium, run_muse

MODEL_NAMES = ("et-2l-45", "et-triangle")
INJECTION_COUNT = 60
FIGURE_COUNT = 6
CATALOG = """
[[waveform]]
name = "chirp"
file = "chirp.dat"
unit = "strain"
distance_kpc = 10
credit = "<b>synthetic</b>"
"""


def write_chirp_catalog(directory):
    times = np.arange(0, 0.3, 1e-4)
    envelope = 1e-22 * np.sin(np.pi * times / 0.3)
    phase = 2 * np.pi * (150 * times + 1200 * times**2)
    np.savetxt(directory / "chirp.dat", np.c_[times, envelope * np.cos(phase), envelope * np.sin(phase)])
    (directory / "catalog.toml").write_text(CATALOG)
    return directory / "catalog.toml"


def read_model_rows(path, model_name):
    return [row for row in read_csv(path) if row["model"] == model_name]


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("evaluation")
    options = ["--catalog", write_chirp_catalog(directory), "--injections", INJECTION_COUNT]
    run_muse("evaluate", *MODEL_NAMES, *options, "--output", directory / "report")
    return directory / "report"


@pytest.fixture(params=MODEL_NAMES)
def model_summary(request, report_directory):
    results = json.loads((report_directory / "results.json").read_text())
    (summary,) = [summary for summary in results["models"] if summary["model"] == request.param]
    return summary


@pytest.fixture
def waveform_summary(model_summary):
    (summary,) = model_summary["waveforms"]
    return summary


@pytest.fixture
def injection_rows(report_directory, model_summary):
    return read_model_rows(report_directory / "injections.csv", model_summary["model"])


@pytest.fixture(scope="module")
def rendered_page(report_directory, tmp_path_factory):
    """The report's DOM, with the number of decoded images as its title."""
    page = (report_directory / "report.html").read_text()
    script = "<script>onload = () => document.title = [...document.images].filter(i => i.naturalWidth).length</script>"
    return render_in_browser(page + script, tmp_path_factory.mktemp("browser"))


def test_models_use_same_injections(report_directory):
    first_rows, second_rows = (read_model_rows(report_directory / "injections.csv", name) for name in MODEL_NAMES)
    assert get_values(first_rows, "distance_kpc") == get_values(second_rows, "distance_kpc") != []


def test_signal_windows_contain_injections(injection_rows):
    assert all(0 <= float(row["offset_s"]) <= 3.61 for row in injection_rows)


def test_confusion_matrix_matches_injection_table(model_summary, injection_rows):
    statistics = [float(row["statistic"]) for row in injection_rows if row["campaign"] == "population"]
    detection_count = int(np.sum(expit(statistics) > model_summary["theta_star"]))
    assert model_summary["confusion"]["true_positive"] == detection_count
    assert model_summary["confusion"]["false_negative"] == 2 * INJECTION_COUNT - detection_count


def test_false_alarm_probability_is_low(model_summary):
    assert model_summary["false_alarms"]["value"] < 0.15


def test_sensitivity_table_matches_results(report_directory, model_summary, waveform_summary):
    (row,) = read_model_rows(report_directory / "reach.csv", model_summary["model"])
    assert float(row["d50_kpc"]) == waveform_summary["d50_kpc"]["value"]


def test_far_threshold_reduces_d50(waveform_summary):
    assert waveform_summary["d50_one_a_day_kpc"]["value"] < waveform_summary["d50_kpc"]["value"]


def test_snr50_is_in_expected_range(waveform_summary):
    assert 6 < waveform_summary["snr50"]["value"] < 18


def test_page_is_self_contained(report_directory):
    page = (report_directory / "report.html").read_text()
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * FIGURE_COUNT


@requires_chromium
def test_browser_decodes_all_figures(rendered_page):
    assert f"<title>{FIGURE_COUNT}</title>" in rendered_page


@requires_chromium
def test_catalog_text_is_escaped(rendered_page):
    assert "&lt;b&gt;synthetic" in rendered_page

"""A scan's report.html."""

import re
import shutil

import pytest

from support.outputs import find_loudest, read_triggers
from support.processes import render_in_browser, requires_chromium, run_muse


@pytest.fixture(scope="module")
def scan_directory(frames, tmp_path_factory):
    """A scan with time slides, of frames that include an invalid file with markup in its name."""
    directory = tmp_path_factory.mktemp("report")
    shutil.copytree(frames, directory / "frames").joinpath("<b>invalid.gwf").write_text("not a frame")
    run_muse("scan", directory / "frames", "--output", directory / "scan")
    return directory / "scan"


@pytest.fixture(scope="module")
def report_html(scan_directory):
    return (scan_directory / "report.html").read_text()


def test_only_resources_are_embedded_spectrograms(report_html, scan_directory):
    image_count = min(len(read_triggers(scan_directory)), 6)
    assert re.findall(r'(?:src|href)="(\w+)', report_html) == ["data"] * image_count


def test_file_names_are_escaped(report_html):
    assert "&lt;b&gt;invalid.gwf" in report_html


def test_loudest_trigger_is_listed(report_html, scan_directory):
    assert find_loudest(read_triggers(scan_directory))["id"] in report_html


@requires_chromium
def test_charts_are_drawn_in_a_browser(report_html, tmp_path):
    count_lines = "[...document.querySelectorAll('.chart .line')].filter(line => line.getBBox().width > 100).length"
    dom = render_in_browser(f"{report_html}<script>onload = () => document.title = {count_lines}</script>", tmp_path)
    assert "<title>4</title>" in dom  # two ASDs, the score and the background

"""Downloads from a mock GWOSC server."""

import shutil
import time
from email.utils import formatdate

import numpy as np
import pytest

from muse_online.config.settings import Settings
from muse_online.errors import MuseError
from muse_online.frames.discovery import discover_frames
from muse_online.frames.gwosc import GWOSC_DETECTORS, fetch_strain_files, select_gwosc_detectors
from support.mock_gwosc import EVENT, STARTS
from support.strain import write_gwosc

MIB = 2**20


@pytest.fixture
def delays_s(gwosc, monkeypatch):
    """The arguments of `time.sleep`, which returns at once."""
    delays_s = []
    monkeypatch.setattr(time, "sleep", delays_s.append)
    return delays_s


@pytest.mark.parametrize("supports_ranges", [True, False])
def test_interrupted_download_is_resumed_by_next_call(gwosc, supports_ranges):
    gwosc.truncation_sizes = [MIB + 5, 0, 0, 0]
    gwosc.supports_ranges = supports_ranges
    with pytest.raises(MuseError, match="repeat the command to resume"):
        fetch_strain_files(EVENT, ["H1"], gwosc.host)
    (path,) = fetch_strain_files(EVENT, ["H1"], gwosc.host)
    assert path.read_bytes() == (gwosc.archive_directory / path.name).read_bytes()
    assert gwosc.downloads[-1] == (path.name, MIB if supports_ranges else 0)


def test_invalid_download_is_not_cached(gwosc, tmp_path):
    valid_directory = gwosc.archive_directory
    gwosc.archive_directory = shutil.copytree(valid_directory, tmp_path / "invalid")
    for path in gwosc.archive_directory.iterdir():
        path.write_text("<html>Down for maintenance</html>")
    with pytest.raises(MuseError, match="/archive/H-H1"):
        fetch_strain_files(EVENT, ["H1"], gwosc.host)
    gwosc.archive_directory = valid_directory
    assert fetch_strain_files(EVENT, ["H1"], gwosc.host)[0].stat().st_size > MIB


@pytest.mark.parametrize(
    ("gwosc_request", "expected_message"),
    [("GW991231", "has no event named GW991231"), ((5, 10), "has no H1 or L1 or V1 strain between")],
)
def test_request_without_data_raises_error(gwosc, gwosc_request, expected_message):
    with pytest.raises(MuseError, match=expected_message):
        fetch_strain_files(gwosc_request, GWOSC_DETECTORS, gwosc.host)


@pytest.mark.parametrize(
    ("gwosc_request", "expected_message"),
    [
        ("../x", "expected an event name"),
        ("20 10", "after the start"),
        ("0 1e9", "within 31 days"),
        ("10 20 30", "got 3 times"),
        ([20150914, 20150915], "ambiguous"),
        ("2015-09-14 09:40", "a start and an end"),
        ("2015-09-14 09:40 CET 2015-09-14 10:00 CET", "'CET' is neither"),
    ],
)
def test_invalid_request_is_rejected(gwosc_request, expected_message):
    with pytest.raises(MuseError, match=expected_message):
        Settings.from_values({"gwosc": gwosc_request}, "test")


@pytest.mark.parametrize(
    "gwosc_request",
    [
        ["14 Sep 2015 09:49:43", "GPS 1126259462"],
        "2015-09-14 09:49:43 UTC  2015/09/14 9:50:45",
        ["Sep", "14,", "2015", "09:49:43", "GPS", "1126259462"],
    ],
)
def test_span_with_spaces_is_parsed(gwosc_request):
    assert Settings.from_values({"gwosc": gwosc_request}, "test").gwosc == (1126259400, 1126259462)


def test_event_name_is_normalised():
    assert Settings.from_values({"gwosc": " gw150914-V3"}, "test").gwosc == "GW150914-v3"


def test_download_honours_retry_after(gwosc, delays_s, caplog):
    gwosc.download_errors = [(429, 7), (503, formatdate(time.time() + 120, usegmt=True)), (503, None), (429, "soon")]
    (path,) = fetch_strain_files(EVENT, ["H1"], gwosc.host)
    assert path.read_bytes() == (gwosc.archive_directory / path.name).read_bytes()
    assert delays_s == [7, pytest.approx(120, abs=10), 4, 8]
    assert "HTTP 429 Too Many Requests; retrying in 7 s" in caplog.text


def test_listing_honours_retry_after(gwosc, delays_s):
    gwosc.listing_errors = [(429, 7), (503, 3)]
    assert len(fetch_strain_files(STARTS, ["H1"], gwosc.host)) == 1
    assert delays_s == [7, 3]


@pytest.mark.parametrize(
    ("errors_name", "error", "expected_message", "expected_retry_count"),
    [
        ("download_errors", (503, 1), "HTTP 503 Service Unavailable after 9 attempts", 8),
        ("download_errors", (429, 3600), "HTTP 429 Too Many Requests with Retry-After 3600", 0),
        ("download_errors", (404, None), "HTTP 404 Not Found", 0),
        ("listing_errors", (429, 1), "HTTP 429 Too Many Requests after 10 attempts", 9),
        ("listing_errors", (403, None), "HTTP 403 Forbidden", 0),
    ],
)
def test_persistent_error_reports_status_code(
    gwosc, delays_s, errors_name, error, expected_message, expected_retry_count
):
    setattr(gwosc, errors_name, [error] * 20)
    with pytest.raises(MuseError, match=expected_message):
        fetch_strain_files(STARTS, ["H1"], gwosc.host)
    assert len(delays_s) == expected_retry_count


@pytest.mark.parametrize("gwosc_request", [EVENT, (STARTS[1], STARTS[1] + 8)])
def test_kagra_and_geo_files_are_fetched(gwosc, tmp_path, gwosc_request):
    gwosc.archive_directory = tmp_path
    strain = np.random.default_rng(0).normal(0, 1e-21, 8 * 4096)
    for name in "G1", "H1", "K1":
        write_gwosc(tmp_path / f"{name[0]}-{name}_GWOSC_O3GK_4KHZ_R1-{STARTS[1]}-4096.hdf5", strain, STARTS[1], name)
    detectors = select_gwosc_detectors({"K1": (), "GEO600": ("G1",)})
    frame_index = discover_frames(fetch_strain_files(gwosc_request, detectors, gwosc.host), worker_count=1)
    assert sorted(frame_index.recordings) == ["G1", "K1"]


def test_model_without_open_data_is_rejected():
    with pytest.raises(MuseError, match="but the model is for ET1_SARD"):
        select_gwosc_detectors({"ET1_SARD": ("E1",)})

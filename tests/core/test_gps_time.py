import time

import pytest
from gwpy.time import from_gps
from hypothesis import given
from hypothesis import strategies as st

from muse_online.core.gps_time import gps_to_utc, parse_time


@pytest.fixture
def non_utc_time_zone():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("TZ", "CET-1")
        time.tzset()
        yield
    time.tzset()


@given(st.integers(630_000_000, 1_450_000_000))
def test_utc_matches_gwpy_and_round_trips(gps_second):
    assert gps_to_utc(gps_second + 0.25) == from_gps(gps_second).strftime("%Y-%m-%dT%H:%M:%S.250Z")
    assert parse_time(gps_to_utc(gps_second + 0.25)) == pytest.approx(gps_second + 0.25, abs=1e-6)


def test_leap_second_round_trips():
    assert gps_to_utc(1167264017.5) == "2016-12-31T23:59:60.500Z"
    assert parse_time("2016-12-31T23:59:60.5Z") == pytest.approx(1167264017.5, abs=1e-6)


def test_time_beyond_leap_second_table_is_converted():
    assert gps_to_utc(1577491218) == "2030-01-01T00:00:00.000Z"


@pytest.mark.parametrize(
    "text", ["1126259462", "2015-09-14T09:50:45", "2015-09-14 09:50:45z", "2015-09-14T11:50:45+02:00"]
)
def test_parse_time_accepts_gps_and_iso_formats(text):
    assert parse_time(text) == 1126259462


@pytest.mark.parametrize("text", ["nan", "inf", "14/09/2015", "", "0001-01-01T00:00:00+14:00"])
def test_parse_time_rejects_invalid_text(text):
    with pytest.raises(ValueError, match="time"):
        parse_time(text)


@pytest.mark.parametrize(
    "text",
    [
        "GPS 1577578818",
        " gps  1577578818.000 ",
        "GPS time 1577578818",
        "1.577578818e+09",
        "2030-01-02 00:20:00 UTC",
        "  2030-01-02 \t 00:20  ",
        "2030-01-02\N{NO-BREAK SPACE}00:20:00.0 UTC",
        "2030-01-02_00:20:00",
        "2030-01-02T00:20:00,000Z",
        "20300102T002000Z",
        "2030/01/02 0:20",
        "2030.1.2 0:20",
        "2 Jan 2030 00:20",
        "02-Jan-2030 00:20:00",
        "January 2nd, 2030, 12:20 am",
        "Wed, 02 Jan 2030 00:20:00 GMT",
        "Wed Jan  2 00:20:00 UTC 2030",
        "2030-01-01 19:20 -0500",
        "2030-01-02 02:20 UTC+2",
        "2030-01-02 05:50 GMT+05:30",
    ],
)
def test_typed_time_is_parsed_in_any_local_time_zone(text, non_utc_time_zone):
    assert parse_time(text) == 1577578818


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2030-01-01", 1577491218),
        ("2030-01-01T00:00:00.123456789Z", 1577491218.123456),
        ("1 Jan 2017 0:59:60.25 +01:00", 1167264017.25),
        ("GPS 20300101", 20300101),
        ("20300101.0", 20300101),  # as a page cursor holds it
        ("100", 100),
    ],
)
def test_boundary_form_is_parsed(text, expected):
    assert parse_time(text) == expected


@pytest.mark.parametrize("text", ["20300101", "01022030", "01/02/2030", "1.2.2030 00:20", "30-01-02"])
def test_ambiguous_time_error_has_example(text):
    with pytest.raises(ValueError, match=r"is ambiguous.*'2030-01-01 00:20:00 UTC'"):
        parse_time(text)


@pytest.mark.parametrize(
    "text",
    [
        "Jan 2030",
        "2030-01",
        "1 Jan",
        "1 Jan 30",
        "00:20",
        "1 2 2030",
        "2030-13-01",
        "2030-02-30",
        "2030-01-01 00:20 CET",
        "2030-01-01 00:20 GPS",
        "2030-01-01 00:20 +99:00",
        "2030-01-01T00:20:00 02:00",  # the + of an offset, unescaped in a URL
        "GPS 2030-01-01",
    ],
)
def test_incomplete_or_invalid_time_is_not_guessed(text):
    with pytest.raises(ValueError, match=r"neither GPS seconds nor.*'GPS 1577492418'"):
        parse_time(text)

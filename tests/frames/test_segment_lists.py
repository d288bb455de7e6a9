import pytest

from muse_online.errors import MuseError
from muse_online.frames.segment_lists import read_segment_list


@pytest.mark.parametrize(
    "text",
    [
        "1126259400 1126259462\n",
        "1126259400 1126259462 62\n",
        "# seg\tstart\tstop\tduration\n0\t1126259400\t1126259462\t62\n",
        "0 1126259400 1126259462",
        "\ufeffO1 segments\r\nStart,End\r\n\r\n1126259400,1126259462\r\n,\r\n",
        "start;end\n2015-09-14 09:49:43;2015-09-14T09:50:45Z\n",
        "2015-09-14 09:49:43 UTC   2015-09-14  09:50:45 UTC  62\n",
        "GPS 1126259400\tGPS 1126259462\n",
        "Exported 14 Sep 2015\nstart,end\n2015/09/14 9:49:43,14 Sep 2015 09:50:45\n",
        '1,"Sep 14, 2015, 9:49:43 AM",GPS 1126259462,62\n',
        "2015-09-14,09:49:43,2015-09-14,09:50:45\n",
        "2015-09-14 09:49:43,1126259462\n",
        "2015-09-14 09:49:43,0;1126259462,0\n",
        "1.126259400000000000e+09 1.126259462000000000e+09\n",
    ],
)
def test_common_formats_are_parsed(tmp_path, text):
    (tmp_path / "segments").write_text(text, newline="")
    assert read_segment_list(tmp_path / "segments") == [(1126259400, 1126259462)]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("100 200\n300 50\n", "line 2: the end must come after the start"),
        ("100 200 7\n", "line 1: the last column is not the end minus the start"),
        ("1 2 3 4 5\n", "line 1: 5 columns"),
        ("start,end\n1400000000,\n1400000060,1400000096\n", "line 2: a value is missing"),
        ("1400000000\n\n1400000010\n1400000060 1400000096\n", "line 1: a value is missing"),
        ("start,end\n100,\n160,196\n", "line 2: looks like a data row"),
        ("start,end\n,1 Jan 2030\n\n2 Jan 2030,3 Jan 2030\n", "line 2: looks like a data row"),
        ("1400000000 open\n# next\n1400000060 1400000096\n", "line 1: 'open' is neither"),
        ("2030-01-01 00:20 CET,2030-01-01 00:30 CET\n", "line 1: 'CET' is neither"),
        ("start,end\n01/02/2030,01/03/2030\n", "line 2: time '01/02/2030' is ambiguous"),
        ("20300101 20300102\n", "line 1: time '20300101' is ambiguous"),
        ("start,end\n47484.0139,47484.0278\n", "line 2: start 47484.0139 looks like a spreadsheet date serial"),
        ("1577491218,1577491318\n47484,1577592418\n", "line 2: start 47484 looks like a spreadsheet date serial"),
        ("1.12626E+09,1.12627E+09\n", "line 1: time '1.12626E.09' has too few digits"),
    ],
)
def test_invalid_row_is_reported_with_line_number(tmp_path, text, expected_message):
    (tmp_path / "segments").write_text(text)
    with pytest.raises(MuseError, match=expected_message):
        read_segment_list(tmp_path / "segments")


@pytest.mark.parametrize("text", ["GPS 47484 GPS 47584\n", "0 100\n47484 47584\n"])
def test_small_gps_time_is_not_a_date_serial(tmp_path, text):
    (tmp_path / "segments").write_text(text)
    assert read_segment_list(tmp_path / "segments")[-1] == (47484, 47584)

import pytest

from muse_online.errors import MuseError
from muse_online.utils.text_tables import read_table


@pytest.mark.parametrize(
    "text",
    [
        "0.5 -1.5e-101\n2 3\n",
        "\ufeffModel s15, 2019\r\nTime,h+\r\n\r\n0.5,-1.5E-101\r\n,\r\n2,3,\r\n",
        "15 solar masses\n# t h\n  0.5\t-1.5D-101  # first\n2\t3",
        't;h\n"0,5";"-1,5e-101"\n2;3\n',
        "#NAME 9.6\n0.5 -1.5e-101\n#REF the paper\n2 3\n",
        "2\n0.5 -1.5e-101\n2 3\n",
        "0,5\t-1,5e-101\n2\t3\n",
        "0.5, \N{MINUS SIGN}1.5-101\n2, 3\n",
    ],
)
def test_read_table_accepts_common_dialects(tmp_path, text):
    (tmp_path / "table.txt").write_text(text, newline="")
    assert read_table(tmp_path / "table.txt").values.tolist() == [[0.5, -1.5e-101], [2, 3]]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("# a\n1 2\n2 x\n", "line 3: 'x' is not a number"),
        ("1 2.0.0\n2 3\n3 4\n", "line 1: '2.0.0' is not a number"),
        ("f,asd\nn/a,1.5e-23\n2,3\n3,4\n", "line 2: looks like a data row"),
        ("start,end\n,1126259462\n1126259500,1126259600\n1126259700,1126259800\n", "line 2: looks like a data row"),
        ("t,h\nabout 0.5,1.5e-23\n2,3\n3,4\n", "line 2: looks like a data row"),
        ("f,asd\nn/a,1.5e-23\n\n2,3\n3,4\n", "line 2: looks like a data row"),
        ("f,asd\n10,\n20,3\n30,4\n", "line 2: looks like a data row"),
        ("0.5\n2 3\n3 4\n", "line 1: looks like a data row"),
        ("1,2\n#DIV/0!,3\n3,4\n", "line 2: 'DIV/0' is not a number"),
        ("1 2 3\n\n2 3\n", "line 3: 2 columns, but line 1 has 3"),
        ("1,2,3\n2,,3\n", "line 2: '' is not a number"),
        ("1 2\n2 nan\n", "line 2: a value is not finite"),
        ("words\nonly\n", "too few rows"),
    ],
)
def test_malformed_table_error_names_file_and_line(tmp_path, text, expected_message):
    (tmp_path / "bad.txt").write_text(text)
    with pytest.raises(MuseError, match=rf"bad\.txt[,:] {expected_message}"):
        read_table(tmp_path / "bad.txt")

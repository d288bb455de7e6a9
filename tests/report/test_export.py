import json
import math

import pytest
from gwpy.table import EventTable
from igwn_ligolw import lsctables
from igwn_ligolw.types import FormatFunc
from igwn_ligolw.utils import load_filename

from muse_online.core.trigger import Trigger
from muse_online.errors import MuseError
from muse_online.report.export import export_triggers
from support.outputs import read_csv

SPECIAL_CHARACTERS = '=SUM(1)"<a>&θ\\'


def make_trigger(**overrides):
    values = {
        "id": "1400000000000-e315df",
        "gps_time": 1400000000.123,
        "utc": "2024-05-17T16:53:02.123Z",
        "statistic": 12.345678912,
        "theta": 0.99,
        "far_hz": 1.2345678901234567e-07,  # does not round-trip with 16 significant digits
        "far_source": "calibration",
        "significant": True,
        "detectors": ["H1", "L1"],
        "snr": 21.5,
        "duration": 0.5,
        "central_frequency": 612.0,
        "bandwidth": 300.0,
        "model": "ligo-hl",
        "final": True,
        "flags": ["short_psd", "far_extrapolated"],
    }
    return Trigger.from_values(values | overrides, "test")


TRIGGERS = [
    make_trigger(),
    make_trigger(id="1400000009000-e315df", gps_time=1400000009.9996, significant=False, background_s=1e5, flags=[]),
]


def export_to_file(triggers, path):
    export_triggers(iter(triggers), None, path)
    return path


def read_sngl_burst_table(path):
    return lsctables.SnglBurstTable.get_table(load_filename(str(path)))


@pytest.mark.parametrize("triggers", [TRIGGERS, []])
def test_json_round_trips(tmp_path, triggers):
    records = json.loads(export_to_file(triggers, tmp_path / "triggers.JSON").read_text())
    assert [Trigger.from_values(record, "test") for record in records] == triggers


@pytest.mark.parametrize("suffix", ["csv", "h5", "hdf5"])
def test_gwpy_reads_every_field(tmp_path, suffix):
    table = EventTable.read(export_to_file(TRIGGERS, tmp_path / f"triggers.{suffix}"))
    assert table.colnames == [*json.loads(TRIGGERS[0].model_dump_json()), "time"]
    assert list(table["gps_time"]) == [trigger.gps_time for trigger in TRIGGERS]
    assert table["detectors"][0] == "H1,L1"
    assert table["flags"][0] == "short_psd,far_extrapolated"
    assert math.isnan(table["background_s"][0])
    assert table["background_s"][1] == 1e5


@pytest.mark.parametrize(("suffix", "options"), [("csv", {}), ("h5", {}), ("xml", {"tablename": "sngl_burst"})])
def test_gwpy_reads_empty_export(tmp_path, suffix, options):
    assert len(EventTable.read(export_to_file([], tmp_path / f"triggers.{suffix}"), **options)) == 0


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("csv", {}),
        ("h5", {}),
        # The sngl_burst schema has no `time` column, so the reader derives it from peak_time and peak_time_ns.
        ("xml", {"tablename": "sngl_burst", "columns": ["peak"], "rename": {"peak": "time"}, "use_numpy_dtypes": True}),
    ],
)
def test_gwpy_event_rate_finds_time_column(tmp_path, suffix, options):
    rate = EventTable.read(export_to_file(TRIGGERS, tmp_path / f"triggers.{suffix}"), **options).event_rate(4)
    assert rate.t0.value == pytest.approx(TRIGGERS[0].gps_time, rel=0, abs=1e-6)
    assert rate.value.tolist() == [0.25, 0, 0.25]


def test_ligolw_has_released_columns_and_exact_values(tmp_path):
    table = read_sngl_burst_table(export_to_file(TRIGGERS, tmp_path / "triggers.xml"))
    first_row, second_row = table
    columns = zip(table.columnnames, table.columntypes, strict=True)
    assert [(name, column_type, getattr(first_row, name)) for name, column_type in columns] == [
        ("event_id", "int_8s", 0),
        ("ifo", "lstring", "H1,L1"),
        ("search", "lstring", "muse"),
        ("peak_time", "int_4s", 1400000000),
        ("peak_time_ns", "int_4s", 123_000_000),
        ("start_time", "int_4s", 1399999999),
        ("start_time_ns", "int_4s", 873_000_000),
        ("duration", "real_4", 0.5),
        ("central_freq", "real_4", 612),
        ("bandwidth", "real_4", 300),
        ("snr", "real_4", 21.5),
        ("confidence", "real_4", 12.345678912),
        ("param_one_name", "lstring", "far_hz"),
        ("param_one_value", "real_8", 1.2345678901234567e-07),
        ("param_two_name", "lstring", "1400000000000-e315df"),
    ]
    assert (second_row.event_id, second_row.peak_time, second_row.peak_time_ns) == (1, 1400000010, 0)


def test_ligolw_export_restores_library_float_formats(tmp_path):
    expected = FormatFunc.copy()
    export_to_file(TRIGGERS, tmp_path / "triggers.xml")
    assert expected == FormatFunc


def test_ligolw_escapes_markup_and_removes_control_characters(tmp_path):
    trigger = make_trigger(id=f"\x00{SPECIAL_CHARACTERS}", detectors=[f"\x1b{SPECIAL_CHARACTERS}"])
    (row,) = read_sngl_burst_table(export_to_file([trigger], tmp_path / "triggers.xml"))
    assert row.ifo == row.param_two_name == SPECIAL_CHARACTERS


def test_csv_escapes_formulas_but_not_negative_numbers(tmp_path):
    trigger = make_trigger(detectors=["=SUM(1)"], statistic=-1.5)
    (row,) = read_csv(export_to_file([trigger], tmp_path / "triggers.csv"))
    assert (row["detectors"], row["statistic"]) == ("'=SUM(1)", "-1.5")


def test_stdout_defaults_to_table_with_escaped_control_characters(capsys):
    export_triggers([make_trigger(detectors=["\x1b[2J"], flags=[])], None, None)
    _, row = capsys.readouterr().out.splitlines()
    assert row.split()[2:] == ["12.35", "1.2e-07", "21.5", "612", "YES", r"\x1b[2J"]


def test_gracedb_files_match_stdout_lines(tmp_path, capsys):
    export_triggers(TRIGGERS, "gracedb", tmp_path)
    export_triggers(TRIGGERS, "gracedb", None)
    contents = [(tmp_path / f"{trigger.id}.json").read_text() for trigger in TRIGGERS]
    assert "".join(contents) == capsys.readouterr().out
    assert [json.loads(content)["gpstime"] for content in contents] == [trigger.gps_time for trigger in TRIGGERS]


def test_gracedb_file_name_quotes_path_separators(tmp_path):
    export_triggers([make_trigger(id="a/b")], "gracedb", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["a%2Fb.json"]


def test_unknown_suffix_is_rejected(tmp_path):
    with pytest.raises(MuseError, match="specify --format"):
        export_to_file(TRIGGERS, tmp_path / "triggers.dat")
    assert not list(tmp_path.iterdir())


def test_hdf5_to_stdout_is_rejected():
    with pytest.raises(MuseError, match="requires --output"):
        export_triggers(TRIGGERS, "hdf5", None)

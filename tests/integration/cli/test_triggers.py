"""`muse triggers` as a process. tests/report/test_export.py covers the contents of each format."""

import json

import pytest
from gwpy.table import EventTable

from support.outputs import read_triggers
from support.processes import get_error_message, run_muse, start_daemon, wait_for_replay_triggers


def query_triggers(*arguments):
    return json.loads(run_muse("triggers", *arguments, "--format", "json").stdout)


def test_daemon_state_directory_and_scan_return_same_triggers(frames, scanned, tmp_path):
    with start_daemon("run", frames, "--slides", 0, "--state", tmp_path) as (_, client):
        _, second, third = (trigger for trigger in wait_for_replay_triggers(client) if trigger["significant"])
        filters = ["--start", second["utc"], "--end", third["gps_time"], "--max-far", 1e-5]
        assert query_triggers(client.base_url, *filters) == query_triggers(tmp_path, *filters) == [second]
    assert [trigger["id"] for trigger in query_triggers(scanned, *filters)] == [second["id"]]
    assert run_muse("triggers", tmp_path, "--significant").stdout.count("YES") == 3
    assert "no response from a MUSE daemon" in get_error_message("triggers", client.base_url)
    assert "neither a daemon's URL" in get_error_message("triggers", frames)


@pytest.mark.parametrize("max_far_hz", [1, 0])
def test_scan_exports_to_ligolw_without_overwriting(scanned, tmp_path, max_far_hz):
    output_path = tmp_path / "triggers.xml"
    run_muse("triggers", scanned, "--output", output_path, "--max-far", max_far_hz)
    expected = [trigger["far_hz"] for trigger in read_triggers(scanned) if trigger["far_hz"] <= max_far_hz]
    assert list(EventTable.read(output_path, tablename="sngl_burst")["param_one_value"]) == expected
    assert "already exists" in get_error_message("triggers", scanned, "--output", output_path)


def test_significant_triggers_export_to_gracedb_files(scanned, tmp_path):
    run_muse("triggers", scanned, "--significant", "--format", "gracedb", "--output", tmp_path)
    events = [json.loads(path.read_text()) for path in sorted(tmp_path.iterdir())]
    expected = [
        (trigger["gps_time"], trigger["far_hz"], trigger["snr"])
        for trigger in read_triggers(scanned)
        if trigger["significant"]
    ]
    assert [(event["gpstime"], event["far"], event["SNR"]) for event in events] == expected

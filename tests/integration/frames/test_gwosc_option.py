"""The `--gwosc` option of `muse scan` and `muse run`, with a mock GWOSC server."""

import pytest

from support.mock_gwosc import EVENT, FILE_DURATION_S, STARTS
from support.outputs import read_summary, read_triggers
from support.processes import run_muse, start_daemon, wait_for_replay_triggers


@pytest.fixture
def config_path(gwosc, tmp_path):
    path = tmp_path / "mirror.toml"
    path.write_text(f'gwosc_host = "{gwosc.host}"')
    return path


def test_event_is_downloaded_once_for_scan_and_replay(gwosc, config_path, tmp_path):
    output_directory = tmp_path / "scan"
    run_muse("scan", "--gwosc", EVENT.lower(), "--config", config_path, "--output", output_directory)
    summary = read_summary(output_directory)
    assert summary["model"] == "ligo-hl"
    assert summary["segments"][-1][1] == pytest.approx(STARTS[1] + FILE_DURATION_S, abs=0.3)
    expected_ids = [trigger["id"] for trigger in read_triggers(output_directory)]

    gwosc.shutdown()
    with start_daemon("run", "--gwosc", EVENT, "--config", config_path, cwd=tmp_path) as (_, client):
        assert [trigger["id"] for trigger in wait_for_replay_triggers(client)] == expected_ids
        assert client.get("/status").json()["livetime_s"] == summary["livetime_s"]
    assert [name[:4] for name, _ in gwosc.downloads] == ["H-H1", "L-L1"]


def test_scan_is_restricted_to_requested_span(gwosc, config_path, tmp_path):
    start_gps, end_gps, end_utc = STARTS[0] + 20, 1126259462, "2015-09-14T09:50:45"
    run_muse("scan", "--gwosc", start_gps, end_utc, "--config", config_path, "--output", tmp_path / "scan")
    summary = read_summary(tmp_path / "scan")
    assert summary["livetime_s"] + sum(summary["lost_s"].values()) == end_gps - start_gps
    assert len(gwosc.downloads) == 4

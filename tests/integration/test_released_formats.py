"""A bundle, a scan and a state directory written by release 499e85d. The last two are of strain/gwosc-gwf."""

import io
import json
import shutil
import sqlite3
import stat
from contextlib import closing

import h5py
import numpy as np
import pytest

from muse_online.store.state import open_state
from support.outputs import get_values, read_scores, read_summary, read_triggers
from support.processes import get_status, get_triggers, run_muse, start_daemon, wait_until
from support.strain import SAMPLE_RATE

SCORE_TOLERANCE = 1e-5


def copy_writable_tree(source, destination):
    shutil.copytree(source, destination)
    for path in destination, *destination.rglob("*"):
        path.chmod(path.stat().st_mode | stat.S_IWUSR)
    return destination


def fetch_rows(state_directory, query):
    with closing(sqlite3.connect(state_directory / "triggers.sqlite")) as connection:
        rows = connection.execute(query).fetchall()
    assert rows, query
    return rows


def read_json_rows(state_directory, table):
    return [json.loads(text) for (text,) in fetch_rows(state_directory, f"SELECT json FROM {table}")]


def read_schema(state_directory):
    queries = {
        "version": "PRAGMA user_version",
        "columns": "SELECT m.type, m.name, c.* FROM sqlite_schema m, pragma_table_xinfo(m.name) c",
        "indexes": """
            SELECT m.name, i.name, i."unique", i.origin, i.partial, c.*
            FROM sqlite_schema m, pragma_index_list(m.name) i, pragma_index_xinfo(i.name) c
        """,
        "definitions": "SELECT name, sql FROM sqlite_schema WHERE type IN ('index', 'view')",
    }
    return {name: set(fetch_rows(state_directory, query)) for name, query in queries.items()}


@pytest.fixture(scope="module")
def release(public_data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("release")
    for name in "bundle", "scan", "state":
        copy_writable_tree(public_data / "release-499e85d" / name, directory / name)
    return directory


@pytest.fixture(scope="module")
def scan_strain(public_data, release, tmp_path_factory):
    """A function that scans the release's strain with its bundle, and returns the output directory."""

    def run_scan(*options):
        output_directory = tmp_path_factory.mktemp("scan") / "output"
        arguments = public_data / "strain/gwosc-gwf", "--model", release / "bundle", "--device", "cpu"
        run_muse("scan", *arguments, "--output", output_directory, *options)
        return output_directory

    return run_scan


@pytest.fixture(scope="module")
def new_scan(scan_strain):
    """The released scan used OpenBLAS's AVX2 kernels. With its AVX-512 kernels, rounding changes scores by 2e-4."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
        return scan_strain()


@pytest.fixture(scope="module")
def client(release, tmp_path_factory):
    """A client for a live daemon that receives no frames, and so serves only a copy of the released state."""
    state_directory = copy_writable_tree(release / "state", tmp_path_factory.mktemp("daemon") / "state")
    options = "--watch", "--model", release / "bundle", "--state", state_directory
    with start_daemon("run", tmp_path_factory.mktemp("frames"), *options) as (_, client):
        wait_until(lambda: get_status(client)["model"])
        yield client


def test_bundle_reproduces_scores(release, new_scan):
    scores = read_scores(new_scan)
    expected_scores = read_scores(release / "scan")
    assert scores.keys() == expected_scores.keys()
    for name in "gps_start", "detectors", "threshold":
        np.testing.assert_array_equal(scores[name], expected_scores[name])
    for name in "statistic", "theta":
        np.testing.assert_allclose(scores[name], expected_scores[name], rtol=0, atol=SCORE_TOLERANCE)


def test_bundle_reproduces_trigger_ids_and_fars(release, new_scan):
    for name in "id", "far_hz", "background_s", "flags":
        assert get_values(read_triggers(new_scan), name) == get_values(read_triggers(release / "scan"), name)


def test_summary_has_the_released_keys(release, new_scan):
    summary = read_summary(new_scan)
    expected_summary = read_summary(release / "scan")
    assert summary.keys() >= expected_summary.keys()
    for name in "settings", "conditioning", "stage_s", "lost_s":
        assert summary[name].keys() >= expected_summary[name].keys()


def test_triggers_command_reads_scan(release):
    output = run_muse("triggers", release / "scan", "--format", "json").stdout
    assert json.loads(output) == read_triggers(release / "scan")


def test_triggers_command_reads_state(release):
    output = run_muse("triggers", release / "state", "--format", "json").stdout
    assert json.loads(output) == read_json_rows(release / "state", "triggers")


@pytest.mark.parametrize("name", ["scan", "state"])
def test_background_option_accepts_directory(release, scan_strain, name):
    (trigger,) = read_triggers(scan_strain("--background", release / name, "--slides", 0))
    with h5py.File(next((release / name).glob("background-*.h5"))) as file:
        assert trigger["background_s"] == file["H1,L1"].attrs["slid_s"]
    assert trigger["far_source"] != "calibration"


def test_daemon_serves_triggers(release, client):
    expected_triggers = read_json_rows(release / "state", "triggers")
    assert get_triggers(client) == expected_triggers
    assert [client.get(f"/triggers/{trigger['id']}").json() for trigger in expected_triggers] == expected_triggers


def test_daemon_serves_images(release, client):
    for trigger_id, png in fetch_rows(release / "state", "SELECT id, png FROM pictures"):
        assert client.get(f"/triggers/{trigger_id}/spectrogram.png").content == png


def test_daemon_serves_whitened_excerpts(release, client):
    for trigger_id, archive in fetch_rows(release / "state", "SELECT id, excerpt FROM pictures"):
        body = client.get(f"/triggers/{trigger_id}/whitened").json()
        with np.load(io.BytesIO(archive)) as excerpt:
            assert body["gps_start"] == excerpt["start"] / SAMPLE_RATE
            expected_samples = excerpt["samples"] * excerpt["scale"]
        np.testing.assert_allclose(list(body["whitened"].values()), expected_samples, atol=0.005)


def test_daemon_serves_notice_evidence_unchanged(public_data, release, client):
    for notice_id in get_values(read_json_rows(release / "state", "notices"), "id"):
        expected_content = (public_data / "release-499e85d/state/evidence" / f"{notice_id}.h5").read_bytes()
        assert client.get(f"/notices/{notice_id}/evidence.h5").content == expected_content


def read_evidence_contents(source):
    """Return every attribute and dataset by name."""
    with h5py.File(source) as file:
        contents = dict(file.attrs)
        file.visititems(
            lambda name, item: contents.update({name: (dict(item.attrs), item[:] if hasattr(item, "shape") else None)})
        )
    return contents | {"json": json.loads(contents["json"])}


def test_daemon_serves_trigger_evidence_with_the_upgraded_trigger(public_data, release, client):
    (trigger,) = read_json_rows(release / "state", "triggers")
    released = read_evidence_contents(public_data / "release-499e85d/state/evidence" / f"{trigger['id']}.h5")
    assert trigger["significant"] and not released["json"]["significant"]
    served = read_evidence_contents(io.BytesIO(client.get(f"/triggers/{trigger['id']}/evidence.h5").content))
    np.testing.assert_equal(served, released | {"json": trigger})


def test_daemon_serves_notices(release, client):
    expected_notices = read_json_rows(release / "state", "notices")
    assert client.get("/notices").json() == expected_notices
    for notice in expected_notices:
        report = client.get(f"/notices/{notice['id']}").json()
        assert report["notice"] == notice
        assert report["evidence"]
        assert report["lookback"]["searching"]


def test_daemon_serves_segments(release, client):
    body = client.get("/segments").json()
    segments = [
        (segment["start"] * SAMPLE_RATE, segment["end"] * SAMPLE_RATE, segment["state"])
        for segment in body["segments"] + body["lost"]
    ]
    assert sorted(segments) == fetch_rows(release / "state", "SELECT start, end, state FROM segments ORDER BY start")


def test_daemon_serves_lookback(release, client):
    (trigger,) = read_json_rows(release / "state", "triggers")
    lookback = client.get("/lookback", params={"time": trigger["gps_time"]}).json()
    assert lookback["triggers"] == [trigger]
    assert lookback["loudest"]["statistic"] == pytest.approx(trigger["statistic"], abs=SCORE_TOLERANCE)
    assert lookback["loudest"]["detectors"] == trigger["detectors"]


def test_daemon_loads_background(release, client):
    with h5py.File(next((release / "state").glob("background-*.h5"))) as file:
        assert get_status(client)["background_s"] == {name: group.attrs["slid_s"] for name, group in file.items()}


def test_new_database_has_the_released_schema(release, tmp_path):
    with open_state(tmp_path):
        pass
    assert read_schema(tmp_path) == read_schema(release / "state")

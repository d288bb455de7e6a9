"""A daemon started with MUSE_TOKEN."""

import json

import pytest

from support.processes import (
    get_error_message,
    get_status_codes,
    run_muse,
    start_daemon,
    wait_for_replay_triggers,
)

TOKEN = "test-token"


@pytest.fixture(scope="module")
def client(frames, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("MUSE_TOKEN", TOKEN)
        with start_daemon("run", frames, "--slides", 0, cwd=tmp_path_factory.mktemp("run")) as (_, client):
            monkeypatch.undo()
            yield client


def test_data_routes_require_the_token(client):
    assert get_status_codes(client, "/triggers", "/metrics") == [401, 401]


def test_health_probe_requires_no_token(client):
    assert client.get("/healthz").status_code == 200


def test_incorrect_token_is_rejected(client):
    assert client.get("/status", headers={"Authorization": "Bearer incorrect"}).status_code == 401


def test_triggers_command_sends_the_token(client, monkeypatch):
    monkeypatch.setenv("MUSE_TOKEN", TOKEN)
    monkeypatch.setitem(client.headers, "Authorization", f"Bearer {TOKEN}")
    expected = wait_for_replay_triggers(client)
    assert json.loads(run_muse("triggers", client.base_url, "--format", "json").stdout) == expected


def test_triggers_command_without_a_token_names_the_variable(client):
    assert "set MUSE_TOKEN" in get_error_message("triggers", client.base_url)

"""SIGINT or SIGTERM during a paced replay."""

import signal
from types import SimpleNamespace

import pytest

from support.outputs import get_values
from support.processes import get_status, get_triggers, start_daemon, wait_for_replay_triggers, wait_until


@pytest.fixture(scope="module", params=[signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def interrupted_run(request, frames, tmp_path_factory):
    config_path = tmp_path_factory.mktemp("interrupted") / "run.toml"
    config_path.write_text(f'paths = ["{frames}"]\nstate = "state"\nspeed = 20\n')
    with start_daemon("run", "--config", config_path) as (process, client):
        wait_until(lambda: get_triggers(client))
        assert client.get("/readyz").status_code == 200
        assert get_status(client)["state"] == "running"
        process.send_signal(request.param)
        return SimpleNamespace(config_path=config_path, exit_code=process.wait(10), log=process.stderr.read())


def test_daemon_exits_cleanly(interrupted_run):
    assert interrupted_run.exit_code == 0
    assert "Traceback" not in interrupted_run.log


def test_log_names_the_execution_provider(interrupted_run):
    assert "ExecutionProvider" in interrupted_run.log


def test_state_path_is_relative_to_the_config_file(interrupted_run):
    assert (interrupted_run.config_path.parent / "state/triggers.sqlite").exists()


def test_restart_with_another_stride_reports_each_trigger_once(interrupted_run, replay_triggers):
    with start_daemon("run", "--config", interrupted_run.config_path, "--speed", 0, "--stride", 0.25) as (_, client):
        assert get_values(wait_for_replay_triggers(client), "id") == get_values(replay_triggers, "id")

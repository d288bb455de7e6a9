"""`muse run --watch` started on a directory that already has 2000 s of frames."""

from types import SimpleNamespace

import pytest

from support.processes import run_muse, start_daemon, wait_until
from support.watched_frames import INITIAL_WARM_UP, assert_triggers_match_scan, get_lost_segments, wait_until_processed


def get_lost_seconds(client):
    return client.get("/segments").json()["lost_s"]


@pytest.fixture(scope="module")
def interrupted_run(tmp_path_factory):
    """Killed as soon as the newest frame has been processed."""
    directory = tmp_path_factory.mktemp("backlog")
    run_muse("simulate", "--output", directory / "frames", "--duration", 2000, "--injections", 5, "--snr", 50)
    arguments = ["run", directory / "frames", "--watch", "--slides", 0]
    with start_daemon(*arguments, cwd=directory) as (_, client):
        wait_until_processed(client, 2000)
        return SimpleNamespace(directory=directory, arguments=arguments, lost_seconds=get_lost_seconds(client))


def test_newest_frames_are_searched_before_the_backlog(interrupted_run):
    assert "backlog" in interrupted_run.lost_seconds


def test_backlog_is_completed_after_a_restart(interrupted_run, tmp_path):
    run_muse("scan", interrupted_run.directory / "frames", "--output", tmp_path, "--slides", 0)
    with start_daemon(*interrupted_run.arguments, cwd=interrupted_run.directory) as (_, client):
        wait_until(lambda: "backlog" not in get_lost_seconds(client))
        assert_triggers_match_scan(wait_until_processed(client, 2000), tmp_path)
        assert get_lost_segments(client) == [INITIAL_WARM_UP]

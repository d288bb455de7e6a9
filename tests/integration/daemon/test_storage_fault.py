"""A full disk, simulated with RLIMIT_FSIZE."""

import re
import resource
from types import SimpleNamespace

import pytest

from support.outputs import get_values, select_significant
from support.processes import get_status, get_triggers, start_daemon, wait_for_replay_triggers, wait_until
from support.watched_frames import FrameProducer, assert_triggers_match_scan, wait_until_processed

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="resource.prlimit is not available")


def set_file_size_limit(process, byte_count):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (byte_count, resource.RLIM_INFINITY))


@pytest.fixture(scope="module")
def faulted_run(live_source, tmp_path_factory):
    """Writes fail from 20 to 200 s. The daemon is killed once the fault has cleared."""
    producer = FrameProducer(
        live_source / "frames", tmp_path_factory.mktemp("watched"), tmp_path_factory.mktemp("state")
    )
    run = SimpleNamespace(daemon_arguments=producer.daemon_arguments)
    producer.deliver_frames(0, 20)
    with start_daemon(*producer.daemon_arguments) as (process, client):
        wait_until_processed(client, 20)
        set_file_size_limit(process, 0)
        producer.deliver_frames(20, 200)
        run.triggers = wait_until_processed(client, 200)
        run.status = get_status(client)
        run.metrics = client.get("/metrics").text
        set_file_size_limit(process, resource.RLIM_INFINITY)
        wait_until(lambda: not get_status(client)["storage_fault"])
        process.kill()
        run.log = process.stderr.read()
    return run


def test_results_that_are_unstored_at_exit_are_logged_and_recovered(live_source, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    state_directory = tmp_path / "state"
    state_directory.mkdir()
    blocking_file = state_directory / "evidence"  # prevents the creation of the evidence directory
    blocking_file.touch()
    with start_daemon("run", live_source / "frames", "--slides", 0, "--state", state_directory) as (process, client):
        significant_ids = get_values(select_significant(wait_for_replay_triggers(client)), "id")
        process.terminate()
        assert process.wait(10) == 1
        log = process.stderr.read()
    assert re.findall('Not stored at exit: significant trigger {"id":"([^"]+)"', log) == significant_ids
    assert str(tmp_path / "home") in log.splitlines()[-1]
    blocking_file.unlink()
    with start_daemon("run", "--watch", tmp_path / "home", "--state", state_directory) as (_, client):
        assert_triggers_match_scan(get_triggers(client), live_source / "scan")
        assert client.get(f"/triggers/{significant_ids[0]}/evidence.h5").is_success


def test_triggers_are_served_with_the_unstored_flag(faulted_run):
    assert [trigger["flags"][-1] for trigger in select_significant(faulted_run.triggers)] == ["unstored"] * 3


def test_fault_is_reported_in_status_metrics_and_log(faulted_run):
    assert "cannot write" in faulted_run.status["storage_fault"]
    assert "muse_storage_fault 1" in faulted_run.metrics
    assert "ERROR cannot write" in faulted_run.log


def test_results_are_stored_once_the_fault_clears(faulted_run, live_source):
    with start_daemon(*faulted_run.daemon_arguments) as (_, client):
        triggers = wait_until_processed(client, 200)
        assert_triggers_match_scan(triggers, live_source / "scan")
        assert not any("unstored" in trigger["flags"] for trigger in triggers)
        highest_snr_trigger = max(triggers, key=lambda trigger: trigger["snr"])
        assert client.get(f"/triggers/{highest_snr_trigger['id']}/evidence.h5").is_success

"""`muse run --watch` restarted after SIGKILL."""

from types import SimpleNamespace

import pytest

from support.outputs import get_values, read_summary, select_significant
from support.processes import start_daemon, wait_until
from support.watched_frames import FrameProducer, assert_triggers_match_scan, get_lost_segments, wait_until_processed


def run_until_killed_during_trigger(producer, start, end):
    producer.deliver_frames(start, end)
    with start_daemon(*producer.daemon_arguments) as (_, client):
        open_trigger = wait_until_processed(client, end)[-1]
        assert not open_trigger["final"]
        wait_until(lambda: client.get(f"/triggers/{open_trigger['id']}/evidence.h5").is_success)


def test_kills_during_supernovae_do_not_change_the_results(live_source, producer):
    run_until_killed_during_trigger(producer, 0, 48)
    run_until_killed_during_trigger(producer, 48, 108)
    producer.deliver_frames(108, 200)
    with start_daemon(*producer.daemon_arguments) as (_, client):
        assert_triggers_match_scan(wait_until_processed(client, 200), live_source / "scan")
        segments = [[segment["start"], segment["end"]] for segment in client.get("/segments").json()["segments"]]
    assert segments == read_summary(live_source / "scan")["segments"]


@pytest.fixture(scope="module")
def restarted_run(live_source, tmp_path_factory):
    """Killed at 48 s with an open trigger, then restarted with another model on frames from 80 to 120 s."""
    producer = FrameProducer(
        live_source / "frames", tmp_path_factory.mktemp("watched"), tmp_path_factory.mktemp("state")
    )
    producer.deliver_frames(0, 48)
    with start_daemon(*producer.daemon_arguments) as (_, client):
        (open_trigger,) = select_significant(wait_until_processed(client, 48))
    assert not open_trigger["final"]
    producer.delete_frames(0, 48)
    producer.deliver_frames(80, 120)
    with start_daemon(*producer.daemon_arguments, "--model", "et-2l-45-paper") as (_, client):
        significant = select_significant(wait_until_processed(client, 120))
        yield SimpleNamespace(client=client, open_trigger=open_trigger, significant=significant)


def test_open_trigger_of_the_previous_model_is_finalised(restarted_run):
    assert restarted_run.significant[0] == restarted_run.open_trigger | {"final": True}


def test_new_triggers_use_the_new_model(restarted_run):
    assert get_values(restarted_run.significant, "model") == ["et-2l-45", "et-2l-45-paper"]


def test_downtime_without_frames_is_a_gap(restarted_run):
    segments = restarted_run.client.get("/segments").json()
    assert segments["livetime_s"] + sum(segments["lost_s"].values()) == 119.96875
    assert get_lost_segments(restarted_run.client)[1][1:] == (80, "missing")


def test_lookback_keeps_the_scores_of_the_previous_model(restarted_run):
    lookback = restarted_run.client.get("/lookback", params={"time": restarted_run.open_trigger["gps_time"]}).json()
    assert lookback["loudest"]["model"] == "et-2l-45"

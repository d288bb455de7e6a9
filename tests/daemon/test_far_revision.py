"""Revision of a trigger's false-alarm rate as time slides extend the background."""

from types import SimpleNamespace

import pytest

from support.daemons import DURATION_S, load_bundle, make_frames, open_daemon, open_live_driver, replay_strain
from support.stores import read_all_triggers, record_changes

SLIDE_COUNT = 10
RESTART_S = 40


def find_loudest_trigger(state):
    return max(read_all_triggers(state), key=lambda trigger: trigger.statistic)


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    """A replay whose alert FAR needs more background than exists when the trigger becomes final."""
    with open_daemon(tmp_path_factory.mktemp("state"), slides=SLIDE_COUNT, alert_far_hz=1 / 350) as daemon:
        changes = record_changes(daemon.state)
        replay_strain(daemon, stride_s=8)
        trigger_id = find_loudest_trigger(daemon.state).id
        updates = [change.trigger for change in changes if change.trigger.id == trigger_id and change.trigger.final]
        yield SimpleNamespace(daemon=daemon, final_updates=updates)


def test_far_of_final_trigger_decreases_as_background_grows(replay):
    first, *_, last = replay.final_updates
    assert last.far_source == "timeslides"
    assert last.background_s > first.background_s
    assert last.far_hz < first.far_hz
    assert last.statistic == first.statistic
    assert replay.daemon.state.triggers.get_trigger(last.id) == last


def test_revision_makes_trigger_significant(replay):
    first, *_, last = replay.final_updates
    assert not first.significant
    assert last.significant
    assert replay.daemon.get_snapshot().totals.significant_count == 1
    assert replay.daemon.state.evidence.has_file(last.id)


def test_background_is_saved_at_end_of_replay(replay):
    def get_livetimes(backgrounds):
        return {subset: background.background_livetime_s for subset, background in backgrounds.items()}

    saved_livetimes = get_livetimes(replay.daemon.state.backgrounds.load_record(load_bundle()).backgrounds)
    assert saved_livetimes
    assert saved_livetimes == get_livetimes(replay.daemon.get_snapshot().backgrounds)


def test_revision_continues_after_restart(tmp_path):
    triggers = []
    for end_s in RESTART_S, DURATION_S:
        with open_live_driver(tmp_path, make_frames(0, end_s), slides=SLIDE_COUNT) as driver:
            driver.search_frames()
        with open_daemon(tmp_path) as daemon:
            triggers.append(find_loudest_trigger(daemon.state))
    before, after = triggers
    assert before.final
    assert after.id == before.id
    assert after.far_hz < before.far_hz

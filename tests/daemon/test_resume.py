"""A live daemon that is restarted while the supernova's trigger is provisional."""

from types import SimpleNamespace

import numpy as np
import pytest

from support.daemons import SUPERNOVA_S, make_frames, open_live_driver, read_stored_scores, read_timeline
from support.stores import read_all_triggers

RESTART_S = SUPERNOVA_S + 2
END_S = 44


def search_until(state_directory, end_s):
    with open_live_driver(state_directory, make_frames(0, end_s)) as driver:
        driver.search_frames()
        return SimpleNamespace(
            triggers=read_all_triggers(driver.state),
            scores=read_stored_scores(driver.state),
            timeline=read_timeline(driver.state),
            totals=driver.daemon.counters.get_totals(),
        )


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    state_directory = tmp_path_factory.mktemp("restarted")
    return SimpleNamespace(
        interrupted=search_until(state_directory, RESTART_S),
        resumed=search_until(state_directory, END_S),
        uninterrupted=search_until(tmp_path_factory.mktemp("uninterrupted"), END_S),
    )


def test_scores_match_uninterrupted_run(runs):
    np.testing.assert_array_equal(runs.resumed.scores.starts, runs.uninterrupted.scores.starts)
    np.testing.assert_allclose(runs.resumed.scores.statistics, runs.uninterrupted.scores.statistics, atol=1e-4)


def test_timeline_matches_uninterrupted_run(runs):
    assert runs.resumed.timeline == runs.uninterrupted.timeline


def test_only_time_after_stored_position_is_counted(runs):
    assert runs.resumed.totals.livetime_s == END_S - RESTART_S
    assert runs.resumed.totals.late_frame_count == 0


def test_provisional_trigger_becomes_final_under_its_id(runs):
    provisional = runs.interrupted.triggers[-1]
    assert not provisional.final
    assert provisional.id in [trigger.id for trigger in runs.resumed.triggers if trigger.final]
    assert [trigger.id for trigger in runs.resumed.triggers] == [trigger.id for trigger in runs.uninterrupted.triggers]


def test_provisional_trigger_is_finalised_if_its_frames_are_gone(tmp_path):
    provisional = search_until(tmp_path, RESTART_S).triggers[-1]
    with open_live_driver(tmp_path, make_frames(0, 1, shift_s=600), max_wait=1e-9) as driver:
        driver.search_frames()
        assert driver.state.triggers.get_trigger(provisional.id) == provisional.model_copy(update={"final": True})

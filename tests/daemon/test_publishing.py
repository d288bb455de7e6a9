"""The changes that a live daemon announces for one supernova."""

import json
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from muse_online.core.trigger import Trigger
from muse_online.store.database import DatabaseReader
from support.daemons import START_GPS, SUPERNOVA_S, make_frames, open_live_driver
from support.stores import record_changes
from support.strain import ET_DETECTORS, SAMPLE_RATE


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    state_directory = tmp_path_factory.mktemp("state")
    with open_live_driver(state_directory) as driver:
        reader = DatabaseReader(state_directory)
        stored_triggers = []

        def read_stored_triggers(changes):
            for change in changes:
                rows = reader.fetch_rows("SELECT json FROM triggers WHERE change = ?", change.number)
                stored_triggers.extend(Trigger.model_validate_json(text) for (text,) in rows)

        driver.state.add_listener(read_stored_triggers)
        changes = record_changes(driver.state)
        driver.search_frames(make_frames(0, SUPERNOVA_S - 2))
        driver.search_each_second(SUPERNOVA_S - 2, SUPERNOVA_S + 12)
        triggers = [change.trigger for change in changes]
        updates = [trigger for trigger in triggers if abs(trigger.gps_time - START_GPS - SUPERNOVA_S) < 2]
        yield SimpleNamespace(
            daemon=driver.daemon, state=driver.state, changes=changes, stored_triggers=stored_triggers, updates=updates
        )


def test_triggers_are_stored_before_they_are_announced(search):
    assert search.changes
    assert search.stored_triggers == [change.trigger for change in search.changes]


def test_trigger_is_provisional_then_final_under_one_id(search):
    *provisional_updates, final_update = search.updates
    assert {(trigger.id, trigger.final) for trigger in provisional_updates} == {(final_update.id, False)}
    assert final_update.final


def test_change_numbers_increase(search):
    numbers = [change.number for change in search.changes]
    assert numbers == sorted(set(numbers))


def test_updates_are_counted_once(search):
    totals = search.daemon.get_snapshot().totals
    assert totals.trigger_count == len({change.trigger.id for change in search.changes if change.trigger.final})
    assert totals.significant_count == 1


def test_preview_is_centred_on_the_trigger(search):
    trigger = search.updates[-1]
    excerpt = search.state.previews.read_excerpt(trigger.id)
    assert search.state.previews.read_image(trigger.id).startswith(b"\x89PNG")
    assert excerpt.start / SAMPLE_RATE == pytest.approx(trigger.gps_time - 1, abs=1e-3)
    assert excerpt.samples.shape == (len(ET_DETECTORS), 2 * SAMPLE_RATE)
    assert np.all(excerpt.samples.std(axis=1) > 0.8)


def test_evidence_is_rewritten_for_the_final_trigger(search):
    trigger = search.updates[-1]
    with h5py.File(search.state.evidence.get_path(trigger.id)) as file:
        assert json.loads(file.attrs["json"]) == trigger.model_dump(mode="json")
        assert sorted(file["strain"]) == sorted(file["psd"]) == sorted(ET_DETECTORS)

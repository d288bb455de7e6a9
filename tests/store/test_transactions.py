from muse_online.core.trigger import Flag
from muse_online.store.evidence import Evidence
from muse_online.store.state import open_state
from support.stores import make_trigger, read_all_triggers, record_changes

TRIGGER = make_trigger()


def test_deferred_changes_are_invisible_until_the_next_commit(tmp_path):
    with open_state(tmp_path) as state:
        changes = record_changes(state)
        with state.transaction(deferred=True):
            state.triggers.put_trigger(TRIGGER)
        assert changes == []
        assert read_all_triggers(state) == []
        with state.transaction():
            pass
        assert [change.trigger for change in changes] == read_all_triggers(state) == [TRIGGER]


def test_failed_commit_is_announced_as_unstored_and_retried(tmp_path):
    blocking_file = tmp_path / "evidence"  # prevents the creation of the evidence directory
    blocking_file.touch()
    with open_state(tmp_path) as state:
        changes = record_changes(state)
        with state.transaction():
            state.triggers.put_trigger(TRIGGER)
            state.evidence.add_file(TRIGGER.id, "{}", Evidence(TRIGGER.gps_time, [], {}))
        assert f"cannot write to {tmp_path}" in state.write_error
        expected_triggers = [make_trigger(flags=(Flag.UNSTORED,))]
        assert [change.trigger for change in changes] == read_all_triggers(state) == expected_triggers
        blocking_file.unlink()
    with open_state(tmp_path) as state:
        assert read_all_triggers(state) == [TRIGGER]
        assert state.evidence.has_file(TRIGGER.id)

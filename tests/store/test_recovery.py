"""Results that cannot be stored at exit, and their recovery at the next start."""

import shutil
import stat

import pytest

from muse_online.core.trigger import Flag
from muse_online.errors import MuseError
from muse_online.report.trigger_query import query_triggers
from muse_online.store import recovery
from muse_online.store.evidence import Evidence
from muse_online.store.recovery import find_recovery_files
from muse_online.store.state import open_state
from support.stores import make_trigger, read_all_triggers, record_changes, store_triggers

TRIGGER = make_trigger(significant=True, final=False)
STOP = 1000


@pytest.fixture
def state_directory(tmp_path, monkeypatch):
    """A state directory in which commits fail until `unblock_writes`. Recovery files go under `tmp_path`."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(recovery, "SHARED_DIRECTORIES", (tmp_path / "shared",))
    (tmp_path / "state").mkdir()
    (tmp_path / "state/evidence").touch()  # prevents the creation of the evidence directory
    return tmp_path / "state"


def unblock_writes(state_directory):
    (state_directory / "evidence").unlink()


def stage_results(state):
    with state.transaction():
        state.triggers.put_trigger(TRIGGER)
        state.evidence.add_file(TRIGGER.id, "{}", Evidence(TRIGGER.gps_time, [], {}))
        state.timeline.label_segment(0, 100, "searched")
        state.positions.set_position(STOP, 100)


def exit_with_unstored_results(state_directory):
    """Return the error message."""
    with pytest.raises(MuseError, match="cannot write") as error, open_state(state_directory) as state:
        stage_results(state)
    return str(error.value)


def test_results_are_recovered_once(state_directory):
    exit_with_unstored_results(state_directory)
    unblock_writes(state_directory)
    with open_state(state_directory) as state:
        assert read_all_triggers(state) == [TRIGGER]
        assert state.evidence.has_file(TRIGGER.id)
        assert state.timeline.read_segments(0, STOP, limit=10) == [(0, 100, "searched")]
        assert state.positions.read_positions() == {STOP: 100}
    assert find_recovery_files(state_directory) == []


def test_recovery_file_is_private_and_named_in_the_error(state_directory):
    message = exit_with_unstored_results(state_directory)
    (path,) = find_recovery_files(state_directory)
    assert str(path) in message
    assert stat.S_IMODE(path.parent.stat().st_mode) == stat.S_IRWXU


def test_significant_trigger_is_logged_at_once_and_at_exit(state_directory, caplog):
    exit_with_unstored_results(state_directory)
    assert caplog.text.count(TRIGGER.model_dump_json()) == 2


def test_next_directory_is_used_if_the_first_is_unwritable(state_directory, tmp_path):
    (tmp_path / "home").touch()
    exit_with_unstored_results(state_directory)
    (path,) = find_recovery_files(state_directory)
    assert path.is_relative_to(tmp_path / "shared")


def test_error_says_if_no_directory_is_writable(state_directory, tmp_path):
    (tmp_path / "home").touch()
    (tmp_path / "shared").touch()
    assert "No recovery file can be written" in exit_with_unstored_results(state_directory)


def test_directory_that_others_can_write_is_neither_read_nor_written(state_directory, tmp_path):
    exit_with_unstored_results(state_directory)
    (path,) = find_recovery_files(state_directory)
    path.parent.chmod(0o777)
    assert find_recovery_files(state_directory) == []
    assert str(tmp_path / "shared") in exit_with_unstored_results(state_directory)


def test_triggers_are_served_and_retained_if_writes_still_fail(state_directory):
    exit_with_unstored_results(state_directory)
    with pytest.raises(MuseError, match="cannot write"), open_state(state_directory) as state:
        changes = record_changes(state)
        with state.transaction():
            pass
    assert [(change.trigger.id, change.trigger.flags) for change in changes] == [(TRIGGER.id, (Flag.UNSTORED,))]
    unblock_writes(state_directory)
    with open_state(state_directory) as state:
        assert read_all_triggers(state) == [TRIGGER]


def test_old_recovery_file_reverts_nothing(state_directory, tmp_path):
    exit_with_unstored_results(state_directory)
    (path,) = find_recovery_files(state_directory)
    shutil.copy(path, tmp_path / "copy")
    unblock_writes(state_directory)
    final_trigger = make_trigger(significant=True)
    with open_state(state_directory) as state:
        state.positions.set_position(STOP, 200)
        store_triggers(state, final_trigger)
    shutil.copy(tmp_path / "copy", path)
    with open_state(state_directory) as state:
        assert read_all_triggers(state) == [final_trigger]
        assert state.positions.read_positions() == {STOP: 200}


def test_truncated_recovery_file_is_reported(state_directory, caplog):
    exit_with_unstored_results(state_directory)
    (path,) = find_recovery_files(state_directory)
    path.write_bytes(path.read_bytes()[:100])
    with open_state(state_directory):
        assert f"{path} cannot be read" in caplog.text


def test_earlier_exception_is_not_hidden(state_directory):
    with pytest.raises(ZeroDivisionError), open_state(state_directory) as state:
        stage_results(state)
        raise ZeroDivisionError
    assert len(find_recovery_files(state_directory)) == 1


def test_query_warns_of_unrecovered_results(state_directory, caplog):
    exit_with_unstored_results(state_directory)
    assert list(query_triggers(str(state_directory), None, None, None)) == []
    assert "are not listed until a daemon starts" in caplog.text

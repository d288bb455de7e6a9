"""`muse triggers` on a state directory without write permission."""

import json
import os
import shutil
import subprocess

import pytest

from muse_online.store.state import open_state
from support.processes import MUSE
from support.stores import make_trigger, store_triggers

TRIGGER = make_trigger()
# Without this capability, root is subject to write permissions as other users are.
UNPRIVILEGED_PREFIX = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.fixture(scope="module")
def state_copies(tmp_path_factory):
    """A copy that is made while the state is open has the files that a killed daemon leaves."""
    directory = tmp_path_factory.mktemp("read-only")
    with open_state(directory / "stopped") as state:
        store_triggers(state, TRIGGER)
        shutil.copytree(state.directory, directory / "killed")
        shutil.copytree(state.directory, directory / "no-wal-index", ignore=shutil.ignore_patterns("*-shm"))
    return directory


@pytest.mark.parametrize("name", ["stopped", "killed", "no-wal-index"])
def test_triggers_are_read_without_write_permission(state_copies, name):
    directory = state_copies / name
    contents = {path: path.read_bytes() for path in directory.iterdir()}
    for path in directory, *contents:
        path.chmod(0o555)
    command = [*UNPRIVILEGED_PREFIX, MUSE, "triggers", directory, "--format", "json"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == [TRIGGER.model_dump(mode="json")]
    assert {path: path.read_bytes() for path in directory.iterdir()} == contents

"""An evidence file's `json` follows its trigger."""

import io

import h5py
import numpy as np
import pytest

from muse_online.core.strain import Block, Stride
from muse_online.core.trigger import Trigger
from muse_online.server.routes.common import send_evidence_file
from muse_online.store.evidence import Evidence, get_evidence_segment
from muse_online.store.evidence_updater import EvidenceUpdater
from muse_online.store.state import open_state
from support.processes import wait_until
from support.stores import make_trigger
from support.strain import SAMPLE_RATE

ORIGINAL = make_trigger(significant=False)
UPGRADED = make_trigger(significant=True, far_hz=1e-9)
START, END = get_evidence_segment(ORIGINAL.gps_time)
SAMPLES = np.arange(END - START, dtype=float)


def store_evidence(state, trigger):
    evidence = Evidence(
        trigger.gps_time, [Stride(START, END, {"H1": Block(SAMPLES, SAMPLE_RATE)})], {"H1": np.zeros(3)}
    )
    with state.transaction():
        state.evidence.add_file(trigger.id, trigger.model_dump_json(), evidence)


def revise_trigger(state, trigger):
    with state.transaction():
        state.triggers.put_trigger(trigger, is_revision=True)


def read_trigger(content):
    with h5py.File(io.BytesIO(content)) as file:
        np.testing.assert_array_equal(file["strain/H1"], SAMPLES)
        return Trigger.model_validate_json(file.attrs["json"])


@pytest.fixture
def path(tmp_path):
    with open_state(tmp_path) as state:
        revise_trigger(state, ORIGINAL)
        store_evidence(state, ORIGINAL)
        return state.evidence.get_path(ORIGINAL.id)


def test_file_follows_an_upgrade_and_a_retraction(tmp_path, path):
    original_mtime_ns = path.stat().st_mtime_ns
    with open_state(tmp_path) as state:
        revise_trigger(state, UPGRADED)
        wait_until(lambda: read_trigger(path.read_bytes()) == UPGRADED)
        revise_trigger(state, ORIGINAL)
    assert read_trigger(path.read_bytes()) == ORIGINAL
    assert path.stat().st_mtime_ns == original_mtime_ns


def test_file_staged_with_an_outdated_trigger_is_updated(tmp_path, path):
    with open_state(tmp_path) as state:
        revise_trigger(state, UPGRADED)
        wait_until(lambda: read_trigger(path.read_bytes()) == UPGRADED)
        store_evidence(state, ORIGINAL)
    assert read_trigger(path.read_bytes()) == UPGRADED


def test_outdated_file_is_updated_at_start(tmp_path, path):
    outdated_content = path.read_bytes()
    with open_state(tmp_path) as state:
        revise_trigger(state, UPGRADED)
    path.write_bytes(outdated_content)
    with open_state(tmp_path):
        wait_until(lambda: read_trigger(path.read_bytes()) == UPGRADED)


def test_download_is_current_before_the_file_is_updated(tmp_path, path, monkeypatch):
    monkeypatch.setattr(EvidenceUpdater, "_update_file", lambda *_: True)
    with open_state(tmp_path) as state:
        revise_trigger(state, UPGRADED)
        assert read_trigger(send_evidence_file(state, UPGRADED.id).body) == UPGRADED


def test_corrupt_file_is_reported_and_left_unchanged(tmp_path, path, caplog):
    path.write_bytes(b"corrupt")
    with open_state(tmp_path) as state:
        assert send_evidence_file(state, ORIGINAL.id).path == path
    assert path.read_bytes() == b"corrupt"
    assert "cannot update" in caplog.text

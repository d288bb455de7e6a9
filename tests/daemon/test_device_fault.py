"""Injected CUDA failures. The fixed-shape sessions of the CUDA path run on the CPU."""

import itertools

import numpy as np
import pytest

from muse_online.errors import MuseError
from muse_online.inference import classifier, fixed_shapes, session
from muse_online.inference.session import CPU_PROVIDER, CUDA_PROVIDER
from muse_online.server.status import Status
from support.daemons import open_daemon, read_stored_scores, replay_strain

DURATION_S = 24
ERROR_MESSAGE = "CUDA failure 700: an illegal memory access was encountered"
FAILING_CALLS = {"warming": 1, "running": 40}  # the warm-up makes 18 calls


def inject_failure(monkeypatch, phase):
    call_numbers = itertools.count(1)
    run_batch = fixed_shapes._BoundSession.__call__

    def run_or_fail(self, inputs):
        if next(call_numbers) >= FAILING_CALLS.get(phase, np.inf):
            raise RuntimeError(ERROR_MESSAGE)
        return run_batch(self, inputs)

    for module in classifier, session:
        monkeypatch.setattr(module, "has_gpu", lambda: True)
        monkeypatch.setattr(module, "can_load_cuda", lambda _: phase != "loading")
    monkeypatch.setattr(classifier, "_cuda_classifiers", {})
    monkeypatch.setattr(session, "CUDA_PROVIDER", "unused")
    monkeypatch.setattr(fixed_shapes, "CUDA_PROVIDER", "unused")
    monkeypatch.setattr(fixed_shapes._BoundSession, "__call__", run_or_fail)


def run_search(state_directory, device):
    with open_daemon(state_directory, device=device) as daemon:
        replay_strain(daemon, DURATION_S)
        return Status.from_snapshot(daemon.get_snapshot()), read_stored_scores(daemon.state)


@pytest.fixture(scope="module")
def cpu_scores(tmp_path_factory):
    return run_search(tmp_path_factory.mktemp("state"), "cpu")[1]


def test_search_stays_on_cuda_without_a_failure(tmp_path, monkeypatch):
    inject_failure(monkeypatch, phase=None)
    status, _ = run_search(tmp_path, "auto")
    assert (status.execution_provider, status.device_fault) == (CUDA_PROVIDER, None)


@pytest.mark.parametrize("phase", ["loading", "warming", "running"])
def test_default_device_falls_back_and_loses_no_data(tmp_path, monkeypatch, caplog, cpu_scores, phase):
    inject_failure(monkeypatch, phase)
    caplog.set_level("INFO")
    status, scores = run_search(tmp_path, "auto")
    np.testing.assert_allclose(scores, cpu_scores, atol=1e-3, rtol=0)
    assert status.execution_provider == CPU_PROVIDER
    assert status.device_fault == (session.CUDA_LOAD_ERROR if phase == "loading" else ERROR_MESSAGE)
    assert caplog.text.count(status.device_fault) == 1
    assert (f"on {CUDA_PROVIDER}" in caplog.text) == (phase == "running")


@pytest.mark.parametrize("phase", ["loading", "warming", "running"])
def test_explicit_cuda_device_raises(tmp_path, monkeypatch, phase):
    inject_failure(monkeypatch, phase)
    with pytest.raises(MuseError, match="device is cuda, but"):
        run_search(tmp_path, "cuda")

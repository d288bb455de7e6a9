import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # xdist workers run in parallel
os.environ["MUSE_GCN_CLIENT_ID"] = os.environ["MUSE_GCN_CLIENT_SECRET"] = ""  # or each daemon would contact GCN

from pathlib import Path

import pytest
from hypothesis import settings

from muse_online.inference.classifier import open_classifier
from muse_online.inference.shipped import load_model
from support import mock_gwosc
from support.processes import run_muse

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    directory = Path(os.environ.get("MUSE_TEST_DATA", "unset"))
    if not (directory / "strain").is_dir():
        pytest.skip("MUSE_TEST_DATA is not set to the directory of public strain and waveforms")
    return directory.resolve()


@pytest.fixture(scope="session")
def classifier():
    return open_classifier(load_model("et-2l-45"))


@pytest.fixture(scope="session")
def frames(tmp_path_factory):
    """160 s of Einstein Telescope frames with three supernovae of SNR 40."""
    directory = tmp_path_factory.mktemp("simulated") / "frames"
    options = ["--duration", 160, "--injections", 3, "--snr", 40, "--file-duration", 32]
    run_muse("simulate", "--output", directory, *options)
    return directory


@pytest.fixture(scope="session")
def scanned(frames):
    """The scan of `frames`. `--slides 0` selects calibration rates: 160 s cannot reach the alert threshold."""
    run_muse("scan", frames, "--output", frames.parent / "scan", "--slides", 0)
    return frames.parent / "scan"


@pytest.fixture(scope="session")
def gwosc_archive(tmp_path_factory):
    return mock_gwosc.write_archive(tmp_path_factory.mktemp("archive"))


@pytest.fixture
def gwosc(gwosc_archive, tmp_path, monkeypatch):
    """A mock GWOSC server, with an empty download cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with mock_gwosc.serve_archive(gwosc_archive) as server:
        yield server

import hashlib

import pytest

from muse_online import __version__
from muse_online.errors import MuseError
from muse_online.utils import jobs
from muse_online.utils.atomic_files import CHECKPOINT_DIRECTORY_NAME

KEYED_CHUNKS = [("first", 1), ("second", 2), ("third", 3)]


def run_job(output_directory, function):
    with jobs.open_job(output_directory, workers=1) as job:
        return list(job.map_chunks(function, KEYED_CHUNKS, int, "Testing"))


def interrupt_at_third_chunk(chunk):
    if chunk == 3:
        raise KeyboardInterrupt
    return -chunk


@pytest.fixture
def interrupted_directory(tmp_path):
    """An output directory with the checkpointed results -1 and -2."""
    with pytest.raises(KeyboardInterrupt):
        run_job(tmp_path, interrupt_at_third_chunk)
    return tmp_path


def test_resumed_job_reuses_checkpoints(interrupted_directory):
    assert run_job(interrupted_directory, abs) == [-1, -2, 3]
    assert not list(interrupted_directory.iterdir())


def test_checkpoints_of_another_format_version_are_recomputed(interrupted_directory, monkeypatch):
    monkeypatch.setattr(jobs, "CHECKPOINT_FORMAT_VERSION", jobs.CHECKPOINT_FORMAT_VERSION + 1)
    assert run_job(interrupted_directory, abs) == [1, 2, 3]
    assert not list(interrupted_directory.iterdir())


def test_unversioned_checkpoints_are_recomputed(tmp_path):
    """Commit 499e85d hashed only the package version and the key."""
    checkpoint_directory = tmp_path / CHECKPOINT_DIRECTORY_NAME
    checkpoint_directory.mkdir()
    digest = hashlib.sha256(f"{__version__} first".encode()).hexdigest()
    (checkpoint_directory / f"{digest}.json").write_text("-1")
    assert run_job(tmp_path, abs) == [1, 2, 3]
    assert not list(tmp_path.iterdir())


def test_corrupt_checkpoint_error_names_file(interrupted_directory):
    checkpoint_path = next(interrupted_directory.rglob("*.json"))
    checkpoint_path.write_text("{")
    with pytest.raises(MuseError, match=f"{checkpoint_path.name}: corrupt checkpoint"):
        run_job(interrupted_directory, abs)

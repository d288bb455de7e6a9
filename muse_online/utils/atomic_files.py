"""Atomic creation and replacement of files and directories, and file locks."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from muse_online.errors import MuseError

CHECKPOINT_DIRECTORY_NAME = ".unfinished"
"""The subdirectory of an output directory in which a job stores its checkpoints."""


def require_unused_path(path: Path, *, directory: bool = True) -> None:
    """Raise `MuseError` if `path` exists. With `directory`, accept a directory that has at most checkpoints."""
    if not path.exists():
        return
    if directory and path.is_dir() and all(entry.name == CHECKPOINT_DIRECTORY_NAME for entry in path.iterdir()):
        return
    raise MuseError(f"{path} already exists; remove it or choose another output path")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path in the directory of `path`, and rename it to `path` if the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        shutil.rmtree(temporary_path, ignore_errors=True)
        temporary_path.unlink(missing_ok=True)


def write_durably(path: Path, content: bytes) -> None:
    """Replace `path` atomically, with an fsync before the rename so that a power failure cannot truncate it."""
    with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def lock_file(path: Path, error_message: str) -> Iterator[None]:
    """Hold an exclusive lock on `path`, or raise `MuseError(error_message)` if it is already locked.

    The operating system releases the lock if the process is killed.
    """
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MuseError(error_message) from None
        yield


@contextmanager
def create_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds. `path` must not exist."""
    require_unused_path(path, directory=False)
    with replace_atomically(path) as temporary_path:
        yield temporary_path


@contextmanager
def create_directory_atomically(path: Path) -> Iterator[Path]:
    """Yield a staging directory whose entries appear in `path` if the block succeeds.

    An existing empty `path` is filled instead of replaced, because it may be a mount point or a working directory.
    """
    require_unused_path(path)
    already_exists = path.exists()
    destination = path / ".output" if already_exists else path
    with replace_atomically(destination) as staging_directory:
        staging_directory.mkdir()
        yield staging_directory
    if already_exists:
        for entry in destination.iterdir():
            entry.rename(path / entry.name)
        destination.rmdir()

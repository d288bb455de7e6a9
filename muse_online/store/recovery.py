"""Recovery files: the changes that a daemon could not write to its state directory before it exited."""

import hashlib
import logging
import os
import plistlib
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from muse_online.utils.atomic_files import write_durably

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
SHARED_DIRECTORIES = (Path("/var/tmp"), Path("/dev/shm"))
"""Tried after the user's directories. The last is in memory, and so has space when every disk is full."""
_USER_DIRECTORIES = {"XDG_STATE_HOME": "~/.local/state", "XDG_CACHE_HOME": "~/.cache"}
_DIRECTORY_NAME = "muse-recovery"


class StagedStatement(NamedTuple):
    kind: str
    """The first part of the key under which it was staged."""
    sql: str
    parameters: tuple[Any, ...]
    log_message: str
    """Logged, unless empty, if the statement is still unstored at exit."""


class UnstoredChanges(NamedTuple):
    database_revision: str
    """Identifies the contents of the database to which the statements apply."""
    statements: list[StagedStatement]
    files: dict[str, bytes]
    """By path relative to the state directory."""


def write_recovery_file(state_directory: Path, changes: UnstoredChanges) -> Path | None:
    """Write `changes` to the first private directory that has space, and return the path, or None if none has."""
    content = plistlib.dumps(changes, fmt=plistlib.FMT_BINARY)  # unlike JSON, it holds SQLite's types, bytes included
    for path in _list_candidate_paths(state_directory):
        with suppress(OSError):
            path.parent.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
            if _is_private(path.parent):
                write_durably(path, content)
                return path
    return None


def find_recovery_files(state_directory: Path) -> list[Path]:
    """Return the recovery files of `state_directory`, oldest first."""
    paths = [path for path in _list_candidate_paths(state_directory) if _is_private(path.parent) and path.is_file()]
    return sorted(paths, key=os.path.getmtime)


def read_recovery_file(path: Path) -> UnstoredChanges | None:
    """Return the changes in `path`, or log an error and return None if it is unreadable."""
    try:
        return TypeAdapter(UnstoredChanges).validate_python(plistlib.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        log.error("%s cannot be read as a recovery file, and is ignored: %s", path, type(error).__name__)
        return None


def _list_candidate_paths(state_directory: Path) -> list[Path]:
    digest = hashlib.sha256(bytes(state_directory.resolve())).hexdigest()[:16]
    # Unlike `Path.expanduser`, this does not raise for a user with no home directory.
    directories = [
        Path(os.environ.get(variable) or os.path.expanduser(default), _DIRECTORY_NAME)  # noqa: PTH111
        for variable, default in _USER_DIRECTORIES.items()
    ]
    directories += [directory / f"{_DIRECTORY_NAME}-{os.geteuid()}" for directory in SHARED_DIRECTORIES]
    return [
        directory / f"{digest}.v{FORMAT_VERSION}.plist"
        for directory in dict.fromkeys(directories)
        if directory.is_absolute()
    ]


def _is_private(directory: Path) -> bool:
    """Return whether only this user can have written to `directory`, whose files contain SQL that is executed."""
    try:
        status = directory.lstat()
    except OSError:
        return False
    is_shared = status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not is_shared

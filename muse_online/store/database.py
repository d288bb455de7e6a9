"""The daemon's SQLite database. Writes that fail stay in memory and are retried."""

import logging
import sqlite3
import sys
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from muse_online.errors import MuseError
from muse_online.store.recovery import (
    StagedStatement,
    UnstoredChanges,
    find_recovery_files,
    read_recovery_file,
    write_recovery_file,
)
from muse_online.utils.atomic_files import write_durably

log = logging.getLogger(__name__)

DATABASE_FILE = "triggers.sqlite"
FORMAT_VERSION = 3
_EMPTY_VERSION = 0
# `triggers.kept` marks a trigger that has ever been significant. `lanes` holds each resumable session's position.
_SCHEMA = """
    CREATE TABLE triggers (
        id TEXT PRIMARY KEY, gps_time REAL NOT NULL, far_hz REAL NOT NULL, json TEXT NOT NULL,
        change INTEGER NOT NULL DEFAULT 0, kept INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX by_time ON triggers (gps_time, id, far_hz);
    CREATE INDEX by_change ON triggers (change);
    CREATE INDEX by_rate ON triggers (far_hz, gps_time, id);
    CREATE INDEX kept_by_time ON triggers (gps_time) WHERE kept;
    CREATE TABLE pictures (id TEXT PRIMARY KEY, written REAL NOT NULL, png BLOB NOT NULL, excerpt BLOB);
    CREATE INDEX pictures_by_age ON pictures (written);
    CREATE TABLE scores (start INTEGER, model TEXT, written REAL, windows BLOB NOT NULL, UNIQUE (start, model));
    CREATE INDEX scores_by_age ON scores (written);
    CREATE TABLE models (fingerprint TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE segments (start INTEGER PRIMARY KEY, end INTEGER NOT NULL, state TEXT NOT NULL);
    CREATE TABLE lanes (stop INTEGER PRIMARY KEY, position INTEGER NOT NULL);
    CREATE TABLE outbox (change INTEGER, receiver TEXT, body TEXT NOT NULL, PRIMARY KEY (receiver, change));
    CREATE TABLE notices (id TEXT PRIMARY KEY, gps_time REAL, json TEXT NOT NULL, original BLOB NOT NULL);
    CREATE VIEW real_notices AS SELECT * FROM notices WHERE NOT json_extract(json, '$.test');
"""
_REVISION_QUERY = """
    SELECT json_array(
        (SELECT max(change) FROM triggers),
        (SELECT json_array(count(), max(end)) FROM segments),
        (SELECT json_group_array(position) FROM lanes)
    )
"""
_PROGRESS_KINDS = ("segment", "position")
"""The statements that are valid only for the database revision, and the in-memory state, that they were staged for."""
_BUSY_TIMEOUT_S = 0.05
_RETRY_INTERVAL_S = 2
_LOG_INTERVAL_S = 60


class DatabaseReader:
    """Reads the database of a running, stopped or killed daemon. It needs no write permission and no disk space."""

    def __init__(self, state_directory: Path) -> None:
        self.path = state_directory / DATABASE_FILE
        ((self._version,),) = self.fetch_rows("PRAGMA user_version")
        if self._version > FORMAT_VERSION:
            raise MuseError(f"{self.path}: trigger database format {self._version} needs a newer MUSE")
        if self._version not in (_EMPTY_VERSION, FORMAT_VERSION):
            raise MuseError(
                f"{self.path}: trigger database format {self._version} was never released and cannot be read"
            )

    def fetch_rows(self, query: str, *parameters: object) -> list[Any]:
        # A daemon can start or stop between two queries, so each has its own connection.
        with self._translate_errors(), closing(self._connect_read_only()) as connection:
            return connection.execute(query, parameters).fetchall()

    def _connect_read_only(self) -> sqlite3.Connection:
        """Connect without creating the write-ahead log (`-wal`) or its index (`-shm`)."""
        path = self.path.resolve()
        uri = f"{path.as_uri()}?mode=ro"
        if not Path(f"{path}-wal").exists():  # stopped cleanly
            return sqlite3.connect(f"{uri}&immutable=1", uri=True)
        if Path(f"{path}-shm").exists():  # running or killed
            return sqlite3.connect(uri, uri=True)
        # A copy without the index. Exclusive mode builds one in memory, and `unix-none` omits the write lock.
        connection = sqlite3.connect(f"{uri}&vfs=unix-none", uri=True)
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise MuseError(f"{self.path}: {error}") from None


class Database(DatabaseReader):
    """Any thread can stage statements and files. A commit writes all staged statements or none."""

    def __init__(self, state_directory: Path) -> None:
        """Open or create the database, and store what an earlier run left in a recovery file."""
        self._thread_local = threading.local()
        super().__init__(state_directory)
        with self._translate_errors():
            self._writer = sqlite3.connect(
                self.path, isolation_level=None, check_same_thread=False, timeout=_BUSY_TIMEOUT_S
            )
            self._writer.execute("PRAGMA journal_mode = WAL")
            if self._version == _EMPTY_VERSION:
                self._writer.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
        self.lock = threading.RLock()
        self.write_error: str | None = None
        """Why the staged changes could not be written, until a retry succeeds."""
        self._staged_statements: dict[Hashable, StagedStatement] = {}
        self._staged_files: dict[Path, bytes] = {}
        self._needs_fsync = False
        self._next_retry_time = 0.0
        self._next_log_time = 0.0
        self._recovery_paths: list[Path] = []
        """The recovery files whose changes are staged."""
        self._recover_changes()

    def fetch_rows(self, query: str, *parameters: object) -> list[Any]:
        """Read through this thread's own connection, so that no reader blocks the search."""
        with self._translate_errors():
            if not hasattr(self._thread_local, "connection"):
                self._thread_local.connection = sqlite3.connect(self.path)
            rows: list[Any] = self._thread_local.connection.execute(query, parameters).fetchall()
            return rows

    def stage_statement(
        self, key: Hashable, statement: str, *parameters: object, durable: bool = False, log_message: str = ""
    ) -> None:
        """Stage `statement`, replacing any staged under `key`. A `durable` one must survive a power failure."""
        kind = str(key[0] if isinstance(key, tuple) else key)
        with self.lock:
            self._staged_statements[key] = StagedStatement(kind, statement, parameters, log_message)
            self._needs_fsync |= durable

    def get_staged_parameters(self, kind: str) -> list[tuple[Any, ...]]:
        with self.lock:
            return [statement.parameters for statement in self._staged_statements.values() if statement.kind == kind]

    def stage_file(self, path: Path, content: bytes) -> None:
        """Stage a file, which is written before the rows that refer to it."""
        with self.lock:
            self._staged_files[path] = content

    def commit(self) -> bool:
        """Write the staged changes, and return whether everything is stored."""
        with self.lock:
            if (self._staged_statements or self._staged_files) and time.monotonic() >= self._next_retry_time:
                try:
                    self._write_staged()
                except OSError as error:
                    self._record_write_error(error.strerror)
                except sqlite3.DatabaseError as error:
                    self._record_write_error(error)
            return self.write_error is None

    def close(self) -> None:
        """Commit. If that fails, write the staged changes to a recovery file and raise `MuseError`."""
        with self.lock, closing(self._writer):
            self._next_retry_time = 0
            error_message = None if self.commit() else f"{self.write_error}. {self._save_unstored_changes()}"
            self._thread_local = threading.local()  # closes the readers, so that the writer can truncate the WAL
        if error_message and sys.exception():  # which another exception would hide
            log.error("%s", error_message)
        elif error_message:
            raise MuseError(error_message)

    def _save_unstored_changes(self) -> str:
        """Log the staged statements' messages, write a recovery file, and return a description of the outcome."""
        directory = self.path.parent
        statements = list(self._staged_statements.values())
        for statement in statements:
            if statement.log_message:
                log.error("Not stored at exit: %s", statement.log_message)
        files = {str(path.relative_to(directory)): content for path, content in self._staged_files.items()}
        changes = UnstoredChanges(self._read_revision(), statements, files)
        path = write_recovery_file(directory, changes)
        if path is None and files:
            log.error("No recovery file can hold these files, which are lost: %s", ", ".join(files))
            path = write_recovery_file(directory, changes._replace(files={}))
        if path is None:
            return "No recovery file can be written either; the significant triggers are in the log"
        self._delete_recovery_files(except_path=path)
        return f"The unstored results are in {path}, and the next start with --state {directory} stores them"

    def _recover_changes(self) -> None:
        directory = self.path.parent
        for path in find_recovery_files(directory):
            changes = read_recovery_file(path)
            if changes is None:
                continue
            log.warning("Recovering the results that an earlier run could not store, from %s", path)
            is_current = changes.database_revision == self._read_revision()
            for index, statement in enumerate(changes.statements):
                if is_current or statement.kind not in _PROGRESS_KINDS:
                    self._staged_statements[path, index] = statement
            for name, content in changes.files.items():
                if is_current or not (directory / name).exists():
                    self._staged_files[directory / name] = content
            self._recovery_paths.append(path)
            self._needs_fsync = True
        if not self.commit():  # the search resumes from the stored progress, which these statements would contradict
            self._staged_statements = {
                key: statement
                for key, statement in self._staged_statements.items()
                if statement.kind not in _PROGRESS_KINDS
            }

    def _read_revision(self) -> str:
        """Return a value that changes as the search progresses, or an empty one if the database is unreadable."""
        with suppress(MuseError):
            ((revision,),) = self.fetch_rows(_REVISION_QUERY)
            return str(revision)
        return ""

    def _delete_recovery_files(self, except_path: Path | None = None) -> None:
        for path in self._recovery_paths:
            if path != except_path:
                with suppress(OSError):  # recovering the same file again is harmless
                    path.unlink()
        self._recovery_paths = []

    def _write_staged(self) -> None:
        for path, content in list(self._staged_files.items()):
            write_durably(path, content)
            del self._staged_files[path]
        # With NORMAL, a power failure can roll back the last transactions, and a restart searches that time again.
        self._writer.execute(f"PRAGMA synchronous = {'FULL' if self._needs_fsync else 'NORMAL'}")
        with self._writer:
            self._writer.execute("BEGIN")
            for statement in self._staged_statements.values():
                self._writer.execute(statement.sql, statement.parameters)
        self._delete_recovery_files()
        if self.write_error:
            log.warning("%s is writable again, and all pending results are stored", self.path.parent)
        self._staged_statements = {}
        self._needs_fsync = False
        self.write_error = None
        self._next_log_time = 0

    def _record_write_error(self, reason: object) -> None:
        now = time.monotonic()
        self.write_error = f"cannot write to {self.path.parent}: {reason}"
        self._next_retry_time = now + _RETRY_INTERVAL_S
        if now >= self._next_log_time:
            log.error("%s. The search continues, and its results are held in memory", self.write_error)
            self._next_log_time = now + _LOG_INTERVAL_S

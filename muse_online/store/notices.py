"""Neutrino notices, the queue of those whose strain is still to be saved, and the state of their feed."""

from contextlib import suppress

from muse_online.core.notice import FeedHealth, Notice
from muse_online.store.database import Database
from muse_online.utils.atomic_files import write_durably
from muse_online.utils.schema import Schema

_MAX_RECENT_NOTICES = 100
_ATTEMPTS_FILE = "kafka-attempts.json"


class ConnectionAttempts(Schema):
    """The Kafka connections since the last one that stayed up. Each one requests a token."""

    fingerprint: str = ""
    """Identifies the settings and credentials."""
    count: int = 0
    latest_time: float = 0.0
    """In Unix seconds."""


class NoticeStore:
    def __init__(self, database: Database) -> None:
        self.feed_health: FeedHealth | None = None
        """None unless the daemon subscribes to notices."""
        self._database = database
        self._attempts_path = database.path.with_name(_ATTEMPTS_FILE)
        self._recent: dict[str, Notice] = {}
        self._pending_ids: set[str] = set()
        for notice in reversed(self.read_latest_notices(_MAX_RECENT_NOTICES)):
            self._queue_notice(notice)

    def add_notice(self, notice: Notice, content: bytes) -> None:
        """Stage `notice` with its original `content`, and queue it for evidence. A repeated notice is stored once."""
        statement = "INSERT OR IGNORE INTO notices VALUES (?, ?, ?, ?)"
        row = notice.id, notice.gps_time, notice.model_dump_json(), content
        self._database.stage_statement(("notice", notice.id), statement, *row, durable=True)
        self._queue_notice(notice)

    def get_notice(self, notice_id: str) -> Notice | None:
        rows = self._database.fetch_rows("SELECT json FROM notices WHERE id = ?", notice_id)
        return Notice.model_validate_json(rows[0][0]) if rows else None

    def read_latest_notices(self, limit: int) -> list[Notice]:
        rows = self._database.fetch_rows("SELECT json FROM notices ORDER BY rowid DESC LIMIT ?", limit)
        return [Notice.model_validate_json(text) for (text,) in rows]

    def get_recent_notices(self) -> list[Notice]:
        """Return the latest notices that have a time."""
        return list(self._recent.values())

    def get_pending_notices(self) -> list[Notice]:
        if not self._pending_ids:
            return []
        return [notice for notice in self._recent.values() if notice.id in self._pending_ids]

    def is_pending(self, notice_id: str) -> bool:
        return notice_id in self._pending_ids

    def add_pending_notice(self, notice_id: str) -> None:
        self._pending_ids.add(notice_id)

    def remove_pending_notice(self, notice_id: str) -> None:
        self._pending_ids.discard(notice_id)

    def read_connection_attempts(self) -> ConnectionAttempts:
        with suppress(OSError, ValueError):
            return ConnectionAttempts.model_validate_json(self._attempts_path.read_bytes())
        return ConnectionAttempts()

    def write_connection_attempts(self, attempts: ConnectionAttempts) -> None:
        write_durably(self._attempts_path, attempts.model_dump_json().encode())

    def _queue_notice(self, notice: Notice) -> None:
        if notice.gps_time is None:
            return
        recent = self._recent | {notice.id: notice}  # a copy, because another thread can be iterating
        self._pending_ids.add(notice.id)
        if len(recent) > _MAX_RECENT_NOTICES:
            self.remove_pending_notice(recent.pop(next(iter(recent))).id)
        self._recent = recent

"""The position of each resumable search session, keyed by the sample index at which it stops."""

from muse_online.store.database import Database


class PositionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read_positions(self) -> dict[int, int]:
        return dict(self._database.fetch_rows("SELECT stop, position FROM lanes"))

    def set_position(self, stop: int, position: int) -> None:
        """Record `position`, or delete the session once it has reached `stop`."""
        key = "position", stop
        if position < stop:
            self._database.stage_statement(key, "REPLACE INTO lanes VALUES (?, ?)", stop, position)
        else:
            self._database.stage_statement(key, "DELETE FROM lanes WHERE stop = ?", stop)

"""The daemon's triggers. Each change has a number, from which event streams resume."""

import bisect
import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from muse_online.core.trigger import Flag, Trigger
from muse_online.store.database import Database, DatabaseReader

log = logging.getLogger(__name__)

_STATISTIC_TOLERANCE = 0.01
_MAX_SORTED_MATCHES = 10_000  # up to this many matches are faster to sort than to find in time order
_RECENT_CHANGE_COUNT = 1000
_CHANGE_PAGE_SIZE = 200
_PAGE_SIZE = 1000

SortKey = tuple[float, str]
"""A trigger's GPS time and id."""


class TriggerRow(NamedTuple):
    gps_time: float
    id: str
    json: str


class TriggerChange(NamedTuple):
    number: int
    trigger: Trigger
    previous: Trigger | None


class ChangeRow(NamedTuple):
    number: int
    json: str


def iterate_stored_triggers(database: DatabaseReader, start: float, end: float, max_far_hz: float) -> Iterator[Trigger]:
    """Yield the triggers in [start, end) in time order."""
    after = start, ""
    while rows := _query_page(database, after, (end, ""), max_far_hz, _PAGE_SIZE, newest_first=False):
        yield from (Trigger.model_validate_json(row.json) for row in rows)
        after = rows[-1].gps_time, rows[-1].id


def _query_page(
    database: DatabaseReader, after: SortKey, before: SortKey, max_far_hz: float, limit: int, *, newest_first: bool
) -> list[TriggerRow]:
    count_query = "SELECT 1 FROM triggers WHERE far_hz <= ? LIMIT 1 OFFSET ?"
    is_selective = max_far_hz < math.inf and not database.fetch_rows(count_query, max_far_hz, _MAX_SORTED_MATCHES)
    order = "ORDER BY gps_time DESC, id DESC" if newest_first else "ORDER BY gps_time, id"
    query = f"""
        SELECT gps_time, id, json FROM triggers WHERE rowid IN (
            SELECT rowid FROM triggers INDEXED BY {"by_rate" if is_selective else "by_time"}
            WHERE (gps_time, id) > (?, ?) AND (gps_time, id) < (?, ?) AND far_hz <= ? {order} LIMIT ?
        ) {order}
    """
    return list(map(TriggerRow._make, database.fetch_rows(query, *after, *before, max_far_hz, limit)))


class TriggerStore:
    """Any thread can read. Readers see a change after its commit, flagged `unstored` if that failed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        ((latest_number,),) = database.fetch_rows("SELECT coalesce(max(change), 0) FROM triggers")
        self._staged_changes: list[TriggerChange] = []
        self._uncommitted: dict[str, Trigger] = {}
        self._unstored: dict[str, Trigger] = {}
        """The triggers that readers see although their commit failed."""
        self._recent_changes = deque([ChangeRow(latest_number, "")], _RECENT_CHANGE_COUNT)
        for _, _, _, trigger_json, number, _ in database.get_staged_parameters("trigger"):  # recovered, but unstored
            trigger = Trigger.model_validate_json(trigger_json)
            if number > latest_number:
                self._uncommitted[trigger.id] = trigger
                self._staged_changes.append(TriggerChange(number, trigger, previous=trigger))
        self._staged_changes.sort(key=attrgetter("number"))

    @property
    def latest_change_number(self) -> int:
        return self._recent_changes[-1].number

    def put_trigger(self, trigger: Trigger, *, is_revision: bool = False) -> TriggerChange | None:
        """Stage a trigger or a new state of one, if it is a change. Only a revision of its FAR changes a final one."""
        previous = self._uncommitted.get(trigger.id) or self.get_trigger(trigger.id)
        if previous and previous.final:
            if trigger.final and abs(previous.statistic - trigger.statistic) > _STATISTIC_TOLERANCE:
                if not is_revision:
                    log.warning("Trigger %s was stored from different data for that time; keeping both", trigger.id)
                return self.put_trigger(trigger.model_copy(update={"id": f"{trigger.id}-b"}), is_revision=is_revision)
            if not (is_revision and trigger.final):
                return None
        if trigger == previous:
            return None
        change = TriggerChange(self._allocate_change_number(), trigger, previous)
        statement = """
            INSERT INTO triggers VALUES (?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT DO UPDATE SET gps_time = ?2, far_hz = ?3, json = ?4, change = ?5, kept = kept OR ?6
            WHERE change < ?5 -- an old recovery file must not revert a trigger
        """
        trigger_json = trigger.model_dump_json()
        row = trigger.id, trigger.gps_time, trigger.far_hz, trigger_json, change.number, trigger.significant
        log_message = f"significant trigger {trigger_json}" if trigger.significant else ""
        self._database.stage_statement(
            ("trigger", trigger.id), statement, *row, durable=trigger.significant, log_message=log_message
        )
        self._uncommitted[trigger.id] = trigger
        self._staged_changes.append(change)
        return change

    def expose_changes(self, *, is_stored: bool) -> list[TriggerChange]:
        """Make the changes of a commit, which may have failed, visible to readers, and return them."""
        changes = self._staged_changes
        self._staged_changes = []
        if is_stored:
            self._uncommitted = {}
            self._unstored = {}
        elif changes:
            for _, trigger, previous in changes:  # logged now as well as at exit, in case the daemon is killed
                if trigger.significant and not (previous and previous.significant):
                    log.error("Not stored yet: significant trigger %s", trigger.model_dump_json())
            changes = [change._replace(trigger=_flag_as_unstored(change.trigger)) for change in changes]
            self._unstored = self._unstored | {change.trigger.id: change.trigger for change in changes}
        self._recent_changes.extend([ChangeRow(change.number, change.trigger.model_dump_json()) for change in changes])
        return changes

    def get_trigger(self, trigger_id: str) -> Trigger | None:
        if trigger := self._unstored.get(trigger_id):
            return trigger
        rows = self._database.fetch_rows("SELECT json FROM triggers WHERE id = ?", trigger_id)
        return Trigger.model_validate_json(rows[0][0]) if rows else None

    def read_page(
        self, after: SortKey, before: SortKey, max_far_hz: float, limit: int, *, newest_first: bool = False
    ) -> list[TriggerRow]:
        """Return up to `limit` triggers strictly between two sort keys."""
        unstored = self._unstored
        rows = _query_page(self._database, after, before, max_far_hz, limit + len(unstored), newest_first=newest_first)
        rows = [row for row in rows if row.id not in unstored]
        rows += [
            TriggerRow(trigger.gps_time, trigger.id, trigger.model_dump_json())
            for trigger in unstored.values()
            if after < (trigger.gps_time, trigger.id) < before and trigger.far_hz <= max_far_hz
        ]
        return sorted(rows, reverse=newest_first)[:limit]

    def read_triggers(self, start: float, end: float) -> list[Trigger]:
        """Return the first page of triggers between two GPS times."""
        rows = self.read_page((start, ""), (end, ""), math.inf, _PAGE_SIZE)
        return [Trigger.model_validate_json(row.json) for row in rows]

    def count_triggers(self, start: float, end: float) -> int:
        query = "SELECT count() FROM triggers WHERE gps_time >= ? AND gps_time < ?"
        ((count,),) = self._database.fetch_rows(query, start, end)
        return int(count)

    def get_recent_changes(self, after: int) -> list[ChangeRow] | None:
        """Return the changes after number `after`, or None if they are not all in memory."""
        recent = list(self._recent_changes)
        if after < recent[0].number:
            return None
        return recent[bisect.bisect_right(recent, after, key=attrgetter("number")) :]

    def read_changes(self, after: int) -> list[ChangeRow]:
        """Return the next page of changes after number `after`. The database holds only each trigger's last change."""
        recent = list(self._recent_changes)
        query = "SELECT change, json FROM triggers WHERE change > ? AND change <= ? ORDER BY change LIMIT ?"
        rows = self._database.fetch_rows(query, after, recent[0].number, _CHANGE_PAGE_SIZE)
        return list(map(ChangeRow._make, rows)) or [row for row in recent if row.number > after and row.json]

    def read_unsettled_triggers(self, fingerprint: str, start: float, sufficient_livetime_s: float) -> list[Trigger]:
        """Return one model's loudest triggers from GPS `start` on that are open or have insufficient background."""
        query = """
            SELECT json FROM triggers WHERE gps_time >= ? AND instr(id, ?)
            AND json_extract(json, '$.background_s') < iif(json_extract(json, '$.final'), ?, 1e300)
            ORDER BY json_extract(json, '$.statistic') DESC LIMIT ?
        """
        rows = self._database.fetch_rows(query, start, f"-{fingerprint}", sufficient_livetime_s, _PAGE_SIZE)
        return [Trigger.model_validate_json(text) for (text,) in rows]

    def _allocate_change_number(self) -> int:
        """Follow the clock, so that a number that was announced but never stored is not reused after a restart."""
        latest_number = self._staged_changes[-1].number if self._staged_changes else self.latest_change_number
        return max(time.time_ns() // 1000, latest_number + 1)


def _flag_as_unstored(trigger: Trigger) -> Trigger:
    return trigger.model_copy(update={"flags": (*trigger.flags, Flag.UNSTORED)})

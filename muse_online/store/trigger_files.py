"""Triggers as JSON lines: a scan's triggers.jsonl, and the temporary spool that precedes it."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import ValidationError

from muse_online.core.trigger import Trigger
from muse_online.errors import MuseError

TRIGGERS_FILE = "triggers.jsonl"
_MAX_SPOOL_MEMORY_BYTES = 4 << 20


def write_trigger_file(path: Path, triggers: Iterable[Trigger]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(map(_format_line, triggers))


def read_trigger_file(path: Path) -> Iterator[Trigger]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line_number, line in enumerate(file, 1):
            if line.strip():
                try:
                    yield Trigger.model_validate_json(line)
                except ValidationError:
                    raise MuseError(f"{path}, line {line_number}: not a trigger") from None


class TriggerSpool:
    """Holds a batch search's triggers in time order with bounded memory, overflowing to a file in `directory`."""

    def __init__(self, directory: Path | None = None) -> None:
        self._file = tempfile.SpooledTemporaryFile(  # noqa: SIM115
            _MAX_SPOOL_MEMORY_BYTES, "w+", encoding="utf-8", dir=str(directory) if directory else None
        )
        self._latest: list[Trigger] = []

    def add_triggers(self, triggers: list[Trigger]) -> None:
        """Append the next chunk's triggers."""
        # Neighbours that were split from one long cluster can peak in either order, so the latest is held back.
        ordered = sorted(self._latest + triggers, key=lambda trigger: trigger.gps_time)
        self._file.writelines(map(_format_line, ordered[:-1]))
        self._latest = ordered[-1:]

    def __iter__(self) -> Iterator[Trigger]:
        self._file.seek(0)
        yield from map(Trigger.model_validate_json, self._file)
        yield from self._latest

    def close(self) -> None:
        self._file.close()


def _format_line(trigger: Trigger) -> str:
    return f"{trigger.model_dump_json()}\n"

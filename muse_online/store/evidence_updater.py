"""Rewrite the `json` of evidence files whose triggers have changed, off the search's thread."""

import logging
import os
import shutil
import threading
import time
from collections.abc import Collection
from pathlib import Path

from muse_online.errors import MuseError
from muse_online.store.database import Database
from muse_online.store.evidence import READ_ERRORS, EvidenceStore
from muse_online.store.triggers import TriggerStore
from muse_online.utils.atomic_files import write_durably

log = logging.getLogger(__name__)

_IDLE_TO_BUSY_RATIO = 20  # limits the cost while a growing background revises triggers continuously
_MAX_IDLE_S = 10
_MIN_FREE_BYTES = 100_000_000


class EvidenceUpdater:
    """It starts by checking every file, because a killed daemon can leave outdated ones."""

    def __init__(self, database: Database, evidence: EvidenceStore, triggers: TriggerStore) -> None:
        self._database = database
        self._evidence = evidence
        self._triggers = triggers
        self._requested_ids = set(evidence.list_subject_ids())
        self._condition = threading.Condition()
        self._is_closing = False
        self._thread = threading.Thread(target=self._run_updates, name="evidence", daemon=True)
        self._thread.start()

    def request_updates(self, trigger_ids: Collection[str]) -> None:
        if trigger_ids:
            with self._condition:
                self._requested_ids.update(trigger_ids)
                self._condition.notify()

    def close(self) -> None:
        """Finish the requested updates."""
        with self._condition:
            self._is_closing = True
            self._condition.notify()
        self._thread.join()

    def _run_updates(self) -> None:
        idle_s = 0.0
        is_last_pass = False
        while not is_last_pass:
            with self._condition:
                self._condition.wait_for(lambda: self._is_closing, idle_s)
                self._condition.wait_for(lambda: self._is_closing or self._requested_ids)
                is_last_pass = self._is_closing
                trigger_ids = self._requested_ids
                self._requested_ids = set()
            start_time = time.monotonic()
            deferred_ids = [trigger_id for trigger_id in trigger_ids if not self._update_file(trigger_id)]
            self.request_updates(deferred_ids)
            busy_s = time.monotonic() - start_time
            idle_s = _MAX_IDLE_S if deferred_ids else min(busy_s * _IDLE_TO_BUSY_RATIO, _MAX_IDLE_S)

    def _update_file(self, trigger_id: str) -> bool:
        """Return False if the update is to be retried."""
        path = self._evidence.get_path(trigger_id)
        try:
            original = path.stat()
            trigger = self._triggers.get_trigger(trigger_id)
            content = trigger and self._evidence.render_updated_file(trigger)
        except FileNotFoundError:
            return True
        except (*READ_ERRORS, MuseError) as error:
            log.warning("%s: cannot update its json attribute: %s", path, error)
            return True
        try:
            return not content or self._replace_file(path, original, content)
        except OSError:  # the next commit reports a failing disk
            return False

    def _replace_file(self, path: Path, original: os.stat_result, content: bytes) -> bool:
        """Keep the modification time, which pruning uses. Return False if the disk is too full for a copy."""
        if shutil.disk_usage(path.parent).free < len(content) + _MIN_FREE_BYTES:
            return False
        temporary_path = path.with_name(f".{path.name}.tmp")
        try:
            write_durably(temporary_path, content)
            os.utime(temporary_path, ns=(original.st_atime_ns, original.st_mtime_ns))
            with self._database.lock:  # a commit that has replaced the file meanwhile has requested another update
                if path.exists() and path.stat().st_mtime_ns == original.st_mtime_ns:
                    temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
        return True

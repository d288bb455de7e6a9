"""A daemon's state directory, which one daemon locks at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.store.backgrounds import BackgroundStore
from muse_online.store.database import Database
from muse_online.store.evidence import EvidenceStore
from muse_online.store.evidence_updater import EvidenceUpdater
from muse_online.store.notices import NoticeStore
from muse_online.store.outbox import OutboxStore
from muse_online.store.positions import PositionStore
from muse_online.store.previews import PreviewStore
from muse_online.store.scores import ScoreStore
from muse_online.store.strain_ring import StrainRing
from muse_online.store.timeline import Timeline
from muse_online.store.triggers import TriggerChange, TriggerStore
from muse_online.utils.atomic_files import lock_file

ChangeListener = Callable[[list[TriggerChange]], object]
_TEMPORARY_FILE_PATTERNS = ".*.tmp", "evidence/.*.tmp", "strain/.*.tmp"


class State:
    """The stores of one directory. Changes are staged within a `transaction`, which holds the lock and commits."""

    def __init__(self, directory: Path, database: Database, strain_ring: StrainRing) -> None:
        self.directory = directory
        self.strain_ring = strain_ring
        self.triggers = TriggerStore(database)
        self.scores = ScoreStore(database)
        self.timeline = Timeline(database)
        self.previews = PreviewStore(database)
        self.evidence = EvidenceStore(database)
        self.backgrounds = BackgroundStore(database)
        self.notices = NoticeStore(database)
        self.outbox = OutboxStore(database)
        self.positions = PositionStore(database)
        self.is_closing = False
        self._database = database
        self._evidence_updater = EvidenceUpdater(database, self.evidence, self.triggers)
        self._changed_trigger_ids: set[str] = set()
        """Those whose evidence file can be outdated once a commit succeeds."""
        self._listeners: tuple[ChangeListener, ...] = ()

    @property
    def write_error(self) -> str | None:
        """Why changes are being held in memory, if they are."""
        return self._database.write_error

    def add_listener(self, listener: ChangeListener) -> None:
        """Call `listener`, which must not block, with the trigger changes of each commit, successful or not."""
        self._listeners += (listener,)

    @contextmanager
    def transaction(self, *, deferred: bool = False) -> Iterator[None]:
        """Commit the block's changes atomically, with all staged before. If `deferred`, leave them to the next one."""
        with self._database.lock:
            yield
            if deferred:
                return
            is_stored = self._database.commit()
            if is_stored:
                self.scores.evict_stored_cells()
            if changes := self.triggers.expose_changes(is_stored=is_stored):
                self._notify_listeners(changes)
                self._changed_trigger_ids.update(change.trigger.id for change in changes)
            if is_stored:
                self._evidence_updater.request_updates(self._changed_trigger_ids | self.evidence.take_staged_ids())
                self._changed_trigger_ids.clear()

    def close(self) -> None:
        """Commit what is staged, and finish updating the evidence files."""
        self._listeners = ()  # their threads have stopped
        with self.transaction():
            pass
        self._evidence_updater.close()

    def announce_closing(self) -> None:
        """Set `is_closing`, and wake the listeners."""
        self.is_closing = True
        self._notify_listeners([])

    def prune_expired(self, retention_days: float, max_evidence_mb: float) -> None:
        """Delete old scores, previews and evidence, except those of real notices and of once significant triggers."""
        if self.write_error:  # the rows that protect data from deletion may not be stored yet
            return
        expiry_time = time.time() - retention_days * SECONDS_PER_DAY
        self.scores.prune_scores(expiry_time)
        self.previews.prune_previews(expiry_time)
        self.evidence.prune_files(expiry_time, max_evidence_mb)

    def _notify_listeners(self, changes: list[TriggerChange]) -> None:
        for listener in self._listeners:
            listener(changes)


@contextmanager
def open_state(directory: Path) -> Iterator[State]:
    directory.mkdir(parents=True, exist_ok=True)
    with lock_file(directory / "lock", f"{directory}: another daemon is using it"):
        for pattern in _TEMPORARY_FILE_PATTERNS:  # from a killed daemon
            for temporary_path in directory.glob(pattern):
                temporary_path.unlink()
        with (
            closing(StrainRing(directory / "strain")) as strain_ring,
            closing(Database(directory)) as database,
            closing(State(directory, database, strain_ring)) as state,
        ):
            yield state

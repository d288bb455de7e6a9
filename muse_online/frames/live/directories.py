"""Watch directories for new frame files, by events and by polling, since network file systems send no events."""

import itertools
import logging
import math
import os
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os.path import exists, isdir, isfile, islink, realpath  # unlike Path's methods, these do not raise on ESTALE
from pathlib import Path

from watchdog.events import (
    DirCreatedEvent,
    FileClosedEvent,
    FileCreatedEvent,
    FileMovedEvent,
    FileSystemEvent,
    FileSystemEventHandler,
)
from watchdog.observers import Observer

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.errors import MuseError
from muse_online.frames.channel_selection import ChannelSelector
from muse_online.frames.file_names import parse_file_name_span
from muse_online.frames.formats.detection import is_frame_file, list_recordings
from muse_online.frames.messages import format_read_error
from muse_online.frames.recording import Recording, check_sample_rate

log = logging.getLogger(__name__)
_EVENT_TYPES = [FileClosedEvent, FileMovedEvent, FileCreatedEvent, DirCreatedEvent]
_TEMPORARY_SUFFIXES = (".tmp", ".part")
_FULL_SCAN_INTERVAL_S = 1.0  # a full scan ignores directory mtimes, which are cached and have low resolution
_WRITE_TIMEOUT_S = 5.0  # until then, an unreadable file is assumed to be partially written
_ACTIVE_PERIOD_S = 60.0  # after a new entry, its directory is checked on every poll for this long
# The minimum interval between listings of a directory, as a multiple of the last listing's duration.
# This limits the latency that a very large directory adds.
_BACKOFF_FACTOR = 3
_BACKOFF_FACTOR_WITH_EVENTS = 300


@dataclass(slots=True)
class _DirectoryState:
    """Times are from `time.monotonic`."""

    mtime_ns: int = -1
    last_new_entry_time: float = 0.0
    next_listing_time: float = 0.0
    sends_events: bool = False
    entry_names: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _ReadFailure:
    """The file is read again when its size or mtime changes."""

    size: int
    mtime_ns: int
    message: str
    report_time: float
    is_reported: bool = False


class DirectoryWatcher(FileSystemEventHandler):
    def __init__(self, roots: Sequence[Path], channels: Sequence[str], state_channels: Mapping[str, int]) -> None:
        for root in roots:
            if not root.is_dir():
                raise MuseError(f"{root}: {'not a' if root.exists() else 'no such'} directory, so it cannot be watched")
        self._roots = list(roots)
        self._channel_selector = ChannelSelector(channels, state_channels)
        self._directories = {root: _DirectoryState() for root in roots}
        self._read_failures: dict[Path, _ReadFailure] = {}
        self._last_full_scan_time = -math.inf
        self._has_read_recordings = False
        self._configuration_error: MuseError | None = None
        self._warned_detectors: set[str] = set()
        self._event_paths: deque[Path] = deque()  # appended to by the observer thread
        self.on_data: Callable[[], None] = lambda: None
        self._observer = Observer()
        self._observer.start()
        for root in roots:
            try:
                self._observer.schedule(self, str(root), recursive=True, event_filter=_EVENT_TYPES)
            except OSError as error:  # such as the per-user limit on inotify watches
                log.warning("%s: %s; falling back to polling", root, error.strerror)

    @property
    def damaged_files(self) -> dict[Path, str]:
        return {path: failure.message for path, failure in self._read_failures.items()}

    def on_any_event(self, event: FileSystemEvent) -> None:
        path = Path(os.fsdecode(event.dest_path or event.src_path))
        if not event.is_directory and _is_final_name(path.name):
            self._event_paths.append(path)
            self.on_data()

    def poll(self, needed_from: int = 0) -> list[Recording]:
        """Return the recordings of the new, readable files. Files that end by `needed_from` may be skipped."""
        now = time.monotonic()
        if is_full_scan := now >= self._last_full_scan_time + _FULL_SCAN_INTERVAL_S:
            self._last_full_scan_time = now
        paths = [path for path, failure in self._read_failures.items() if is_full_scan or not failure.is_reported]
        paths += self._drain_event_paths()
        paths += self._scan_directories(now, is_full_scan=is_full_scan)
        if needed_from:
            paths = _drop_old_files(paths, needed_from)
        recordings = [recording for path in paths for recording in self._read_file(path, now)]
        self._has_read_recordings |= bool(recordings)
        if self._configuration_error and not self._has_read_recordings:
            raise self._configuration_error  # no file has matched the settings, so fail fast
        return recordings

    def is_available(self, recording: Recording) -> bool:
        return exists(recording.path)

    def close(self) -> None:
        self._observer.stop()

    def _drain_event_paths(self) -> list[Path]:
        """Return the new files that events have reported in known directories, and register them."""
        new_paths = []
        for _ in range(len(self._event_paths)):
            path = self._event_paths.popleft()
            state = self._directories.get(path.parent)
            if state and path.name not in state.entry_names and not isdir(path):
                state.entry_names.add(path.name)
                state.sends_events = True
                new_paths.append(path)
        return new_paths

    def _scan_directories(self, now: float, *, is_full_scan: bool) -> list[Path]:
        """Return the new files in the recently active directories, or in all, and register new subdirectories."""
        pending_directories = deque(
            directory
            for directory, state in self._directories.items()
            if is_full_scan or now < state.last_new_entry_time + _ACTIVE_PERIOD_S
        )
        new_paths = []
        while pending_directories:
            for path in self._list_new_entries(pending_directories.popleft(), now, is_full_scan=is_full_scan):
                if not isdir(path):
                    new_paths.append(path)
                elif not islink(path) or realpath(path) not in map(realpath, self._directories):
                    self._directories[path] = _DirectoryState()
                    pending_directories.append(path)
        return new_paths

    def _list_new_entries(self, directory: Path, now: float, *, is_full_scan: bool) -> list[Path]:
        state = self._directories.setdefault(directory, _DirectoryState())
        if (listing_start := time.monotonic()) < state.next_listing_time:
            return []
        try:
            mtime_ns = directory.stat().st_mtime_ns
            if mtime_ns == state.mtime_ns and not is_full_scan:
                return []
            entry_names = set(filter(_is_final_name, os.listdir(directory)))
        except OSError:  # deleted, or its file server is unreachable; either may be temporary
            if directory not in self._roots and not exists(directory):
                self._unregister_directory(directory)
            return []
        new_names = sorted(entry_names - state.entry_names)
        state.mtime_ns, state.entry_names = mtime_ns, entry_names
        if new_names:
            state.last_new_entry_time = now
        backoff_factor = _BACKOFF_FACTOR_WITH_EVENTS if state.sends_events and not new_names else _BACKOFF_FACTOR
        state.next_listing_time = listing_start + (time.monotonic() - listing_start) * backoff_factor
        return [directory / name for name in new_names]

    def _unregister_directory(self, directory: Path) -> None:
        """Also remove it from its parent's entries, so that it is detected as new if it reappears."""
        del self._directories[directory]
        if parent_state := self._directories.get(directory.parent):
            parent_state.entry_names.discard(directory.name)

    def _read_file(self, path: Path, now: float) -> list[Recording]:
        failure = self._read_failures.pop(path, None)
        try:
            stat = path.stat()
        except OSError:
            return []
        if failure and (failure.size, failure.mtime_ns) == (stat.st_size, stat.st_mtime_ns):
            if not failure.is_reported and now > failure.report_time:
                log.warning("%s: %s; its time span is treated as a gap", path, failure.message)
                failure.is_reported = True
            self._read_failures[path] = failure
            return []
        try:
            return self._select_strain(list_recordings(path)) if isfile(path) and is_frame_file(path) else []
        except Exception as error:  # gwframe's exceptions have no narrower base class
            if isinstance(error, MuseError):
                self._configuration_error = error
            message = format_read_error(error)
            self._read_failures[path] = _ReadFailure(stat.st_size, stat.st_mtime_ns, message, now + _WRITE_TIMEOUT_S)
            return []

    def _select_strain(self, recordings: list[Recording]) -> list[Recording]:
        """Return each detector's strain recordings or, if it has none, its frames' spans with an empty `channel`."""
        recordings_by_detector = self._channel_selector.select_strain(recordings)
        strain_recordings = list(itertools.chain.from_iterable(recordings_by_detector.values()))
        for recording in strain_recordings:
            check_sample_rate(recording)
        placeholders = {
            (recording.detector, recording.start): replace(recording, channel="")
            for recording in recordings
            if recording.detector not in recordings_by_detector
        }
        down_detectors = {detector for detector, _ in placeholders}
        for detector in down_detectors - self._warned_detectors:
            log.warning("Frames of %s have no matching strain channel; the detector is marked as down", detector)
        self._warned_detectors |= down_detectors
        return [*strain_recordings, *placeholders.values()]


def _is_final_name(name: str) -> bool:
    """Return whether `name` is neither hidden nor that of a temporary file."""
    return not name.startswith(".") and not name.endswith(_TEMPORARY_SUFFIXES)


def _drop_old_files(paths: list[Path], needed_from: int) -> list[Path]:
    """Drop the `paths` whose names give an end at or before `needed_from`, if any name gives a later end."""
    end_samples = {path: span[1] * SAMPLE_RATE for path in paths if (span := parse_file_name_span(path))}
    if all(end <= needed_from for end in end_samples.values()):
        return paths
    return [path for path in paths if end_samples.get(path, math.inf) > needed_from]

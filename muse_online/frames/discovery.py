"""Find the frame files under the given paths, and build their index."""

import itertools
import logging
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from muse_online.errors import MuseError
from muse_online.frames.channel_selection import ChannelSelector
from muse_online.frames.file_lists import read_file_list
from muse_online.frames.formats.detection import is_frame_file, list_recordings
from muse_online.frames.frame_index import FrameIndex
from muse_online.frames.messages import format_names, format_read_error
from muse_online.frames.recording import Recording
from muse_online.utils.process_pool import get_default_worker_count, map_in_processes
from muse_online.utils.progress import track_progress

log = logging.getLogger(__name__)
_FILES_PER_BATCH = 128
_MAX_PATHS_IN_MESSAGE = 3
_MAX_WARNING_COUNT = 20


def discover_frames(
    paths: Iterable[Path],
    channels: Sequence[str] = (),
    state_channels: Mapping[str, int] | None = None,
    worker_count: int | None = None,
) -> FrameIndex:
    """Index `paths`: frame files, directories or file lists. `channels` overrides the automatic channel selection."""
    paths = list(paths)
    files_by_identity = {_get_file_identity(file): file for path in paths for file in _find_frame_files(path)}
    recordings, damaged_files = _index_files(files_by_identity.values(), worker_count or get_default_worker_count())

    available_channels = {recording.channel for recording in recordings}
    if recordings and (unknown_channels := set(channels) - available_channels):
        raise MuseError(
            f"unknown channel {format_names(unknown_channels)}; the frames have {format_names(available_channels)}"
        )
    recordings_by_detector = ChannelSelector(channels, state_channels or {}).select_strain(recordings)
    if not recordings_by_detector and damaged_files:
        path, message = next(iter(damaged_files.items()))
        raise MuseError(f"{path}: {message}")
    if not recordings_by_detector:
        hint = f"; choose with --channel from {format_names(available_channels)}" if recordings else ""
        raise MuseError(f"{', '.join(map(str, paths[:_MAX_PATHS_IN_MESSAGE]))}: no frames with a strain channel{hint}")
    for path, message in itertools.islice(damaged_files.items(), _MAX_WARNING_COUNT):
        log.warning("%s: %s; its time span is treated as a gap", path, message)
    if len(damaged_files) > _MAX_WARNING_COUNT:
        log.warning("%d more files cannot be read, and are treated as gaps", len(damaged_files) - _MAX_WARNING_COUNT)
    return FrameIndex(recordings_by_detector, damaged_files)


def _find_frame_files(path: Path) -> Iterable[Path]:
    if path.is_dir():
        return _walk_frame_files(path)
    if not path.is_file():
        raise MuseError(f"{path}: no such file or directory")
    return [path] if is_frame_file(path) else read_file_list(path)


def _walk_frame_files(root: Path) -> Iterator[Path]:
    """Yield the frame files under `root`. Follows symlinks, and skips hidden entries and symlink cycles."""
    visited_directories = set()
    for directory, subdirectory_names, file_names in os.walk(root, followlinks=True):
        visited_directories.add(Path(directory).resolve())
        subdirectory_names[:] = sorted(
            name
            for name in subdirectory_names
            if not name.startswith(".") and Path(directory, name).resolve() not in visited_directories
        )
        for path in (Path(directory, name) for name in sorted(file_names) if not name.startswith(".")):
            # Dangling symlinks are included, so that they are reported as damaged.
            if (path.is_file() or not path.exists()) and is_frame_file(path):
                yield path


def _get_file_identity(path: Path) -> Hashable:
    """Return a key that is equal for all links to one file."""
    try:
        stat = path.stat()
    except OSError:
        return path
    return stat.st_dev, stat.st_ino


def _index_files(paths: Iterable[Path], max_worker_count: int) -> tuple[list[Recording], dict[Path, str]]:
    """Run `_index_batch` on batches of `paths` in worker processes, and combine the results."""
    batches = list(itertools.batched(paths, _FILES_PER_BATCH, strict=False))
    results = map_in_processes(_index_batch, batches, min(max_worker_count, len(batches) or 1))
    recordings: list[Recording] = []
    damaged_files: dict[Path, str] = {}
    for batch_recordings, batch_damaged_files in track_progress(results, "Indexing", len(batches)):
        recordings += batch_recordings
        damaged_files |= batch_damaged_files
    return recordings, damaged_files


def _index_batch(paths: Iterable[Path]) -> tuple[list[Recording], dict[Path, str]]:
    """Return the recordings in `paths`, and the error message of each unreadable file."""
    recordings, damaged_files = [], {}
    for path in paths:
        try:
            recordings += [recording for recording in list_recordings(path) if recording.channel]
        except Exception as error:  # gwframe's exceptions have no narrower base class
            damaged_files[path] = format_read_error(error)
    return recordings, damaged_files

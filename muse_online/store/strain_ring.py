"""Recent raw strain, for notices that arrive late: the latest in memory, and more in a bounded ring of files."""

import errno
import logging
import math
import re
import shutil
import time
import zipfile
from collections import defaultdict, deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.segments import merge_segments, subtract_segments
from muse_online.core.strain import Block, Stride
from muse_online.utils.arrays import FloatArray
from muse_online.utils.atomic_files import replace_atomically

log = logging.getLogger(__name__)

RESERVED_BYTES = 1_000_000_000
"""The free disk space that the ring leaves for results."""
_MAX_MEMORY_BYTES = 64_000_000
_MAX_CHUNK_SAMPLES = 32 * SAMPLE_RATE
_MAX_CHUNK_AGE_S = 8
_EVICTION_TARGET_FRACTION = 0.98  # so that the files are not sorted again for each new one
_QUOTA_LIMIT_DURATION_S = 3600
_WARNING_INTERVAL_S = 600
_FILE_NAME = re.compile(r"(?P<detector>.+)-(?P<start>\d+)-(?P<end>\d+)-(?P<sequence>\d+)\.npz")


class StrainChunk(NamedTuple):
    """One detector's contiguous strain, and the PSD that whitened it."""

    detector: str
    start: int
    end: int
    samples: FloatArray
    log_psd: FloatArray

    def to_stride(self) -> Stride:
        sample_rate = len(self.samples) * SAMPLE_RATE // (self.end - self.start)
        return Stride(self.start, self.end, {self.detector: Block(self.samples, sample_rate)})


@dataclass(slots=True, eq=False)
class _MemoryChunk:
    """Refers to the strides' arrays without copying them."""

    detector: str
    start: int
    end: int
    arrays: list[FloatArray]
    log_psd: FloatArray
    creation_time: float
    byte_count: int = 0

    def load_chunk(self) -> StrainChunk:
        return StrainChunk(self.detector, self.start, self.end, np.concatenate(self.arrays), self.log_psd)


@dataclass(slots=True, eq=False)
class _ChunkFile:
    detector: str
    start: int
    end: int
    path: Path
    byte_count: int
    unique_segments: list[tuple[int, int]]
    """The parts that no newer file has."""

    def load_chunk(self) -> StrainChunk:
        with self.path.open("rb") as file, np.load(file) as arrays:  # verifies the CRC
            return StrainChunk(self.detector, self.start, self.end, arrays["samples"], arrays["log_psd"])


class StrainRing:
    """Strides can come in any order, and newer strain replaces older strain of the same time.

    One thread calls the methods. Files are written and deleted on another, and no error of theirs is raised.
    """

    def __init__(self, directory: Path) -> None:
        self.max_bytes = math.inf
        """The limit on the files' total size."""
        self._directory = directory
        self._live_position: int | None = None
        self._open_chunks: dict[tuple[str, int, int], _MemoryChunk] = {}
        """By detector, end and sample rate."""
        self._memory_chunks: deque[_MemoryChunk] = deque()
        self._memory_bytes = 0
        self._executor = ThreadPoolExecutor(1, "strain-ring")
        self._writes: deque[tuple[Future[_ChunkFile], int]] = deque()
        self._queued_bytes = 0
        self._last_deletion: Future[None] | None = None
        self._files: list[_ChunkFile] = []
        """From oldest to newest."""
        self._max_ends = defaultdict[str, int](int)
        self._file_bytes = 0
        self._space_limit_bytes = math.inf
        self._quota_limit_bytes = math.inf
        self._quota_expiry_time = 0.0
        self._next_warning_time = 0.0
        self._sequence = 0
        self._index_existing_files()
        self.run_maintenance()
        if self._last_deletion:  # frees space before the database is opened
            self._last_deletion.result()

    def add_stride(self, stride: Stride, log_psds: Mapping[str, FloatArray], *, is_live: bool) -> None:
        """Retain the strain of `stride`. The files farthest in time from the latest live stride are evicted first."""
        if is_live:
            self._live_position = stride.end
        for detector, block in stride.data.items():
            if isinstance(block, Block):
                self._add_block(detector, stride, block, log_psds[detector])

    def get_segments(self, start: int, end: int) -> dict[str, list[tuple[int, int]]]:
        """Return the parts of [start, end) for which each detector has strain."""
        segments = defaultdict(list)
        for source in self._find_sources(start, end):
            segments[source.detector].append((max(source.start, start), min(source.end, end)))
        return {detector: merge_segments(bounds) for detector, bounds in segments.items()}

    def read_chunks(self, start: int, end: int) -> list[StrainChunk]:
        """Return the chunks that overlap [start, end), from oldest to newest. Unreadable files are skipped."""
        chunks = []
        for source in self._find_sources(start, end):
            try:
                chunks.append(source.load_chunk())
            except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
                log.warning("%s: skipped unreadable strain of %s: %s", self._directory, source.detector, error)
        return chunks

    def run_maintenance(self) -> None:
        """Write the chunks that have stopped growing or are old, and enforce the limits on disk space."""
        self._seal_chunks(time.monotonic() - _MAX_CHUNK_AGE_S)
        self._collect_writes()
        self._measure_disk_space()
        self._evict_files()

    def flush(self) -> None:
        """Write all strain, and wait until the files are within their limits."""
        self._seal_chunks(math.inf)
        self._wait_for_executor()
        self.run_maintenance()
        self._wait_for_executor()

    def close(self) -> None:
        self.flush()
        self._executor.shutdown()

    def _wait_for_executor(self) -> None:
        self._executor.submit(lambda: None).result()

    def _find_sources(self, start: int, end: int) -> list[_ChunkFile | _MemoryChunk]:
        open_chunks = sorted(self._open_chunks.values(), key=lambda chunk: chunk.creation_time)
        sources: list[_ChunkFile | _MemoryChunk] = [*self._files, *self._memory_chunks, *open_chunks]
        return [source for source in sources if source.start < end and source.end > start]

    def _add_block(self, detector: str, stride: Stride, block: Block, log_psd: FloatArray) -> None:
        key = detector, stride.start, block.sample_rate
        chunk = self._open_chunks.get(key)
        if chunk and (chunk.log_psd is not log_psd or chunk.end - chunk.start >= _MAX_CHUNK_SAMPLES):
            self._seal_chunks(chunk.creation_time, chunk)  # with the older strain that it replaces
        chunk = self._open_chunks.pop(key, None)
        chunk = chunk or _MemoryChunk(detector, stride.start, stride.start, [], log_psd, time.monotonic())
        chunk.arrays.append(block.samples)
        chunk.byte_count += block.samples.nbytes
        chunk.end = stride.end
        key = detector, stride.end, block.sample_rate
        if duplicate := self._open_chunks.get(key):  # of another session at the same position
            self._seal_chunks(duplicate.creation_time, duplicate)
        self._open_chunks[key] = chunk

    def _seal_chunks(self, max_creation_time: float, overlapping: _MemoryChunk | None = None) -> None:
        """Seal open chunks, oldest first: all up to an age, or only those that overlap `overlapping`."""
        for key, chunk in sorted(self._open_chunks.items(), key=lambda item: item[1].creation_time):
            if chunk.creation_time <= max_creation_time and (not overlapping or _has_overlap(chunk, overlapping)):
                self._seal_chunk(self._open_chunks.pop(key))

    def _seal_chunk(self, chunk: _MemoryChunk) -> None:
        """Retain `chunk` in memory, and queue it for writing unless the disk is too full or too slow."""
        chunk.byte_count += chunk.log_psd.nbytes
        self._memory_chunks.append(chunk)
        self._memory_bytes += chunk.byte_count
        while self._memory_bytes > _MAX_MEMORY_BYTES:
            self._memory_bytes -= self._memory_chunks.popleft().byte_count
        self._collect_writes()
        self._evict_files()
        if self._queued_bytes > _MAX_MEMORY_BYTES:
            self._warn_of_loss("the disk is slower than the search")
        elif chunk.byte_count <= self._get_limit_bytes():
            self._sequence += 1
            path = self._directory / f"{quote(chunk.detector, safe='')}-{chunk.start}-{chunk.end}-{self._sequence}.npz"
            self._writes.append((self._executor.submit(_write_chunk, chunk, path), chunk.byte_count))
            self._queued_bytes += chunk.byte_count

    def _collect_writes(self) -> None:
        while self._writes and self._writes[0][0].done():
            future, byte_count = self._writes.popleft()
            self._queued_bytes -= byte_count
            try:
                self._index_file(future.result())
            except OSError as error:
                self._warn_of_loss(error.strerror or str(error))
                if error.errno == errno.EDQUOT:  # the free space does not reflect a quota
                    self._quota_limit_bytes = max(self._file_bytes - RESERVED_BYTES, 0)
                    self._quota_expiry_time = time.monotonic() + _QUOTA_LIMIT_DURATION_S

    def _index_existing_files(self) -> None:
        matches = [match for path in self._directory.glob("*.npz") if (match := _FILE_NAME.fullmatch(path.name))]
        for match in sorted(matches, key=lambda match: int(match["sequence"])):
            self._sequence = int(match["sequence"])
            path = self._directory / match.string
            with suppress(OSError):
                self._index_file(
                    _describe_file(path, unquote(match["detector"]), int(match["start"]), int(match["end"]))
                )

    def _index_file(self, new_file: _ChunkFile) -> None:
        """Add `new_file`, and delete the older files that it makes redundant."""
        if new_file.start < self._max_ends[new_file.detector]:
            overlapping = [file for file in self._files if _has_overlap(file, new_file)]
            for file in overlapping:
                file.unique_segments = subtract_segments(file.unique_segments, [(new_file.start, new_file.end)])
            self._delete_files({file for file in overlapping if not file.unique_segments})
        self._max_ends[new_file.detector] = max(self._max_ends[new_file.detector], new_file.end)
        self._files.append(new_file)
        self._file_bytes += new_file.byte_count

    def _measure_disk_space(self) -> None:
        if time.monotonic() > self._quota_expiry_time:
            self._quota_limit_bytes = math.inf
        if self._last_deletion and not self._last_deletion.done():  # the free space does not include it yet
            return
        with suppress(OSError):
            directory = self._directory if self._directory.is_dir() else self._directory.parent
            self._space_limit_bytes = max(self._file_bytes + shutil.disk_usage(directory).free - RESERVED_BYTES, 0)
        needed_bytes = min(self.max_bytes, self._file_bytes + _MAX_MEMORY_BYTES)
        if self._live_position is not None and self._space_limit_bytes < needed_bytes:
            self._warn_of_loss(f"the disk has space for only {self._space_limit_bytes / 1e6:.0f} MB of strain")

    def _get_limit_bytes(self) -> float:
        return min(self.max_bytes, self._space_limit_bytes, self._quota_limit_bytes)

    def _evict_files(self) -> None:
        limit_bytes = self._get_limit_bytes()
        if self._file_bytes <= limit_bytes:
            return
        position = self._live_position or self._files[-1].end
        excess_bytes = self._file_bytes - limit_bytes * _EVICTION_TARGET_FRACTION
        evicted = set()
        for file in sorted(self._files, key=lambda file: -abs(file.start - position)):
            if excess_bytes <= 0:
                break
            evicted.add(file)
            excess_bytes -= file.byte_count
        self._delete_files(evicted)

    def _delete_files(self, files: set[_ChunkFile]) -> None:
        if files:
            self._files = [file for file in self._files if file not in files]
            self._file_bytes -= sum(file.byte_count for file in files)
            self._last_deletion = self._executor.submit(_unlink_files, files)

    def _warn_of_loss(self, reason: str) -> None:
        if time.monotonic() >= self._next_warning_time:
            log.warning("%s: %s. The search continues, but a late notice may lack strain", self._directory, reason)
            self._next_warning_time = time.monotonic() + _WARNING_INTERVAL_S


def _has_overlap(first: _ChunkFile | _MemoryChunk, second: _ChunkFile | _MemoryChunk) -> bool:
    return first.start < second.end and first.end > second.start and first.detector == second.detector


def _describe_file(path: Path, detector: str, start: int, end: int) -> _ChunkFile:
    return _ChunkFile(detector, start, end, path, path.stat().st_size, [(start, end)])


def _write_chunk(chunk: _MemoryChunk, path: Path) -> _ChunkFile:
    with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, samples=chunk.load_chunk().samples, log_psd=chunk.log_psd)
    return _describe_file(path, chunk.detector, chunk.start, chunk.end)


def _unlink_files(files: set[_ChunkFile]) -> None:
    for file in files:
        with suppress(OSError):
            file.path.unlink()

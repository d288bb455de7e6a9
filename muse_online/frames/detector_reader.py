"""Read one detector's recordings into quality cells."""

import logging
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from muse_online.frames.continuity import ContinuityChecker
from muse_online.frames.messages import format_read_error
from muse_online.frames.quality_cells import CellBuffer, QualityCells
from muse_online.frames.recording import Reader, Recording

log = logging.getLogger(__name__)


class DetectorReader:
    """Reads forward in time, and keeps open only the recordings that overlap the current span.

    Where recordings overlap, the lowest sample rate takes precedence, and then the earliest start.
    """

    def __init__(
        self,
        recordings: Iterable[Recording],
        damaged_spans: Sequence[tuple[int, int]],
        damaged_files: dict[Path, str],
        continuity: ContinuityChecker,
    ) -> None:
        """`recordings` must be sorted by start. Read errors are added to `damaged_files`."""
        self._pending_recordings = deque(recordings)
        self._active_readers: dict[Recording, Reader | None] = {}  # None until the first read
        self._damaged_spans = np.array(damaged_spans, int).reshape(-1, 2)
        self._damaged_files = damaged_files
        self._continuity = continuity

    @property
    def has_active_recordings(self) -> bool:
        return bool(self._active_readers)

    def advance_to(self, start: int, end: int) -> None:
        """Activate the recordings that start before `end`, and close those that end by `start`."""
        while self._pending_recordings and self._pending_recordings[0].start < end:
            self._active_readers[self._pending_recordings.popleft()] = None
        for finished in [recording for recording in self._active_readers if recording.end <= start]:
            if reader := self._active_readers.pop(finished):
                reader.close()

    def read_cells(self, start: int, end: int) -> QualityCells:
        """Advance to [start, end) and read them."""
        self.advance_to(start, end)
        cells = QualityCells(start, end)
        spans = self._damaged_spans
        for damaged_start, damaged_end in spans[(spans[:, 0] < end) & (spans[:, 1] > start)]:
            cells.mark_damaged(damaged_start, damaged_end)
        jumps = []
        for sample_rate in sorted({recording.sample_rate for recording in self._active_readers}):
            buffer = CellBuffer(start, end, sample_rate)
            recordings = [recording for recording in self._active_readers if recording.sample_rate == sample_rate]
            for recording in recordings:
                self._read_recording(recording, buffer)
            cells.fill_gaps(buffer)
            jumps += self._continuity.find_jumps(cells, recordings)
        for jump in jumps:
            cells.mark_discontinuity(jump)
        return cells

    def close(self) -> None:
        for reader in filter(None, self._active_readers.values()):
            reader.close()

    def _read_recording(self, recording: Recording, buffer: CellBuffer) -> None:
        first, stop = max(recording.first, buffer.first), min(recording.stop, buffer.stop)
        if not buffer.has_unfilled_samples(first, stop):
            return
        try:
            for segment in self._get_or_open_reader(recording).read(first, stop):
                buffer.add_segment(segment)
        except Exception as error:  # gwframe's exceptions have no narrower base class
            buffer.mark_damaged(first, stop)
            if recording.path not in self._damaged_files:
                message = self._damaged_files[recording.path] = format_read_error(error)
                log.warning("%s: %s; the unreadable samples are treated as a gap", recording.path, message)

    def _get_or_open_reader(self, recording: Recording) -> Reader:
        if (reader := self._active_readers[recording]) is None:
            reader = self._active_readers[recording] = recording.reader(recording)
        return reader

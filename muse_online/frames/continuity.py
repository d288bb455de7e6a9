"""Find the boundaries at which a detector's noise jumps. Whitening turns such a jump into a very loud burst."""

import logging
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE, round_up
from muse_online.core.strain import QUALITY_CELL_SAMPLES, convert_sample_count
from muse_online.frames.jump_detector import CELLS_AFTER, CELLS_BEFORE, JumpDetector
from muse_online.frames.quality_cells import QualityCells
from muse_online.frames.recording import Recording
from muse_online.utils.arrays import FloatArray

log = logging.getLogger(__name__)

_GRID_S = 8  # within a file, separately simulated or filtered segments are joined at such GPS times
_MAX_TAIL_COUNT = 8  # a live search interleaves reads at several positions
_MAX_JUMP_COUNT = 1024


class _Tail(NamedTuple):
    stop: int
    samples: FloatArray
    """The `CELLS_BEFORE` cells that end at `stop`, with NaN in gaps."""
    ending_path: Path | None
    """The file before `stop`, if that is a boundary."""


class ContinuityChecker:
    """Retains the tails of recent reads and the jumps in them, so that later reads can continue or repeat them."""

    def __init__(self) -> None:
        self._streams: dict[tuple[str, int], _StreamChecker] = defaultdict(_StreamChecker)

    def find_jumps(self, cells: QualityCells, recordings: Sequence[Recording]) -> list[int]:
        """Return the 4096 Hz sample indices in `cells` of the jumps in `recordings` of one sample rate."""
        sample_rate = recordings[0].sample_rate
        boundaries = self._streams[recordings[0].detector, sample_rate].find_jumps(cells, recordings)
        return [boundary * SAMPLE_RATE // sample_rate for boundary in boundaries]


class _StreamChecker:
    """Checks one detector at one sample rate, which is the rate of all sample indices here."""

    def __init__(self) -> None:
        self._detector = JumpDetector()
        self._tails: deque[_Tail] = deque(maxlen=_MAX_TAIL_COUNT)
        self._jumps: deque[int] = deque(maxlen=_MAX_JUMP_COUNT)

    def find_jumps(self, cells: QualityCells, recordings: Sequence[Recording]) -> list[int]:
        sample_rate = recordings[0].sample_rate
        first = convert_sample_count(cells.start, sample_rate)
        stop = convert_sample_count(cells.end, sample_rate)
        tail = self._take_tail(first, sample_rate)

        def read_history(end: int) -> FloatArray:
            if end == first:
                return tail.samples
            samples = cells.read_samples(sample_rate, max(end - len(tail.samples), first), end)
            return np.concatenate([tail.samples[len(samples) :], samples])

        grid_samples = _GRID_S * sample_rate
        paths_by_stop: dict[int, Path | None] = {first: tail.ending_path}
        for recording in recordings:
            grid_start = round_up(max(recording.first + 1, first), grid_samples)
            grid = range(grid_start, min(recording.stop, stop + len(tail.samples)), grid_samples)
            paths_by_stop |= dict.fromkeys([*grid, recording.stop], recording.path)
        if any(stop <= boundary < stop + len(tail.samples) for boundary in paths_by_stop):
            self._tails.append(_Tail(stop, read_history(stop), paths_by_stop.get(stop)))
        for boundary, earlier_path in paths_by_stop.items():
            later = next((item for item in recordings if item.first <= boundary < min(item.stop, stop)), None)
            if not earlier_path or not later or boundary in self._jumps:
                continue
            gps_time = boundary / sample_rate
            if self._detector.is_jump(read_history(boundary), _read_after(cells, later, boundary), gps_time):
                _log_jump(gps_time, earlier_path, later)
                self._jumps.append(boundary)
        return [boundary for boundary in self._jumps if first <= boundary < stop]

    def _take_tail(self, stop: int, sample_rate: int) -> _Tail:
        """Remove and return the tail that ends at `stop`, or return one of NaN."""
        for index, tail in enumerate(self._tails):
            if tail.stop == stop:
                del self._tails[index]
                return tail
        sample_count = convert_sample_count(CELLS_BEFORE * QUALITY_CELL_SAMPLES, sample_rate)
        return _Tail(stop, np.broadcast_to(np.nan, sample_count), None)


def _read_after(cells: QualityCells, recording: Recording, first: int) -> FloatArray:
    """Return `CELLS_AFTER` cells of strain from the sample index `first`, with NaN where it is unusable."""
    sample_rate = recording.sample_rate
    stop = first + convert_sample_count(CELLS_AFTER * QUALITY_CELL_SAMPLES, sample_rate)
    if stop <= convert_sample_count(cells.end, sample_rate):
        return cells.read_samples(sample_rate, first, stop)
    samples = np.full(stop - first, np.nan)
    try:
        with closing(recording.reader(recording)) as reader:
            for segment in reader.read(first, min(stop, recording.stop)):
                samples[segment.first - first :][: len(segment.samples)] = segment.samples
    except Exception:  # gwframe's exceptions have no narrower base class; `DetectorReader` reports the error
        samples[:] = np.nan
    return samples


def _log_jump(gps_time: float, earlier_path: Path, later: Recording) -> None:
    location = f"in {later.path}" if earlier_path == later.path else f"between {earlier_path} and {later.path}"
    log.warning(
        "%s: the noise is discontinuous at GPS %s, %s; the boundary is treated as a gap",
        later.detector,
        np.format_float_positional(gps_time, precision=6, trim="-"),
        location,
    )

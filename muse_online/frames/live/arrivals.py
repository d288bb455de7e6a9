"""One detector's live recordings, in time order."""

import bisect
import math
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from operator import attrgetter

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.frames.recording import Recording, StrainSegment

_MAX_LOADED_SAMPLES = 128 * SAMPLE_RATE  # a longer file is from an archive, not from a ring that deletes it
_get_start = attrgetter("start")


@dataclass(slots=True)
class Arrival:
    start: int
    end: int
    arrival_time: float
    recording: Recording
    is_loaded: bool = False
    """Whether `recording` is in memory, and so outlasts its file."""


class ArrivalQueue:
    def __init__(self) -> None:
        self._arrivals: list[Arrival] = []
        self._max_length = 0

    def add_arrival(self, arrival: Arrival) -> None:
        bisect.insort(self._arrivals, arrival, key=_get_start)
        self._max_length = max(self._max_length, arrival.end - arrival.start)

    def iterate_from(self, position: int) -> Iterator[Arrival]:
        """Yield the arrivals that end after `position`."""
        arrivals = self._arrivals
        for index in range(bisect.bisect_right(arrivals, position - self._max_length, key=_get_start), len(arrivals)):
            if arrivals[index].end > position:
                yield arrivals[index]

    def find_settled_end(self, position: int, limit: float, hole_deadline: float) -> int:
        """Return how far from `position` the data is complete, stopping once past `limit`.

        A hole counts as complete if the data on both sides of it arrived by `hole_deadline`.
        """
        previous_time = -math.inf
        for arrival in self.iterate_from(position - 1):
            is_hole_open = arrival.start > position and max(arrival.arrival_time, previous_time) > hole_deadline
            if position >= limit or is_hole_open:
                break
            if arrival.end >= position:
                position = arrival.end
                previous_time = arrival.arrival_time
        return position

    def load_recordings(self, start: int, end: int) -> None:
        """Read the recordings that overlap [start, end) into memory."""
        for arrival in self.iterate_from(start):
            if arrival.start >= end:
                break
            if (
                arrival.recording.channel
                and not arrival.is_loaded
                and arrival.end - arrival.start <= _MAX_LOADED_SAMPLES
            ):
                with suppress(Exception):  # the search reads the file again, and reports it as missing or damaged
                    arrival.recording = _load_recording(arrival.recording)
                    arrival.is_loaded = True

    def discard_before(self, position: int) -> None:
        del self._arrivals[: bisect.bisect_left(self._arrivals, position - self._max_length, key=_get_start)]

    def discard_after(self, position: int) -> None:
        del self._arrivals[bisect.bisect_right(self._arrivals, position, key=_get_start) :]


def _load_recording(recording: Recording) -> Recording:
    with closing(recording.reader(recording)) as reader:
        segments = list(reader.read(recording.first, recording.stop))
    return replace(recording, reader=lambda _: _LoadedReader(segments))


@dataclass(frozen=True, slots=True)
class _LoadedReader:
    segments: list[StrainSegment]

    def read(self, first: int, stop: int) -> Iterator[StrainSegment]:
        for segment in self.segments:
            start = max(first, segment.first)
            samples = segment.samples[start - segment.first : max(stop - segment.first, 0)]
            if len(samples):
                yield segment._replace(first=start, samples=samples)

    def close(self) -> None:
        pass

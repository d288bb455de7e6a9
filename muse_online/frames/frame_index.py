"""An index of recordings by detector, and its restriction to detectors or time spans."""

import bisect
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter, itemgetter
from pathlib import Path

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.segments import merge_segments
from muse_online.errors import MuseError
from muse_online.frames.file_names import parse_file_name_span
from muse_online.frames.messages import format_names
from muse_online.frames.recording import Recording, check_sample_rate

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class FrameIndex:
    recordings: dict[str, list[Recording]]
    """By detector, sorted by start."""
    damaged_files: dict[Path, str]
    """The error message of each unreadable file. `replay_strides` adds the files whose samples fail to read."""

    @property
    def all_recordings(self) -> list[Recording]:
        return list(itertools.chain.from_iterable(self.recordings.values()))

    @property
    def spans(self) -> list[tuple[int, int]]:
        """The start and end sample indices of every recording and damaged file."""
        return self.damaged_spans + [(recording.start, recording.end) for recording in self.all_recordings]

    @property
    def damaged_spans(self) -> list[tuple[int, int]]:
        """The merged spans, in sample indices, of the damaged files whose names contain a GPS span."""
        gps_spans = filter(None, map(parse_file_name_span, self.damaged_files))
        return [(start * SAMPLE_RATE, end * SAMPLE_RATE) for start, end in merge_segments(gps_spans)]

    @property
    def contents_summary(self) -> str:
        """The detector names for an error message, and the first damaged file, which may explain a missing detector."""
        summary = format_names(self.recordings)
        if self.damaged_files:
            path, message = next(iter(self.damaged_files.items()))
            summary += f" ({path}: {message})"
        return summary

    def resolve_detector_names(self, aliases_by_detector: Mapping[str, Sequence[str]]) -> list[str]:
        """For each detector, return the name or alias that has recordings, or its name if none has."""
        return [
            next(filter(self.recordings.get, (detector, *aliases)), detector)
            for detector, aliases in aliases_by_detector.items()
        ]

    def select_detectors(
        self, aliases_by_detector: Mapping[str, Sequence[str]], requester: str, *, allow_absent: bool = False
    ) -> FrameIndex:
        """Return an index of the detectors in `aliases_by_detector`, in that order. Messages name `requester`."""
        detectors = self.resolve_detector_names(aliases_by_detector)
        absent_detectors = [detector for detector in detectors if not self.recordings.get(detector)]
        if absent_detectors and not allow_absent:
            raise MuseError(
                f"{requester} is for the detectors {', '.join(aliases_by_detector)}, "
                f"but the data has {self.contents_summary}"
            )
        if unused_detectors := self.recordings.keys() - detectors:
            log.warning("Ignoring %s, which %s does not use", format_names(unused_detectors), requester)
        if absent_detectors:
            log.warning(
                "There is no data from %s; %s uses the remaining detectors", format_names(absent_detectors), requester
            )
        selection = FrameIndex({name: self.recordings.get(name, []) for name in detectors}, self.damaged_files)
        for recording in selection.all_recordings:
            check_sample_rate(recording)
        return selection

    def restrict_to_segments(self, segments: Iterable[tuple[float, float]], source: object) -> FrameIndex:
        """Return an index of the strain within the GPS `segments`. If there is none, the error names `source`."""
        merged_segments = merge_segments(segments)
        recordings_by_detector = {}
        for detector, recordings in self.recordings.items():
            cropped = [part for recording in recordings for part in _crop_to_segments(recording, merged_segments)]
            if cropped:
                recordings_by_detector[detector] = sorted(cropped, key=attrgetter("start"))
        if not recordings_by_detector:
            starts, ends = zip(*self.spans, strict=True)
            raise MuseError(
                f"{source}: no segment overlaps the data, "
                f"which is from GPS {min(starts) // SAMPLE_RATE} to {max(ends) // SAMPLE_RATE}"
            )
        damaged_files = {
            path: message for path, message in self.damaged_files.items() if _may_overlap(path, merged_segments)
        }
        return FrameIndex(recordings_by_detector, damaged_files)

    def split_by_spans(self, spans: Iterable[tuple[int, int]]) -> Iterator[FrameIndex]:
        """For each span of sample indices, yield an index of the overlapping recordings, with absolute paths."""
        bounds_by_detector = {
            detector: np.array([(recording.start, recording.end) for recording in recordings]).reshape(-1, 2)
            for detector, recordings in self.recordings.items()
        }
        for start, end in spans:
            recordings_by_detector = {}
            for detector, bounds in bounds_by_detector.items():
                indices = np.flatnonzero((bounds[:, 0] < end) & (bounds[:, 1] > start))
                overlapping = (self.recordings[detector][index] for index in indices)
                recordings_by_detector[detector] = [
                    replace(recording, path=recording.path.absolute()) for recording in overlapping
                ]
            yield FrameIndex(recordings_by_detector, dict(self.damaged_files))


def _crop_to_segments(recording: Recording, segments: Sequence[tuple[float, float]]) -> Iterator[Recording]:
    """Yield the parts of `recording` within the GPS `segments`, which must be sorted and disjoint."""
    sample_rate = recording.sample_rate
    first_index = bisect.bisect_right(segments, recording.first / sample_rate, key=itemgetter(1))
    stop_index = bisect.bisect_left(segments, recording.stop / sample_rate, key=itemgetter(0))
    for start, end in segments[first_index:stop_index]:
        first, stop = round(start * sample_rate), round(end * sample_rate)
        yield replace(recording, first=max(first, recording.first), stop=min(stop, recording.stop))


def _may_overlap(path: Path, segments: Iterable[tuple[float, float]]) -> bool:
    """Return False only if the name of `path` contains a GPS span that is outside all `segments`."""
    if (span := parse_file_name_span(path)) is None:
        return True
    file_start, file_end = span
    return any(start < file_end and end > file_start for start, end in segments)

"""Split a frame index into chunks of GPS time that can be searched independently."""

import socket
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

from muse_online.core.gps_time import SAMPLE_RATE, round_up
from muse_online.core.strain import BATCH_STRIDE_S, Stride
from muse_online.errors import MuseError
from muse_online.frames.frame_index import FrameIndex
from muse_online.frames.recording import Recording, divide_rounding_up
from muse_online.frames.replay import replay_strides

_STRIDE_SAMPLES = BATCH_STRIDE_S * SAMPLE_RATE
_MIN_LEAD_INS_PER_CHUNK = 3  # minimum length of a chunk that is shortened for load balancing


class FrameChunk(NamedTuple):
    frame_index: FrameIndex
    lead_in_start: int
    """The sample index at which reading begins, so that the pipeline's state has converged by `start`."""
    start: int
    end: int
    is_last: bool

    @property
    def cache_key(self) -> str:
        """Changes whenever the result of `read_strides` would."""
        bounds = self.lead_in_start, self.start, self.end, self.is_last
        recordings = {
            detector: [self._describe_recording(recording) for recording in recordings]
            for detector, recordings in self.frame_index.recordings.items()
        }
        # The inode also detects a replacement that preserves the size and the modification time.
        files = [((stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ino) for path in self._paths]
        return f"{bounds} {recordings} {files} {self.frame_index.damaged_files}"

    def read_strides(self) -> Iterator[Stride]:
        for path in self._paths:
            if not path.exists():
                raise MuseError(f"{path}: deleted, or not accessible from the worker {socket.gethostname()}")
        return replay_strides(self.frame_index, BATCH_STRIDE_S, (self.lead_in_start, self.start, self.end))

    def _describe_recording(self, recording: Recording) -> list[object]:
        """Return all fields but the reader, with the span clipped so that an edit of other time changes nothing."""
        first = max(recording.first, self.lead_in_start * recording.sample_rate // SAMPLE_RATE)
        stop = min(recording.stop, divide_rounding_up(self.end * recording.sample_rate, SAMPLE_RATE))
        clipped = replace(recording, first=first, stop=stop)
        return [getattr(clipped, field.name) for field in fields(clipped) if field.name != "reader"]

    @property
    def _paths(self) -> list[Path]:
        return list(dict.fromkeys(recording.path for recording in self.frame_index.all_recordings))


def split_into_chunks(
    frame_index: FrameIndex, lead_in_samples: int, worker_count: int, chunk_duration_s: int
) -> list[FrameChunk]:
    """Split `frame_index` where it has data. Boundaries are on the stride grid, so scores do not depend on them."""
    spans = frame_index.spans
    data_start, data_end = min(start for start, _ in spans), max(end for _, end in spans)
    # With this origin, each lead-in starts at the beginning of a 4096 s file and does not decompress the previous one.
    origin = round_up(data_start, _STRIDE_SAMPLES) + lead_in_samples
    starts = [data_start, *_find_chunk_starts(spans, origin, data_end, chunk_duration_s * SAMPLE_RATE)]
    if remainder := len(starts) % worker_count:  # redistribute the last `remainder` chunks over all workers
        starts = starts[: len(starts) - remainder + 1]
        origin = starts[-1] // _STRIDE_SAMPLES * _STRIDE_SAMPLES
        samples_per_worker = round_up((data_end - origin) // worker_count, _STRIDE_SAMPLES)
        chunk_samples = max(samples_per_worker, _MIN_LEAD_INS_PER_CHUNK * lead_in_samples)
        starts += _find_chunk_starts(spans, origin, data_end, chunk_samples)
    ends = [*starts[1:], data_end]
    lead_in_starts = [max(start - lead_in_samples, data_start) for start in starts]
    frame_indices = frame_index.split_by_spans(zip(lead_in_starts, ends, strict=True))
    return [
        FrameChunk(chunk_frame_index, lead_in_start, start, end, is_last=end == data_end)
        for chunk_frame_index, lead_in_start, start, end in zip(
            frame_indices, lead_in_starts, starts, ends, strict=True
        )
    ]


def _find_chunk_starts(spans: Sequence[tuple[int, int]], origin: int, data_end: int, chunk_samples: int) -> list[int]:
    """Return the sample indices `origin + n * chunk_samples`, for n > 0, whose chunks overlap `spans`.

    A final chunk of at most a quarter of `chunk_samples` is omitted, so that it merges with the previous one.
    """
    edges = {
        edge for start, end in spans for edge in range(start - (start - origin) % chunk_samples, end, chunk_samples)
    }
    return sorted(edge for edge in edges if origin < edge < data_end - chunk_samples // 4)

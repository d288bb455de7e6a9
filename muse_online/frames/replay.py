"""Assemble the recordings of a frame index into contiguous strides of blocks and gaps."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE, round_up, seconds_to_samples
from muse_online.core.strain import QUALITY_CELL_SAMPLES, Gap, Stride
from muse_online.frames.continuity import ContinuityChecker
from muse_online.frames.detector_reader import DetectorReader
from muse_online.frames.frame_index import FrameIndex
from muse_online.utils.arrays import IntArray

_MIN_READ_SAMPLES = 8 * SAMPLE_RATE


def replay_strides(
    frame_index: FrameIndex,
    stride: float = 1,
    boundaries: Sequence[int] = (),
    continuity: ContinuityChecker | None = None,
) -> Iterator[Stride]:
    """Yield strides that end on GPS multiples of `stride` seconds, and wherever a detector's state changes.

    A span without data from any detector is yielded as one stride, whatever its length. If `boundaries` is given, its
    first and last values replace the range of the data, and such a span is also split at the values between them.
    Calls that read parts of one stream must share `continuity`, or a jump at the start of a call is not detected.
    """
    continuity = continuity or ContinuityChecker()
    damaged_spans = frame_index.damaged_spans
    readers = {
        detector: DetectorReader(recordings, damaged_spans, frame_index.damaged_files, continuity)
        for detector, recordings in frame_index.recordings.items()
    }
    edges = _collect_edges(frame_index, boundaries)
    start, final_end = int(edges[0]), int(edges[-1])
    stride_samples = seconds_to_samples(stride)
    read_samples = round_up(_MIN_READ_SAMPLES, stride_samples)
    try:
        while start < final_end:
            for reader in readers.values():
                reader.advance_to(start, start + QUALITY_CELL_SAMPLES)
            if any(reader.has_active_recordings for reader in readers.values()):
                end = min(round_up(start + 1, read_samples), final_end)
                yield from _read_strides(readers, start, end, stride_samples)
            else:
                end = int(edges[edges.searchsorted(start, side="right")])
                is_damaged = any(span_start <= start < span_end for span_start, span_end in damaged_spans)
                yield Stride(start, end, dict.fromkeys(readers, Gap.DAMAGED if is_damaged else Gap.MISSING))
            start = end
    finally:
        for reader in readers.values():
            reader.close()


def _collect_edges(frame_index: FrameIndex, boundaries: Sequence[int]) -> IntArray:
    """Return `boundaries` and every file's start and end, sorted, unique and clipped to `boundaries`."""
    if not boundaries:
        return np.unique(frame_index.spans)
    return np.unique(np.append(frame_index.spans, boundaries).astype(int).clip(boundaries[0], boundaries[-1]))


def _read_strides(readers: Mapping[str, DetectorReader], start: int, end: int, stride_samples: int) -> Iterator[Stride]:
    """Read [start, end), and split them at multiples of `stride_samples` and at every state change."""
    cells_by_detector = {detector: reader.read_cells(start, end) for detector, reader in readers.items()}
    states = np.array([cells.states for cells in cells_by_detector.values()])
    cell_count = states.shape[1]
    change_indices = np.flatnonzero((states[:, 1:] != states[:, :-1]).any(axis=0)) + 1
    first_grid_index = (round_up(start, stride_samples) - start) // QUALITY_CELL_SAMPLES
    grid_indices = range(first_grid_index, cell_count, stride_samples // QUALITY_CELL_SAMPLES)
    for first, stop in itertools.pairwise(sorted({0, *change_indices.tolist(), *grid_indices, cell_count})):
        data = {detector: cells.get_block_or_gap(first, stop) for detector, cells in cells_by_detector.items()}
        yield Stride(start + first * QUALITY_CELL_SAMPLES, start + stop * QUALITY_CELL_SAMPLES, data)

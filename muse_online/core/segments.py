"""Half-open time segments, and the merging of those that touch or overlap."""

from collections import defaultdict
from collections.abc import Iterable

from igwn_segments import segment, segmentlist

LabelledSegment = tuple[int, int, str]
"""Start and end sample indices, and a label such as `searched`."""


def merge_segments[Time: (int, float)](segments: Iterable[tuple[Time, Time]]) -> list[tuple[Time, Time]]:
    """Return the union of `segments`, sorted and disjoint. Empty segments are dropped."""
    return [(start, end) for start, end in segmentlist(map(segment, segments)).coalesce()]


def merge_labelled_segments(segments: Iterable[LabelledSegment]) -> list[LabelledSegment]:
    """Merge the segments that share a label, and sort the result by start."""
    segments_by_label = defaultdict(list)
    for start, end, label in segments:
        segments_by_label[label].append((start, end))
    return sorted(
        (start, end, label) for label, bounds in segments_by_label.items() for start, end in merge_segments(bounds)
    )


def subtract_segments(segments: Iterable[tuple[int, int]], removed: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the parts of `segments` that are outside `removed`, sorted and disjoint."""
    difference = segmentlist(map(segment, segments)).coalesce() - segmentlist(map(segment, removed)).coalesce()
    return [(start, end) for start, end in difference]

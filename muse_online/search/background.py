"""The noise events of one subset of detectors, and the time that was searched for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.subsets import Subset
from muse_online.search.candidates import Candidate, rank_candidates
from muse_online.utils.arrays import BoolArray, FloatArray, RecordArray

EVENT_DTYPE = np.dtype([("statistic", "f4"), ("weight", "f4"), ("start", "i8"), ("shift", "i4")])
"""A candidate that represents `weight` similar ones. Its best window starts at sample index `start` in one detector,
`shift` samples earlier in the next, and so on."""
SEGMENT_DTYPE = np.dtype([("start", "i8"), ("stop", "i8"), ("slides", "f8")])
"""The sample indices at which windows started, and the mean number of slides that had data."""

MAX_EVENTS = 200_000
_EXACT_EVENT_COUNT = 10_000
_TRIM_SLACK = 1.05  # a background is trimmed only once it is this much too long, so that trimming is infrequent


@dataclass(frozen=True)
class Background:
    detector_count: int
    events: RecordArray = field(default_factory=lambda: np.empty(0, EVENT_DTYPE))
    """Sorted by ascending statistic."""
    segments: RecordArray = field(default_factory=lambda: np.empty(0, SEGMENT_DTYPE))
    """In the order in which they were added."""

    @cached_property
    def zero_lag_livetime_s(self) -> float:
        """The duration of the data that was slid."""
        return float(self._durations_s.sum())

    @cached_property
    def background_livetime_s(self) -> float:
        """The time searched, summed over all slides."""
        return float(self._durations_s @ self.segments["slides"])

    def count_louder_events(self, statistics: FloatArray) -> FloatArray:
        """Return the number of events at least as loud as each of `statistics`."""
        sorted_statistics, counts = self._cumulative_counts
        return counts[sorted_statistics.searchsorted(statistics)]

    def merge_with(self, newer: Background) -> Background:
        """Combine two backgrounds. Time that is in both is taken from `newer`, so a replay counts nothing twice."""
        older = self
        if len(newer.segments):
            older = self._drop_interval(newer.segments["start"].min(), newer.segments["stop"].max())
        insert_indices = older.events["statistic"].searchsorted(newer.events["statistic"])
        events = np.insert(_view_bytes(older.events), insert_indices, _view_bytes(newer.events)).view(EVENT_DTYPE)
        segments = _concatenate_segments(older.segments, newer.segments)
        return Background(self.detector_count, _downsample_events(events), segments)

    def exclude_windows(self, start: int, stop: int) -> Background:
        """Return the background as if no detector had a window that starts in [start, stop)."""
        window_starts = self.events["start"] - np.arange(self.detector_count)[:, np.newaxis] * self.events["shift"]
        is_dropped = ((window_starts >= start) & (window_starts < stop)).any(axis=0)
        remainder = self._drop_events_and_time(is_dropped, start, stop)
        # That removed the time from one detector. Each of the others loses the same fraction.
        remaining_fraction = remainder.background_livetime_s / (self.background_livetime_s or 1)
        segments = remainder.segments.copy()
        segments["slides"] *= remaining_fraction ** (self.detector_count - 1)
        return replace(remainder, segments=segments)

    def trim_oldest(self, min_zero_lag_s: float, min_background_s: float) -> Background:
        """Drop the segments that were added first, leaving at least both livetimes."""
        if (
            self.zero_lag_livetime_s < _TRIM_SLACK * min_zero_lag_s
            or self.background_livetime_s < _TRIM_SLACK * min_background_s
        ):
            return self
        trimmed = self
        excess_zero_lag_s = self.zero_lag_livetime_s - min_zero_lag_s
        excess_background_s = self.background_livetime_s - min_background_s
        for (start, _, slide_count), duration_s in zip(self.segments.tolist(), self._durations_s, strict=True):
            dropped_s = min(duration_s, excess_zero_lag_s, excess_background_s / slide_count)
            trimmed = trimmed._drop_interval(start, start + round(dropped_s * SAMPLE_RATE))
            if dropped_s < duration_s:
                break
            excess_zero_lag_s -= dropped_s
            excess_background_s -= dropped_s * slide_count
        return trimmed

    @property
    def _durations_s(self) -> FloatArray:
        durations_s: FloatArray = (self.segments["stop"] - self.segments["start"]) / SAMPLE_RATE
        return durations_s

    @cached_property
    def _cumulative_counts(self) -> tuple[FloatArray, FloatArray]:
        counts = np.append(0, self.events["weight"][::-1].cumsum(dtype=float))[::-1]
        return self.events["statistic"].astype(float), counts

    def _drop_interval(self, start: int, stop: int) -> Background:
        """Remove what was slid while the unshifted detector's windows started in [start, stop)."""
        if not ((self.segments["start"] < stop) & (self.segments["stop"] > start)).any():
            return self
        is_dropped = (self.events["start"] >= start) & (self.events["start"] < stop)
        return self._drop_events_and_time(is_dropped, start, stop)

    def _drop_events_and_time(self, is_dropped: BoolArray, start: int, stop: int) -> Background:
        segments = np.repeat(self.segments, 2)  # each segment's part before `start`, and its part after `stop`
        segments["stop"][::2] = np.minimum(self.segments["stop"], start)
        segments["start"][1::2] = np.maximum(self.segments["start"], stop)
        events = _view_bytes(self.events)[~is_dropped].view(EVENT_DTYPE)
        return Background(self.detector_count, events, segments[segments["start"] < segments["stop"]])


Backgrounds = dict[Subset, Background]


def get_background(backgrounds: Backgrounds, subset: Subset) -> Background:
    """Return the background of `subset`, or an empty one."""
    return backgrounds.get(subset) or Background(subset.bit_count())


def merge_backgrounds(older: Backgrounds, newer: Backgrounds) -> Backgrounds:
    merged = {subset: older[subset].merge_with(newer[subset]) for subset in older.keys() & newer.keys()}
    return older | newer | merged


def make_background_events(candidates: Sequence[Candidate]) -> RecordArray:
    """Rank time-slide candidates, and return them as sorted rows of `EVENT_DTYPE`."""
    rows = []
    for candidate, statistic in zip(candidates, rank_candidates(candidates).tolist(), strict=True):
        shift = max(candidate.lags) // max(candidate.subset.bit_count() - 1, 1)
        rows.append((statistic, 1, candidate.best_window_start, shift))
    return np.array(sorted(rows), EVENT_DTYPE)


def _concatenate_segments(older: RecordArray, newer: RecordArray) -> RecordArray:
    """Concatenate in order of addition, extending the last row where `newer` continues it with as many slides."""
    if len(older) and len(newer) and older[["stop", "slides"]][-1].item() == newer[["start", "slides"]][0].item():
        segments = np.concatenate([older, newer[1:]])
        segments["stop"][len(older) - 1] = newer["stop"][0]
        return segments
    return np.concatenate([older, newer])


def _view_bytes(events: RecordArray) -> RecordArray:
    """View rows as raw bytes, which numpy copies ten times faster than structured rows."""
    return events.view(f"V{EVENT_DTYPE.itemsize}")


def _downsample_events(events: RecordArray) -> RecordArray:
    """Above `MAX_EVENTS`, retain the loudest events and a weighted sample of the rest, with counts accurate to 1e-4."""
    if len(events) <= MAX_EVENTS:
        return events
    loudest = events[-_EXACT_EVENT_COUNT:]
    descending = events[:-_EXACT_EVENT_COUNT][::-1]
    counts = _EXACT_EVENT_COUNT + descending["weight"].cumsum(dtype=float)
    edge_count = round(_EXACT_EVENT_COUNT * np.log(counts[-1] / _EXACT_EVENT_COUNT))
    edges = np.geomspace(_EXACT_EVENT_COUNT, counts[-1], edge_count)
    sample_indices, bin_groups = np.unique(counts.searchsorted((edges[:-1] + edges[1:]) / 2), return_inverse=True)
    sample = descending[sample_indices]
    sample["weight"] = np.bincount(bin_groups, np.diff(edges))
    return np.concatenate([sample[::-1], loudest])

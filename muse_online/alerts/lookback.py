"""The look-back: whether a time was searched, and how its loudest score compares with off-source time."""

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE, gps_to_utc, seconds_to_samples
from muse_online.core.segments import LabelledSegment
from muse_online.core.subsets import get_member_names
from muse_online.core.trigger import Trigger
from muse_online.inference.calibration import logit_to_theta
from muse_online.search.livetime import SEARCHED
from muse_online.significance.on_source import OnSourceResult, compare_with_off_source
from muse_online.store.state import State
from muse_online.utils.schema import Schema

DEFAULT_WINDOW_S = 10.0
MAX_WINDOW_S = 600.0
_OFF_SOURCE_SAMPLES = 12 * 3600 * SAMPLE_RATE
_MAX_SEGMENTS = 20_000


class Segment(Schema):
    start: float
    end: float
    state: str
    """`searched`, or the reason why it was not."""

    @classmethod
    def from_segment(cls, segment: LabelledSegment) -> Segment:
        start, end, label = segment
        return cls(start=start / SAMPLE_RATE, end=end / SAMPLE_RATE, state=label)


class LoudestWindow(Schema):
    gps_start: float
    statistic: float
    theta: float
    threshold: float
    detectors: tuple[str, ...]
    model: str


class Lookback(Schema):
    gps_time: float
    utc: str
    window: float
    searching: bool
    """Whether `gps_time` itself was searched."""
    livetime_s: float
    segments: list[Segment]
    """Time that the daemon has not reached yet is in no segment."""
    loudest: LoudestWindow | None
    """Among the windows centred within `window` seconds, whether or not it is above the threshold."""
    p_value: float | None
    """(1 + off-source intervals with a window at least as loud) / (1 + `off_source_trials`)."""
    off_source_trials: int
    """Intervals of the same length, within 12 hours, that the same model searched with the same detectors."""
    triggers: list[Trigger]


def compute_lookback(state: State, gps_time: float, window_s: float = DEFAULT_WINDOW_S) -> Lookback:
    centre = seconds_to_samples(gps_time)
    half_width = seconds_to_samples(window_s)
    segments = state.timeline.read_segments(centre - half_width, centre + half_width, limit=_MAX_SEGMENTS)
    searched = [(start, end) for start, end, label in segments if label == SEARCHED]
    loudest, comparison = _find_loudest_window(state, centre, half_width) if searched else (None, None)
    return Lookback(
        gps_time=gps_time,
        utc=gps_to_utc(gps_time),
        window=window_s,
        searching=any(start <= centre < end for start, end in searched),
        livetime_s=sum(end - start for start, end in searched) / SAMPLE_RATE,
        segments=list(map(Segment.from_segment, segments)),
        loudest=loudest,
        p_value=comparison.p_value if comparison else None,
        off_source_trials=comparison.trial_count if comparison else 0,
        triggers=state.triggers.read_triggers(gps_time - window_s, gps_time + window_s),
    )


def _find_loudest_window(
    state: State, centre: int, half_width: int
) -> tuple[LoudestWindow, OnSourceResult] | tuple[None, None]:
    """Where one model has replaced another, use the one that scored more of the on-source windows."""
    best = None
    max_on_source_count = 0
    for metadata, scores in state.scores.read_scores(centre - _OFF_SOURCE_SAMPLES, centre + _OFF_SOURCE_SAMPLES):
        distances = np.abs(scores.starts + metadata.window_span_samples // 2 - centre)
        on_source_count = int((distances <= half_width).sum())
        if on_source_count > max_on_source_count:
            max_on_source_count = on_source_count
            best = metadata, scores, distances
    if best is None:
        return None, None
    metadata, scores, distances = best
    comparison = compare_with_off_source(scores, distances, half_width, metadata.step_samples)
    statistic = float(scores.statistics[comparison.loudest_index])
    subset = int(scores.subsets[comparison.loudest_index])
    loudest = LoudestWindow(
        gps_start=scores.starts[comparison.loudest_index] / SAMPLE_RATE,
        statistic=statistic,
        theta=logit_to_theta(statistic),
        threshold=metadata.thresholds[subset],
        detectors=get_member_names(subset, metadata.detectors),
        model=metadata.name,
    )
    return loudest, comparison

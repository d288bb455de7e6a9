"""Time slides: the search repeated with the detectors shifted against each other, so that only noise coincides.

Each slide pairs the latest features of one detector with older features of the others, so only the network's head runs
again.
"""

import math
from typing import NamedTuple

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.rates import DEFAULT_SLIDE_COUNT
from muse_online.core.subsets import Subset, get_member_indices
from muse_online.inference.classifier import Classifier
from muse_online.search.background import SEGMENT_DTYPE, Background, Backgrounds, make_background_events
from muse_online.search.candidates import Candidate
from muse_online.search.clustering import Clusterer
from muse_online.search.history import WindowHistory
from muse_online.search.lags import compute_lags
from muse_online.search.scores import Scores, concatenate_scores
from muse_online.search.spec import SearchSpec
from muse_online.utils.arrays import BoolArray, FloatArray, IntArray, RecordArray

_BATCH_SAMPLES = 32 * SAMPLE_RATE  # each batch repeats one window's length of work, so shorter ones cost more
_STANDBY_DIVISOR = 10  # a subset that is not being searched runs one slide in this many, so its background is not empty


class SlideResult(NamedTuple):
    backgrounds: Backgrounds
    """The background that the slid windows add, from the clusters that have closed."""
    open_backgrounds: Backgrounds
    """The clusters that can still grow. Those that contain a new trigger's own data are among them."""


class TimeSlides:
    """Queues zero-lag windows, and slides them in batches."""

    def __init__(self, spec: SearchSpec, classifier: Classifier, history: WindowHistory) -> None:
        subsets = spec.thresholds if spec.slide_count else ()
        self._subset_slides = {subset: _SubsetSlides(spec, classifier, history, subset) for subset in subsets}
        batch_windows = _BATCH_SAMPLES // spec.conditioning.step_samples
        self._batch_windows = batch_windows * DEFAULT_SLIDE_COUNT // max(spec.slide_count, DEFAULT_SLIDE_COUNT)
        self._queue: list[Scores] = []
        self._is_in_gap = False

    def enqueue_windows(self, scores: Scores, *, is_discontinuous: bool) -> bool:
        """Queue one stride's windows, and return whether a batch is due: the queue is full, or a gap has begun."""
        self._is_in_gap = is_discontinuous and not scores.window_count
        if self._subset_slides and scores.window_count:
            self._queue.append(scores)
        return self._is_in_gap or sum(queued.window_count for queued in self._queue) >= self._batch_windows

    def clear_queue(self) -> None:
        self._queue = []

    def slide_queued_windows(self, *, is_last: bool = False) -> SlideResult:
        """Slide the queued windows. At a gap, or with `is_last`, all clusters close."""
        zero_lag = concatenate_scores(self._queue)
        self._queue = []
        result = SlideResult({}, {})
        for subset, slides in self._subset_slides.items():
            background = slides.slide_windows(zero_lag, close_clusters=is_last or self._is_in_gap)
            if len(background.segments) or len(background.events):
                result.backgrounds[subset] = background
            result.open_backgrounds[subset] = slides.get_open_background()
        return result


class _SubsetSlides:
    """The time slides of one subset of detectors, each with its own clusterer."""

    def __init__(self, spec: SearchSpec, classifier: Classifier, history: WindowHistory, subset: Subset) -> None:
        self._classifier = classifier
        self._history = history
        self._settings = spec.conditioning
        self._subset = subset
        self._members = get_member_indices(subset)
        lags = compute_lags(spec.slide_count, subset, len(spec.manifest.detectors))
        self._member_lags = lags[:, self._members]
        self._clusterers = [Clusterer(spec.thresholds, spec.conditioning, tuple(row)) for row in lags.tolist()]

    def slide_windows(self, zero_lag: Scores, *, close_clusters: bool) -> Background:
        candidates: list[Candidate] = []
        segments = np.empty(0, SEGMENT_DTYPE)
        if zero_lag.window_count:
            starts = np.arange(zero_lag.starts[0], zero_lag.starts[-1] + 1, self._settings.step_samples)
            is_searched = np.isin(starts, zero_lag.starts[zero_lag.subsets == self._subset])
            statistics, is_valid = self._score_slides(starts, is_searched)
            candidates = self._cluster_slides(starts, statistics)
            segments = self._get_segments(starts, is_valid)
        if close_clusters:
            candidates += [candidate for clusterer in self._clusterers for candidate in clusterer.close_cluster()]
        return Background(len(self._members), make_background_events(candidates), segments)

    def get_open_background(self) -> Background:
        candidates = [candidate for clusterer in self._clusterers for candidate in clusterer.get_open_candidates()]
        return Background(len(self._members), make_background_events(candidates))

    def _score_slides(self, starts: IntArray, is_searched: BoolArray) -> tuple[FloatArray, BoolArray]:
        """Return statistics (slide, window), which are -inf where a member lacks data, and where they are valid."""
        classifier = self._classifier
        standby_count = math.ceil(len(self._member_lags) / _STANDBY_DIVISOR)
        lags = self._member_lags if is_searched.any() else self._member_lags[:standby_count]
        oldest_start = int(starts[0] - lags.max())
        window_offsets = (lags.max() - lags) // self._settings.step_samples  # (slide, member), from the oldest window

        is_covered = self._history.read_coverage(oldest_start, int(starts[-1]))
        window_indices = window_offsets[..., np.newaxis] + np.arange(len(starts))
        is_valid = is_covered[np.array(self._members)[:, np.newaxis], window_indices].all(axis=1)
        is_valid[standby_count:] &= is_searched

        features = self._history.read_features(oldest_start, int(starts[-1]))
        steps_between_windows = self._settings.window_step // classifier.columns_per_step
        step_count = classifier.steps_per_window + (len(starts) - 1) * steps_between_windows
        sequences = np.lib.stride_tricks.sliding_window_view(features, step_count, axis=1).swapaxes(2, 3)
        statistics = np.full(is_valid.shape, -np.inf, np.float32)
        active_slides = np.flatnonzero(is_valid.any(axis=1))
        batch_count = len(active_slides) * step_count // classifier.preferred_batch_steps + 1
        for slides in np.array_split(active_slides, batch_count):
            if len(slides):
                step_offsets = window_offsets[slides] * steps_between_windows
                statistics[slides] = classifier.compute_scores(sequences[self._members, step_offsets])
        statistics[~is_valid] = -np.inf
        return statistics, is_valid

    def _cluster_slides(self, starts: IntArray, statistics: FloatArray) -> list[Candidate]:
        subsets = np.full(len(starts), self._subset)
        candidates = []
        for clusterer, slide_statistics in zip(self._clusterers, statistics, strict=False):
            candidates += clusterer.add_scores(Scores(starts, slide_statistics, subsets))
        for idle_clusterer in self._clusterers[len(statistics) :]:
            candidates += idle_clusterer.close_cluster()
        return candidates

    def _get_segments(self, starts: IntArray, is_valid: BoolArray) -> RecordArray:
        """Return the one segment that spans the valid windows, or none."""
        valid_starts = starts[is_valid.any(axis=0)]
        if not len(valid_starts):
            return np.empty(0, SEGMENT_DTYPE)
        step_samples = self._settings.step_samples
        start = valid_starts[0]
        stop = valid_starts[-1] + step_samples
        return np.array([(start, stop, is_valid.sum() * step_samples / (stop - start))], SEGMENT_DTYPE)

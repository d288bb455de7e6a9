"""Score the windows that each conditioned stride completes. Searches and calibrations share this code."""

import bisect
import itertools
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from muse_online.conditioning.conditioner import READY, WARM_UP, ConditionedStride
from muse_online.core.gps_time import round_up
from muse_online.core.segments import LabelledSegment
from muse_online.core.strain import Gap
from muse_online.core.subsets import Subset, get_member_indices, make_subset
from muse_online.inference.classifier import Classifier
from muse_online.search.history import WindowHistory
from muse_online.search.livetime import LivetimeTracker
from muse_online.search.scores import Scores


class ScoredStride(NamedTuple):
    runs: list[Scores]
    """Consecutive windows, with one subset in each run."""
    livetime: list[LabelledSegment]
    is_lead_in: bool


class WindowScorer:
    """Scores each window with the largest of `subsets` that covers it or, for calibration, with every one that does."""

    def __init__(
        self,
        classifier: Classifier,
        history: WindowHistory,
        subsets: Collection[Subset],
        start: int,
        *,
        every_subset: bool = False,
    ) -> None:
        """Treat strides that end by sample index `start` as lead-in."""
        self._start = start
        self._classifier = classifier
        self._history = history
        self._subsets = sorted(subsets, key=int.bit_count, reverse=True)
        self._subsets_per_window = len(subsets) if every_subset else 1
        self._settings = classifier.bundle.manifest.conditioning
        self._tracker: LivetimeTracker | None = None
        self._end = 0

    def is_lead_in(self, conditioned: ConditionedStride) -> bool:
        return conditioned.end <= self._start

    def is_discontinuous(self, conditioned: ConditionedStride) -> bool:
        """Return whether the first window after the stride's start cannot be scored."""
        stop_column = self._get_stop_columns(conditioned).start
        return not self._get_usable_subsets(self._get_covering_detectors(conditioned, stop_column))

    def score_stride(self, conditioned: ConditionedStride) -> ScoredStride:
        self._tracker = self._tracker or LivetimeTracker(conditioned.start)
        self._end = conditioned.end
        self._history.add_magnitudes(conditioned)
        runs: list[Scores] = []
        livetime: list[LabelledSegment] = []
        states = [detector.state for detector in conditioned.detectors.values()]
        if not self._get_usable_subsets(make_subset(state in (READY, WARM_UP) for state in states)):
            gaps = [Gap(state) for state in states if state in Gap]
            reason = next((gap for gap in gaps if gap != Gap.MISSING), Gap.MISSING)
            livetime = self._tracker.record_gap(conditioned.start, conditioned.end, reason)
        elif runs := self._score_windows(conditioned):
            searched_end = int(runs[-1].starts[-1]) + self._settings.window_span_samples
            livetime = self._tracker.record_windows(int(runs[0].starts[0]), searched_end)
        return ScoredStride(runs, livetime, self.is_lead_in(conditioned))

    def finish_stream(self) -> list[LabelledSegment]:
        """Label the time after the last window."""
        return self._tracker.record_data_end(self._end) if self._tracker else []

    def _score_windows(self, conditioned: ConditionedStride) -> list[Scores]:
        stop_columns = self._get_stop_columns(conditioned)
        if not stop_columns:
            return []
        # The covering subset changes only at the first window that lies wholly in a detector's valid columns.
        edges = {0, len(stop_columns)}
        for detector in conditioned.detectors.values():
            edges.add(bisect.bisect_left(stop_columns, detector.first_valid_column + self._settings.window_columns))
        coverage = [
            (slice(first, stop), self._get_covering_detectors(conditioned, stop_columns[first]))
            for first, stop in itertools.pairwise(sorted(edges))
        ]
        self._history.add_windows(stop_columns, coverage)
        return [
            self._score_run(stop_columns[windows], subset)
            for windows, covering_detectors in coverage
            for subset in self._get_usable_subsets(covering_detectors)[: self._subsets_per_window]
        ]

    def _score_run(self, stop_columns: range, subset: Subset) -> Scores:
        settings = self._settings
        first_start = (stop_columns[0] - settings.window_columns) * settings.stft_hop
        last_start = (stop_columns[-1] - settings.window_columns) * settings.stft_hop
        features = self._history.read_features(first_start, last_start)
        statistics = self._classifier.compute_scores(features[np.newaxis, get_member_indices(subset)])[0]
        starts = np.arange(first_start, last_start + 1, settings.step_samples)
        return Scores(starts, statistics, np.array([subset] * len(starts)))

    def _get_stop_columns(self, conditioned: ConditionedStride) -> range:
        """Return the stride's windows. One ends on each GPS second's last sample, so none waits for the next frame."""
        hop = self._settings.stft_hop
        step = self._settings.window_step
        return range(round_up(conditioned.start // hop + 1, step), conditioned.end // hop + 1, step)

    def _get_covering_detectors(self, conditioned: ConditionedStride, stop_column: int) -> Subset:
        """Return the model's detectors that have data throughout the window that ends before `stop_column`."""
        first_column = stop_column - self._settings.window_columns
        detectors = list(conditioned.detectors.values())[: len(self._classifier.bundle.manifest.detectors)]
        return make_subset([detector.first_valid_column <= first_column for detector in detectors])

    def _get_usable_subsets(self, available_detectors: Subset) -> list[Subset]:
        return [subset for subset in self._subsets if subset & available_detectors == subset]

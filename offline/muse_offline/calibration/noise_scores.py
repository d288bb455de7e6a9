"""Derive a threshold and a table of false-alarm rates from the scores of noise."""

import math
from array import array

import numpy as np

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.subsets import Subset
from muse_online.errors import MuseError
from muse_online.inference.calibration import Calibration
from muse_online.search.candidates import Candidate, rank_candidates
from muse_online.search.clustering import Clusterer
from muse_online.search.scores import Scores
from muse_online.utils.arrays import FloatArray

_ERROR_BLOCK_S = 240  # several times the PSD's duration, if there is enough noise
_ERROR_BLOCK_COUNT_RANGE = (6, 20)
_TABLE_POINTS = 100
_MIN_TABULATED_RANK = 10  # the rates of the loudest few candidates are too uncertain to tabulate
_TAIL_FIT_COUNT = 100
_MIN_TAIL_SCALE = 1e-3
_CLUSTERING_CHUNK_WINDOWS = 1 << 16


class NoiseScores:
    """One subset's statistics, stored as runs of consecutive windows at four bytes each."""

    def __init__(self, settings: ConditioningSettings, subset: Subset) -> None:
        self._settings = settings
        self._subset = subset
        self._runs: list[array[float]] = []
        self._next_start: int | None = None

    def add_run(self, start: int, statistics: FloatArray) -> None:
        """Add consecutive windows, of which the first starts at sample index `start`."""
        if start != self._next_start:
            self._runs.append(array("f"))
        self._runs[-1].frombytes(statistics.tobytes())
        self._next_start = start + len(statistics) * self._settings.step_samples

    @property
    def livetime_s(self) -> float:
        settings = self._settings
        sample_count = sum((len(run) - 1) * settings.step_samples + settings.window_span_samples for run in self._runs)
        return sample_count / SAMPLE_RATE

    def compute_calibration(
        self, detectors: tuple[str, ...], noise_description: str, probability: float
    ) -> Calibration:
        """Return the calibration at which a fraction `probability` of the windows passes."""
        statistics = np.concatenate(self._runs, dtype=float)
        threshold = float(np.quantile(statistics, 1 - probability))
        probability_error = self._estimate_probability_error(statistics, threshold)
        quantiles = np.clip([1 - probability - probability_error, 1 - probability + probability_error], 0, 1)
        low_threshold, high_threshold = np.quantile(statistics, quantiles)

        loudest_first = np.sort(rank_candidates(self._find_candidates(threshold)))[::-1]
        if len(loudest_first) < 2:
            raise MuseError("the noise made fewer than two triggers, too few to give their rates")
        min_rank = min(_MIN_TABULATED_RANK, len(loudest_first))
        ranks = np.unique(np.geomspace(min_rank, len(loudest_first), _TABLE_POINTS).round().astype(int))[::-1]
        tail = loudest_first[: _TAIL_FIT_COUNT + 1]
        return Calibration(
            detectors=detectors,
            noise=noise_description,
            livetime_s=self.livetime_s,
            false_alarm_probability=probability,
            threshold=threshold,
            threshold_error=float(high_threshold - low_threshold) / 2,
            probability_error=probability_error,
            statistics=tuple(loudest_first[ranks - 1].tolist()),
            rates_hz=tuple((ranks / self.livetime_s).tolist()),
            tail_scale=max(float(np.mean(tail[:-1] - tail[-1])), _MIN_TAIL_SCALE),
        )

    def _estimate_probability_error(self, statistics: FloatArray, threshold: float) -> float:
        """Return the pass fraction's standard error between long blocks, since windows overlap and noise drifts."""
        block_count = int(np.clip(self.livetime_s // _ERROR_BLOCK_S, *_ERROR_BLOCK_COUNT_RANGE))
        pass_fractions = [np.mean(block > threshold) for block in np.array_split(statistics, block_count)]
        return float(np.std(pass_fractions, ddof=1)) / math.sqrt(block_count)

    def _find_candidates(self, threshold: float) -> list[Candidate]:
        clusterer = Clusterer({self._subset: threshold}, self._settings, lags=(0,) * self._subset.bit_length())
        candidates = []
        for run in self._runs:
            for first_window in range(0, len(run), _CLUSTERING_CHUNK_WINDOWS):
                statistics = np.asarray(run[first_window : first_window + _CLUSTERING_CHUNK_WINDOWS])
                starts = (first_window + np.arange(len(statistics))) * self._settings.step_samples
                candidates += clusterer.add_scores(Scores(starts, statistics, np.full(len(starts), self._subset)))
            candidates += clusterer.close_cluster()
        return candidates

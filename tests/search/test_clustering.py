import numpy as np
import pytest

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.search.clustering import Clusterer
from muse_online.search.scores import Scores
from support.strain import SAMPLE_RATE


def cluster_windows(statistics_by_start, batch_count=1, single_detector_start_s=100):
    """Return each cluster's first and best window start, in seconds. Unlisted windows are below the threshold."""
    starts_s = np.arange(0, 100, 0.25)
    starts = (starts_s * SAMPLE_RATE).astype(int)
    statistics = np.array([statistics_by_start.get(start_s, -1.0) for start_s in starts_s])
    subsets = np.where(starts_s < single_detector_start_s, 0b11, 0b01)
    clusterer = Clusterer({0b11: 0, 0b01: 3}, ConditioningSettings(), lags=(0, 0))
    return [
        (candidate.first_window_start / SAMPLE_RATE, candidate.best_window_start / SAMPLE_RATE)
        for rows in np.array_split(np.arange(len(starts)), batch_count)
        for candidate in clusterer.add_scores(Scores(starts[rows], statistics[rows], subsets[rows]))
    ]


@pytest.mark.parametrize("batch_count", [1, 7, 400])
@pytest.mark.parametrize(
    ("statistics_by_start", "expected"),
    [
        pytest.param({1: 1, 3: 2, 6.75: 1}, [(1, 3)], id="overlapping"),
        pytest.param({1: 1, 5: 2}, [(1, 1), (5, 5)], id="disjoint"),
        pytest.param({1: 9, 4: 1, 7: 1, 10: 8}, [(1, 1), (7, 10)], id="noise-between-events"),
        pytest.param({1: 9} | dict.fromkeys(np.arange(4, 8, 0.25), 5), [(1, 1), (5, 5)], id="signal-after-glitch"),
        pytest.param(dict.fromkeys(np.arange(1, 9, 0.25), 1) | {1: 9}, [(1, 1)], id="long-event"),
        pytest.param(dict.fromkeys(np.arange(0, 40, 0.25), 1), [(0, 0), (32, 32)], id="max-duration"),
        pytest.param({1: 5, 2: 5 + 1e-6, 5.5: 1}, [(1, 1), (5.5, 5.5)], id="near-tie"),
    ],
)
def test_cluster_boundaries(statistics_by_start, expected, batch_count):
    assert cluster_windows(statistics_by_start, batch_count) == expected


def test_threshold_is_per_subset():
    assert cluster_windows({1: 2, 3: 4.5, 20: 2, 30: 4}, single_detector_start_s=2) == [(1, 1), (30, 30)]


def test_cluster_spans_subset_change():
    assert cluster_windows({1: 2, 3: 5.5}, single_detector_start_s=2) == [(1, 3)]

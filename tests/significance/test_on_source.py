import numpy as np
import pytest

from muse_online.search.scores import Scores
from muse_online.significance.on_source import compare_with_off_source
from support.strain import SAMPLE_RATE

ALL_SECONDS = np.arange(101)


def compare_windows(statistics_by_second, seconds=ALL_SECONDS, single_detector_seconds=()):
    """Compare windows 1 s apart, whose default statistic is 0.

    Windows 48 to 52 are on source. Windows 0 to 39 and 61 to 100 are off source, which makes 16 trials of five.
    """
    statistics = np.array([statistics_by_second.get(second, 0.0) for second in seconds])
    subsets = np.where(np.isin(seconds, single_detector_seconds), 0b01, 0b11)
    scores = Scores(seconds * SAMPLE_RATE, statistics, subsets)
    return compare_with_off_source(scores, np.abs(seconds - 50) * SAMPLE_RATE, 2 * SAMPLE_RATE, SAMPLE_RATE)


@pytest.mark.parametrize(
    ("off_source_statistics", "louder_trial_count"),
    [
        pytest.param({10: 4.9}, 0, id="quieter"),
        pytest.param({10: 5}, 1, id="tie"),
        pytest.param({10: 6, 14: 7}, 1, id="same-trial"),
        pytest.param({14: 6, 15: 7}, 2, id="adjacent-trials"),
        pytest.param({40: 9, 47: 9, 53: 9, 60: 9}, 0, id="within-guard"),
        pytest.param({39: 9, 61: 9}, 2, id="outside-guard"),
    ],
)
def test_p_value_counts_louder_trials(off_source_statistics, louder_trial_count):
    result = compare_windows({49: 3, 52: 5} | off_source_statistics)
    assert result == (52, (1 + louder_trial_count) / 17, 16)


def test_trials_do_not_span_gaps():
    seconds = np.delete(ALL_SECONDS, [3, 4, 5, 6, 7])  # leaves runs of 3, 32 and 40 off-source windows
    assert compare_windows({50: 5, 1: 9}, seconds) == (45, 1 / 15, 14)


@pytest.mark.parametrize(
    ("single_detector_seconds", "expected"), [(range(20), (50, 1 / 13, 12)), ([*range(20), 50], (50, 2 / 5, 4))]
)
def test_trials_use_subset_of_loudest_window(single_detector_seconds, expected):
    assert compare_windows({50: 5, 10: 9}, single_detector_seconds=single_detector_seconds) == expected


def test_p_value_is_one_without_off_source_windows():
    assert compare_windows({50: 5}, np.arange(45, 56)) == (5, 1, 0)

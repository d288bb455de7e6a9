import numpy as np
import pytest

from muse_online.core.rates import SECONDS_PER_DAY as DAY_S
from muse_online.search.background import MAX_EVENTS, Background
from support.searches import make_background
from support.strain import SAMPLE_RATE


def test_merge_replaces_overlapping_time():
    merged = make_background(0, 100, [1, 2, 3, 4]).merge_with(make_background(50, 150, [9]))
    assert merged.background_livetime_s == 15_000
    assert merged.events["statistic"].tolist() == [1, 2, 9]


def test_downsampling_bounds_size_and_preserves_counts():
    rng = np.random.default_rng(0)
    daily_statistics = [rng.exponential(size=50_000).astype("f4") for _ in range(30)]
    background = Background(2)
    for day, statistics in enumerate(daily_statistics):
        background = background.merge_with(make_background(day * DAY_S, (day + 1) * DAY_S, statistics))
        assert len(background.events) <= MAX_EVENTS
    thresholds = np.arange(0.0, 13)
    all_statistics = np.concatenate(daily_statistics)
    expected_counts = [(all_statistics >= threshold).sum() for threshold in thresholds]
    assert background.count_louder_events(thresholds) == pytest.approx(expected_counts, rel=1e-3)
    assert background.count_louder_events(thresholds[6:]).tolist() == expected_counts[6:]


@pytest.fixture
def three_day_background():
    """One day of loud events, followed by two days of quiet ones."""
    return make_background(0, DAY_S, np.full(1000, 20)).merge_with(make_background(DAY_S, 3 * DAY_S, np.full(1000, 2)))


def test_trim_drops_oldest_events(three_day_background):
    trimmed = three_day_background.trim_oldest(2 * DAY_S, 10 * DAY_S)
    assert trimmed.zero_lag_livetime_s == 2 * DAY_S
    assert trimmed.count_louder_events(np.array([1.0, 10])).tolist() == [1000, 0]


def test_trim_retains_min_background_livetime(three_day_background):
    assert three_day_background.trim_oldest(DAY_S, 250 * DAY_S).background_livetime_s == 250 * DAY_S


def test_exclusion_applies_to_every_detector():
    background = make_background(0, 1000, [1, 2, 3], gps_times=np.array([500, 520, 540]))
    remainder = background.exclude_windows(495 * SAMPLE_RATE, 505 * SAMPLE_RATE)
    assert remainder.events["statistic"].tolist() == [3]
    assert remainder.background_livetime_s == pytest.approx(1e5 * 0.99**2)

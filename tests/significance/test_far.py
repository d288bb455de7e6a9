import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from muse_online.core.rates import ONE_PER_DAY_HZ
from muse_online.core.rates import SECONDS_PER_DAY as DAY_S
from muse_online.search.background import Background
from muse_online.significance.far import estimate_fars, estimate_fars_hierarchically
from support.searches import make_background

STATISTICS = st.floats(0, 30, width=32)


@given(batches=st.lists(st.lists(STATISTICS, max_size=20), min_size=1, max_size=6), statistic=STATISTICS)
def test_far_is_louder_count_plus_one_over_background_livetime(batches, statistic):
    background = Background(2)
    for index, batch in enumerate(batches):
        background = background.merge_with(make_background(100 * index, 100 * index + 100, batch))
    louder_count = sum(event_statistic >= statistic - 1e-3 for batch in batches for event_statistic in batch)
    expected_far_hz = (1 + louder_count) / (1e4 * len(batches))
    assert estimate_fars(background, np.array([statistic])).far_hz == pytest.approx([expected_far_hz])
    assert len(background.segments) == 1


def test_empty_background_gives_one_false_alarm_per_window():
    assert estimate_fars(Background(2), np.array([1e3])).far_hz.tolist() == [0.25]


def test_hierarchical_removal_recovers_quieter_supernova():
    background = make_background(0, 3600, np.linspace(12, 14, 100), gps_times=np.full(100, 1000))
    statistics = np.array([13.0, 30, 5])
    gps_times = np.array([2000.0, 1000, 3000])
    estimates = estimate_fars_hierarchically(background, statistics, gps_times, ONE_PER_DAY_HZ).estimates
    assert estimates.louder_counts.tolist() == [0, 0, 0]
    assert estimates.background_livetimes_s[1] == 360_000 > estimates.background_livetimes_s[0]
    assert estimate_fars(background, np.array([13.0])).far_hz > ONE_PER_DAY_HZ


def test_hierarchical_removal_does_not_cascade_through_glitches():
    rng = np.random.default_rng(0)
    glitch_statistics = rng.exponential(3, 2000)
    gps_times = np.linspace(100, 30 * DAY_S - 100, 2000)
    slide_statistics = np.repeat(glitch_statistics, 100) + rng.normal(0, 0.1, 200_000)
    background = make_background(0, 30 * DAY_S, slide_statistics, gps_times=np.repeat(gps_times, 100))
    zero_lag_statistics = glitch_statistics + rng.normal(0, 0.1, 2000)
    estimates = estimate_fars_hierarchically(background, zero_lag_statistics, gps_times, ONE_PER_DAY_HZ).estimates
    assert (estimates.far_hz <= ONE_PER_DAY_HZ).sum() == pytest.approx(30, abs=2)


def test_single_detector_trigger_is_ranked_against_its_history():
    statistics = np.array([5.0, 9, 20])
    history = make_background(0, DAY_S // 2, statistics, slide_count=1, detector_count=1)
    estimates = estimate_fars_hierarchically(history, statistics, statistics, ONE_PER_DAY_HZ).estimates
    assert estimates.far_hz * DAY_S == pytest.approx([6, 4, 2])

import numpy as np
import pytest

from muse_offline.waveforms.phenomenological import Family
from support.searches import draw_supernova, insert_gap, make_injection, make_strides, search_strides, to_elapsed_s
from support.strain import ET_DETECTORS, ET_NETWORK


@pytest.fixture(scope="module")
def search_with_outage(classifier):
    """100 s with four supernovae, in which the first detector is missing from 30 s to 60 s."""
    injections = [make_injection(draw_supernova(1, Family.SHORT), second, 60) for second in (28.5, 45, 66, 90)]
    return search_strides(classifier, insert_gap(make_strides(100, injections), ET_NETWORK[0], 30, 60))


def test_outage_of_one_detector_loses_no_livetime(search_with_outage):
    assert np.ptp(np.diff(search_with_outage.scores.starts)) == 0
    assert search_with_outage.totals.livetime.livetime_s == 91.75


def test_detector_rejoins_after_outage_and_warm_up(search_with_outage):
    scores = search_with_outage.scores
    ends_s = to_elapsed_s(scores.starts) + 4
    np.testing.assert_array_equal(scores.subsets, np.where((ends_s > 30) & (ends_s < 72), 0b10, 0b11))


def test_triggers_list_available_detectors(search_with_outage):
    both_detectors = tuple(ET_DETECTORS)
    second_detector = (ET_DETECTORS[1],)
    expected = [both_detectors, second_detector, second_detector, both_detectors]
    assert [trigger.detectors for trigger in search_with_outage.significant_triggers] == expected


def test_single_detector_scores_are_independent_of_other_detectors_history(classifier):
    after_outage, never_present = (
        search_strides(classifier, insert_gap(make_strides(40), ET_NETWORK[1], start_s)).scores for start_s in (20, 0)
    )
    is_single_detector = after_outage.subsets == 0b01
    assert is_single_detector.sum() == 80
    np.testing.assert_allclose(
        after_outage.statistics[is_single_detector], never_present.statistics[is_single_detector], atol=1e-5
    )

from dataclasses import replace

import numpy as np
import pytest

from muse_offline.simulation.settings import START_GPS
from muse_online.core.strain import Gap
from support.searches import draw_supernova, load_classifier, make_injection, make_strides, search_strides
from support.strain import ET_DETECTORS


@pytest.fixture(scope="module", params=[("et-2l-45", 2), ("et-2l-45-paper", 1)], ids=lambda param: param[0])
def search_with_gaps(request):
    """100 s with a hardware injection, and two gaps in as many detectors as it takes to stop the model."""
    model_name, detector_count = request.param
    strides = list(make_strides(100, [make_injection(draw_supernova(1), 85, 50)]))
    for name in ET_DETECTORS[:detector_count]:
        for stride in strides[30:32]:
            stride.data[name] = Gap.NON_FINITE
        for stride in strides[50:70]:
            stride.data[name] = Gap.BAD_QUALITY
        strides[85].data[name] = replace(strides[85].data[name], hardware_injection=True)
    return search_strides(load_classifier(model_name), strides)


def test_searched_segments_exclude_gaps_and_warm_up(search_with_gaps):
    segments_s = np.array(search_with_gaps.totals.searched_gps_segments) - START_GPS
    assert segments_s.tolist() == [[8.21875, 29.96875], [36.21875, 49.96875], [78.21875, 99.96875]]


def test_livetime_and_lost_time_sum_to_duration(search_with_gaps):
    livetime = search_with_gaps.totals.livetime
    lost_s = {reason: duration_s for reason, duration_s in livetime.lost_s.items() if duration_s}
    assert lost_s == {"non_finite": 2, "bad_quality": 20, "warm_up": 20.65625, "edge": 0.09375}
    assert livetime.livetime_s + sum(lost_s.values()) == 100


def test_hardware_injection_after_gaps_is_flagged(search_with_gaps):
    assert ["hardware_injection" in trigger.flags for trigger in search_with_gaps.significant_triggers] == [True]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from muse_offline.simulation.settings import START_GPS
from muse_offline.simulation.stream import simulate_strides
from muse_offline.waveforms.phenomenological import Family
from muse_online.search.pipeline import SearchPipeline
from muse_online.search.spec import SearchSpec
from support.searches import (
    draw_supernova,
    load_classifier,
    make_injection,
    make_single_stride,
    make_strides,
    search_strides,
    to_elapsed_s,
)
from support.strain import ET_DETECTORS, ET_NETWORK, SAMPLE_RATE


def test_each_second_completes_a_window_after_warm_up(classifier):
    pipeline = SearchPipeline(SearchSpec(classifier.bundle), classifier)
    starts_by_stride = [to_elapsed_s(pipeline.process_stride(stride).scores.starts) for stride in make_strides(20)]
    assert np.concatenate(starts_by_stride).tolist() == np.arange(8.21875, 16, 0.25).tolist()
    for stride_end_s, starts_s in enumerate(starts_by_stride[12:], 13):
        assert starts_s[-1] + 4 + 128 / SAMPLE_RATE == stride_end_s


@pytest.fixture(scope="module", params=["et-2l-45", "et-2l-45-paper"])
def searches_by_stride_s(request):
    injections = [make_injection(draw_supernova(1), 30.3, 40), make_injection(draw_supernova(2), 71.9, 40)]
    classifier = load_classifier(request.param)
    return {stride_s: search_strides(classifier, make_strides(128, injections, stride_s)) for stride_s in (1, 64)}


def test_scores_are_independent_of_stride_duration(searches_by_stride_s):
    short, long = searches_by_stride_s.values()
    np.testing.assert_allclose(short.scores.statistics, long.scores.statistics, atol=1e-3)


def test_triggers_are_independent_of_stride_duration(searches_by_stride_s):
    short, long = (
        [(trigger.id, trigger.gps_time, trigger.flags) for trigger in search.triggers]
        for search in searches_by_stride_s.values()
    )
    assert short == long


def test_trigger_with_incomplete_psd_is_flagged(searches_by_stride_s):
    assert ["short_psd" in trigger.flags for trigger in searches_by_stride_s[1].significant_triggers] == [True, False]


def test_provisional_trigger_is_immediate_and_has_final_id(classifier):
    pipeline = SearchPipeline(SearchSpec(classifier.bundle), classifier, emit_provisional=True)
    strides = make_strides(40, [make_injection(draw_supernova(1, Family.SHORT), 25.2, 60)])
    updates = [
        (to_elapsed_s(stride.end), trigger)
        for stride in strides
        for trigger, _ in pipeline.process_stride(stride).triggers
        if trigger.significant
    ]
    first_elapsed_s, first_trigger = updates[0]
    assert first_elapsed_s == 26
    assert not first_trigger.final
    assert {trigger.id for _, trigger in updates} == {first_trigger.id}
    assert [trigger.id for _, trigger in updates if trigger.final] == [first_trigger.id]


@pytest.mark.parametrize("stride_s", [1, 32])
def test_sample_rate_change_closes_open_cluster(classifier, stride_s):
    injection = make_injection(draw_supernova(1, Family.SHORT), 30.5, 60)
    high_rate_strides = simulate_strides(
        ET_NETWORK, np.random.default_rng(1), 32, gps_start=START_GPS + 32, stride_s=stride_s, sample_rate=16384
    )
    search = search_strides(classifier, [*make_strides(32, [injection], stride_s), *high_rate_strides])
    (trigger,) = search.significant_triggers
    assert injection.start / SAMPLE_RATE - 0.1 < trigger.gps_time < injection.end / SAMPLE_RATE + 0.1
    assert trigger.snr == pytest.approx(60, rel=0.2)


@given(exponent=st.floats(-300, 99), index=st.integers(0, 14 * SAMPLE_RATE - 1))
def test_extreme_sample_gives_finite_results(classifier, exponent, index):
    """The exponents span the values that the frame readers accept."""
    stride = make_single_stride(14)
    stride.data[ET_DETECTORS[0]].samples[index] = 10**exponent
    search = search_strides(classifier, [stride])
    assert np.isfinite(search.scores.statistics).all()
    assert np.isfinite([(trigger.snr, trigger.far_hz, trigger.gps_time) for trigger in search.triggers]).all()

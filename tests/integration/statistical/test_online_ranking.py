from typing import NamedTuple

import numpy as np
import pytest

from muse_offline.simulation.settings import START_GPS
from muse_offline.waveforms.phenomenological import Family
from muse_online.core.rates import ONE_PER_DAY_HZ, SECONDS_PER_DAY
from muse_online.core.trigger import Trigger
from muse_online.search.livetime import SEARCHED
from muse_online.search.pipeline import SearchPipeline
from muse_online.search.spec import SearchSpec
from muse_online.significance.online_ranking import OnlineRanker
from support.searches import (
    draw_supernova,
    insert_gap,
    make_background,
    make_injection,
    make_single_stride,
    make_strides,
    to_elapsed_s,
)
from support.strain import ET_DETECTORS, ET_NETWORK, SAMPLE_RATE

STREAM_ID = "live"


class Update(NamedTuple):
    elapsed_s: float
    trigger: Trigger


def rank_online(classifier, strides, backgrounds, alert_far_hz=ONE_PER_DAY_HZ, retention_s=SECONDS_PER_DAY):
    """Search and rank as the daemon does. Return every update of a trigger with SNR > 30, and the final backgrounds."""
    spec = SearchSpec(classifier.bundle, 100, alert_far_hz)
    pipeline = SearchPipeline(spec, classifier, emit_provisional=True)
    ranker = OnlineRanker(spec, backgrounds, retention_s)
    updates = []
    for stride in strides:
        result = pipeline.process_stride(stride)
        for _, end, label in result.livetime:
            if label == SEARCHED:
                ranker.record_progress(STREAM_ID, end / SAMPLE_RATE)
        rankings = [ranker.rank_trigger(trigger, STREAM_ID) for trigger, _ in result.triggers]
        triggers = [ranking.trigger for ranking in rankings]
        if result.are_slides_due or any(ranking.needs_slides for ranking in rankings):
            revised_triggers, backgrounds = ranker.add_slides(pipeline.run_time_slides())
            triggers += revised_triggers
        updates += [Update(to_elapsed_s(stride.end), trigger) for trigger in triggers if trigger.snr > 30]
    return updates, backgrounds


def make_eventless_backgrounds(duration_s):
    """Return a two-detector background that ends where the simulation starts."""
    return {0b11: make_background(START_GPS - duration_s, START_GPS)}


def test_early_supernova_becomes_significant_as_background_grows(classifier):
    strides = make_strides(1000, [make_injection(draw_supernova(1, Family.SHORT), 14.2, 40)], stride_s=2)
    updates, _ = rank_online(classifier, strides, {})
    first = updates[0].trigger
    last = updates[-1].trigger
    assert updates[0].elapsed_s == 16
    assert not first.significant
    assert "background_limited" in first.flags
    assert last.id == first.id
    assert last.significant
    assert "background_limited" not in last.flags
    assert last.far_hz == pytest.approx(1 / last.background_s)
    assert len(updates) < 30


def test_initial_background_makes_supernova_significant_within_its_stride(classifier):
    strides = make_strides(200, [make_injection(draw_supernova(1, Family.SHORT), 100.2, 40)])
    updates, _ = rank_online(classifier, strides, make_eventless_backgrounds(3600))
    assert [(elapsed_s, trigger.significant) for elapsed_s, trigger in updates[:2]] == [(101, False), (101, True)]
    assert all(update.trigger.significant for update in updates[1:])


def test_loudest_excess_in_one_detector_is_never_significant(classifier):
    stride = make_single_stride(200, [make_injection(draw_supernova(1), 100.2, 100)])
    stride.data[ET_DETECTORS[1]] = make_single_stride(200).data[ET_DETECTORS[1]]
    strides = (stride.crop(start, start + SAMPLE_RATE) for start in range(stride.start, stride.end, SAMPLE_RATE))
    updates, _ = rank_online(classifier, strides, make_eventless_backgrounds(1800))
    assert updates
    assert not any(update.trigger.significant for update in updates)


def test_single_detector_trigger_is_significant_once_history_is_sufficient(classifier):
    strides = make_strides(400, [make_injection(draw_supernova(1), 100.2, 100)], stride_s=4)
    updates, _ = rank_online(classifier, insert_gap(strides, ET_NETWORK[1]), {}, alert_far_hz=1 / 300)
    assert {update.trigger.far_source for update in updates} == {"history"}
    assert 300 < next(update.elapsed_s for update in updates if update.trigger.significant) < 350


def test_background_retains_latest_data_without_supernova(classifier):
    strides = make_strides(900, [make_injection(draw_supernova(1), 700.2, 100)], stride_s=30)
    updates, backgrounds = rank_online(
        classifier, strides, make_eventless_backgrounds(5 * 3600), alert_far_hz=1 / 3600, retention_s=600
    )
    assert updates[-1].trigger.significant
    assert backgrounds[0b11].zero_lag_livetime_s == pytest.approx(600, rel=0.06)
    assert backgrounds[0b11].count_louder_events(np.array([9.0])) <= 2

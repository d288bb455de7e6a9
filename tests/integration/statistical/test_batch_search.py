import pytest
from scipy.stats import poisson

from muse_offline.simulation.settings import ArtifactSettings
from muse_online.batch.search import StreamChunk, search_and_rank
from muse_online.inference.device import Device
from muse_online.search.spec import SearchSpec
from support.searches import draw_supernova, make_injection, make_strides_with_artifacts
from support.strain import SAMPLE_RATE


def get_ranked_triggers(bundle, strides):
    with search_and_rank(SearchSpec(bundle, slide_count=100), Device.AUTO, [StreamChunk(lambda: strides)]) as search:
        return list(search.iterate_triggers())


def test_fars_match_trigger_counts_in_noise_with_artifacts(classifier):
    strides = make_strides_with_artifacts(6000, ArtifactSettings(glitches=1, drift=0.1, lines=2))
    triggers = get_ranked_triggers(classifier.bundle, strides)
    assert {trigger.far_source for trigger in triggers} == {"timeslides"}
    for period_s in 100, 600, 86400:
        min_count, max_count = poisson.interval(0.99, 6000 / period_s)
        assert min_count <= sum(trigger.far_hz <= 1 / period_s for trigger in triggers) <= max_count


def test_each_supernova_among_glitches_gives_one_significant_trigger(classifier):
    """No injection has a glitch within 2 s. benchmarks/among_glitches.py also counts those that do."""
    injections = [
        make_injection(draw_supernova(seed), 203.3 + 500 * seed, snr, seed=seed)
        for seed, snr in enumerate([40, 10_000, 30, 300, 1000, 60])
    ]
    strides = make_strides_with_artifacts(3600, ArtifactSettings(glitches=1), injections)
    gps_times = [trigger.gps_time for trigger in get_ranked_triggers(classifier.bundle, strides) if trigger.significant]
    assert gps_times == pytest.approx([injection.start / SAMPLE_RATE + 0.5 for injection in injections], abs=1)

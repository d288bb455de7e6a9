import numpy as np
import pytest

from muse_offline.simulation.detectors import get_bundle_network
from muse_offline.simulation.glitches import draw_blip
from muse_offline.simulation.settings import START_GPS
from muse_offline.waveforms.phenomenological import Family
from muse_offline.waveforms.waveform import Waveform
from muse_online.inference.shipped import list_shipped_models
from support.searches import (
    add_glitch,
    draw_supernova,
    load_classifier,
    make_injection,
    make_single_stride,
    make_strides,
    search_strides,
)
from support.strain import ET_NETWORK, SAMPLE_RATE


def test_burst_parameters_at_every_stride_phase(classifier):
    times = np.arange(-0.1, 0.1, 1 / SAMPLE_RATE)
    envelope = 1e-22 * np.exp(-((times / 0.02) ** 2))
    phase = 2 * np.pi * 600 * times
    burst = Waveform("burst", envelope * np.array([np.cos(phase), np.sin(phase)]))
    starts_s = 20 + 16.125 * np.arange(8)
    search = search_strides(classifier, make_strides(150, [make_injection(burst, start_s, 40) for start_s in starts_s]))
    triggers = [trigger for trigger in search.triggers if trigger.snr > 25]
    assert [trigger.gps_time - START_GPS for trigger in triggers] == pytest.approx(starts_s + 0.1, abs=0.05)
    assert [trigger.snr for trigger in triggers] == pytest.approx([40] * 8, rel=0.15)
    assert np.median([trigger.central_frequency for trigger in triggers]) == pytest.approx(600, abs=16)
    assert np.median([trigger.duration for trigger in triggers]) < 0.1
    assert np.median([trigger.bandwidth for trigger in triggers]) < 64


@pytest.mark.parametrize("model_name", list_shipped_models())
def test_supernova_gives_one_significant_trigger_at_any_snr(model_name):
    classifier = load_classifier(model_name)
    network = get_bundle_network(classifier.bundle)
    injections = [
        make_injection(draw_supernova(index), 56.4 + 24 * index, snr, network, index)
        for index, snr in enumerate([40, 100, 300, 1000, 10_000])
    ]
    triggers = search_strides(classifier, make_strides(180, injections, 30, network=network)).significant_triggers
    expected_snrs = [injection.snr for injection in injections]
    assert [trigger.snr for trigger in triggers] == pytest.approx(expected_snrs, rel=0.2)
    for trigger, injection in zip(triggers, injections, strict=True):
        assert injection.start / SAMPLE_RATE - 0.1 < trigger.gps_time < injection.end / SAMPLE_RATE + 0.1


@pytest.mark.parametrize("glitch_offset_s", [-1.5, 2])
def test_nearby_louder_glitch_does_not_bias_time_or_snr(classifier, glitch_offset_s):
    stride = make_single_stride(70, [make_injection(draw_supernova(1, Family.SHORT), 60, 30)])
    add_glitch(stride, ET_NETWORK[0], draw_blip(np.random.default_rng(0)), 60 + glitch_offset_s, 100)
    (trigger,) = search_strides(classifier, [stride]).significant_triggers
    assert 60 < trigger.gps_time - START_GPS < 60.4
    assert trigger.snr == pytest.approx(30, rel=0.2)

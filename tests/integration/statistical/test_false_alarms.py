"""The shipped calibrations, against simulated noise."""

import numpy as np
import pytest

from muse_offline.simulation.detectors import get_bundle_network
from muse_offline.simulation.glitches import TRAINING_GLITCHES
from support.searches import add_glitch, insert_gap, load_classifier, make_single_stride, make_strides, search_strides


def test_noise_passes_at_calibrated_rate(classifier):
    search = search_strides(classifier, make_strides(6000, stride_s=24, seed=11))
    assert np.mean(search.scores.statistics > classifier.bundle.calibration.threshold) == pytest.approx(0.05, abs=0.015)
    assert 35 <= sum(trigger.far_hz <= 1 / 100 for trigger in search.triggers) <= 85


@pytest.mark.parametrize("missing_indices", [[0], [1, 2]])
def test_noise_passes_at_calibrated_rate_of_subset(missing_indices):
    classifier = load_classifier("ligo-virgo")
    network = get_bundle_network(classifier.bundle)
    strides = make_strides(4000, stride_s=None, seed=5, network=network)
    for index in missing_indices:
        strides = insert_gap(strides, network[index])
    scores = search_strides(classifier, strides).scores
    (subset,) = set(scores.subsets)
    threshold = classifier.bundle.calibrations[subset].threshold
    assert np.mean(scores.statistics > threshold) == pytest.approx(0.05, abs=0.018)


@pytest.mark.parametrize("model_name", ["et-2l-45", "ligo-hl"])
def test_incomplete_psd_passes_under_ten_percent_of_noise(model_name):
    classifier = load_classifier(model_name)
    network = get_bundle_network(classifier.bundle)
    statistics = [
        search_strides(classifier, make_strides(13, stride_s=13, seed=seed, network=network)).scores.statistics
        for seed in range(200)
    ]
    assert np.mean(np.array(statistics) > classifier.bundle.calibration.threshold) < 0.1


@pytest.mark.parametrize("model_name", ["et-2l-45", "ligo-hl"])
def test_at_most_ten_percent_of_glitches_are_significant(model_name):
    classifier = load_classifier(model_name)
    network = get_bundle_network(classifier.bundle)
    rng = np.random.default_rng(0)
    stride = make_single_stride(64 + 60 * 12, network=network)
    for index, snr in enumerate(np.geomspace(10, 1000, 60)):
        glitch = TRAINING_GLITCHES[index % len(TRAINING_GLITCHES)](rng)
        add_glitch(stride, network[index % 2], glitch, 64 + 12 * index, snr)
    assert len(search_strides(classifier, [stride]).significant_triggers) <= 6

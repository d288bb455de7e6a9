"""How the default models' statistic depends on a signal's SNR, coincidence and offset in the window."""

import numpy as np
import pytest

from muse_offline.simulation.detectors import get_bundle_network
from muse_offline.waveforms.phenomenological import Family
from muse_online.inference.shipped import DEFAULT_MODELS
from support.searches import (
    draw_supernova,
    load_classifier,
    make_injection,
    make_single_stride,
    make_strides,
    search_strides,
)
from support.strain import ET_DETECTORS, SAMPLE_RATE


def compute_max_statistic(classifier, stride):
    return search_strides(classifier, [stride]).scores.statistics.max()


@pytest.mark.parametrize("model_name", DEFAULT_MODELS)
@pytest.mark.parametrize("family", list(Family))
def test_statistic_increases_with_snr(model_name, family):
    classifier = load_classifier(model_name)
    network = get_bundle_network(classifier.bundle)
    waveform = draw_supernova(3, family)
    statistics = [
        compute_max_statistic(
            classifier, make_single_stride(15, [make_injection(waveform, 12.4, snr, network)], network)
        )
        for snr in np.geomspace(16, 10_000, 8)
    ]
    assert np.all(np.diff(statistics) > 0)


@pytest.mark.parametrize("seed", range(4))
def test_coincidence_outranks_louder_signal_in_one_detector(classifier, seed):
    waveform = draw_supernova(seed)
    coincident = make_single_stride(15, [make_injection(waveform, 12.4, 40, seed=seed)])
    non_coincident = make_single_stride(15, [make_injection(waveform, 12.4, 10_000, seed=seed)])
    non_coincident.data[ET_DETECTORS[1]] = make_single_stride(15).data[ET_DETECTORS[1]]
    assert compute_max_statistic(classifier, non_coincident) < compute_max_statistic(classifier, coincident)


def test_detection_efficiency_is_independent_of_offset_in_window(classifier):
    injections = [
        make_injection(draw_supernova(seed, Family.SHORT), 64 + 8.013 * seed, 11, seed=seed) for seed in range(300)
    ]
    scores = search_strides(classifier, make_strides(2480, injections, stride_s=None)).scores
    first_windows = scores.starts.searchsorted([injection.end - 4 * SAMPLE_RATE for injection in injections])
    last_windows = scores.starts.searchsorted([injection.start for injection in injections], side="right") - 1
    first_efficiency, central_efficiency, last_efficiency = (
        np.mean(scores.statistics[windows] > classifier.bundle.calibration.threshold)
        for windows in (first_windows, first_windows + 7, last_windows)
    )
    assert 0.35 < central_efficiency < 0.85
    assert [first_efficiency, last_efficiency] == pytest.approx([central_efficiency] * 2, abs=0.06)

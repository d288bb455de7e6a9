"""The default models: the head's speed, the effect of PSD estimation, glitch rejection and very loud signals."""

import itertools
from pathlib import Path
from unittest import mock

import numpy as np

from harness import measure_mean_time, report_metric, run_benchmark
from muse_offline.evaluation.campaign import Campaign
from muse_offline.evaluation.statistics import fit_50_percent_point
from muse_offline.simulation.detectors import get_bundle_network
from muse_offline.simulation.glitches import GLITCH_SAMPLES, TRAINING_GLITCHES
from muse_offline.simulation.injections import Injection
from muse_offline.simulation.projection import compute_optimal_snrs
from muse_offline.simulation.settings import START_GPS
from muse_offline.simulation.stream import simulate_strides
from muse_offline.waveforms.catalog import WaveformSource
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from muse_online.conditioning.psd import RunningPsd
from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.core.strain import Stride
from muse_online.inference.bundle import Bundle
from muse_online.inference.classifier import Classifier, open_classifier
from muse_online.inference.device import Device
from muse_online.inference.shipped import load_model
from muse_online.search.pipeline import SearchPipeline, StrideResult
from muse_online.search.spec import SearchSpec

FALSE_ALARM_PROBABILITY = 0.05
INJECTIONS_PER_SNR = 500
INCOMPLETE_PSD_TRIAL_COUNT = 300
GLITCHES_PER_CLASS = 100
GLITCH_SPACING_S = 12
LOUD_SIGNAL_COUNT = 100
LOUD_SNRS = (20, 30, 50, 100, 300, 1000, 10_000)


def search_stride(classifier: Classifier, stride: Stride) -> StrideResult:
    """Search `stride` with a new pipeline."""
    return SearchPipeline(SearchSpec(classifier.bundle), classifier).process_stride(stride)


def measure_head_speed(classifier: Classifier) -> None:
    manifest = classifier.bundle.manifest
    slide_count = 100
    duration_s = 32
    step_count = classifier.steps_per_window + (duration_s * 32 - 8) // classifier.columns_per_step
    shape = slide_count, len(manifest.detectors), step_count, classifier.feature_size
    features = np.random.default_rng(0).random(shape, np.float32)
    batch_s = measure_mean_time(lambda: classifier.compute_scores(features), 20)
    label = f"{manifest.name}: head time per second of background livetime"
    report_metric(label, 1e3 * batch_s / slide_count / duration_s, "ms", maximum=0.015)


def measure_snr50(bundle: Bundle) -> float:
    """Return the SNR at 50% detection efficiency, with the threshold set from the same campaigns' noise."""
    network = get_bundle_network(bundle)
    campaigns = [
        Campaign([WaveformSource(Family.WIDE)], np.ones(INJECTIONS_PER_SNR), [seed], snr=snr)
        for seed, snr in enumerate(np.geomspace(8, 15, 8))
    ]
    outcomes = np.concatenate([campaign.measure_outcomes(bundle, network, Device.CPU) for campaign in campaigns])
    threshold = np.quantile(outcomes["noise_statistic"], 1 - FALSE_ALARM_PROBABILITY)
    return fit_50_percent_point(outcomes["snr"], outcomes["statistic"] > threshold, FALSE_ALARM_PROBABILITY).value


def measure_psd_estimation_loss(bundle: Bundle) -> None:
    """Compare the sensitive distance with the running PSD and with the true PSD, on the same injections and noise."""
    running_psd_snr50 = measure_snr50(bundle)
    frequencies_hz = np.arange(8193).clip(40) / 4
    true_log_psd = np.log(get_bundle_network(bundle)[0].curve(frequencies_hz))
    with mock.patch.object(RunningPsd, "estimate_log_psd", lambda _: true_log_psd):
        true_psd_snr50 = measure_snr50(bundle)
    lost_fraction = 1 - true_psd_snr50 / running_psd_snr50
    report_metric("Sensitive distance lost to PSD estimation", 100 * lost_fraction, "%", maximum=2)


def measure_incomplete_psd_false_alarms(classifier: Classifier) -> None:
    bundle = classifier.bundle
    network = get_bundle_network(bundle)
    is_above_threshold = [
        search_stride(classifier, stride).scores.statistics > bundle.calibration.threshold
        for seed in range(INCOMPLETE_PSD_TRIAL_COUNT)
        for stride in simulate_strides(network, np.random.default_rng(seed), 16, stride_s=16)
    ]
    label = f"{bundle.manifest.name}: windows above the threshold in the first 16 s"
    report_metric(label, 100 * np.mean(is_above_threshold), "%", maximum=10)


def measure_glitch_rejection(classifier: Classifier) -> None:
    """Report the significant triggers per glitch of each class, for log-uniform SNRs from 8 to 1,000."""
    network = get_bundle_network(classifier.bundle)
    rng = np.random.default_rng(0)
    duration_s = 64 + GLITCH_SPACING_S * GLITCHES_PER_CLASS
    for glitch_class in TRAINING_GLITCHES:
        (stride,) = simulate_strides(network, rng, duration_s, stride_s=duration_s)
        for index, snr in enumerate(rng.permutation(np.geomspace(8, 1000, GLITCHES_PER_CLASS))):
            detector = network[index % len(network)]
            strain = glitch_class(rng)
            strain *= snr / compute_optimal_snrs(np.fft.rfft(strain)[np.newaxis], (detector,))
            offset = (60 + GLITCH_SPACING_S * index) * SAMPLE_RATE
            stride.data[detector.name].samples[offset : offset + GLITCH_SAMPLES] += strain
        spectrograms = search_stride(classifier, stride).triggers
        significant_count = sum(spectrogram.trigger.significant for spectrogram in spectrograms)
        label = f"{classifier.bundle.manifest.name}: significant {glitch_class.name} glitches"
        report_metric(label, 100 * significant_count / GLITCHES_PER_CLASS, "%")


def measure_loud_signals(classifier: Classifier) -> None:
    """Check that the statistic does not decrease with SNR, for wide-prior signals in fixed noise."""
    network = get_bundle_network(classifier.bundle)
    start = seconds_to_samples(START_GPS + 11)
    statistics = np.empty((LOUD_SIGNAL_COUNT, len(LOUD_SNRS)), np.float32)
    for seed, (snr_index, snr) in itertools.product(range(LOUD_SIGNAL_COUNT), enumerate(LOUD_SNRS)):
        rng = np.random.default_rng(seed)
        injection = Injection.draw(draw_waveform(Family.WIDE, rng), network, start, rng, snr=snr)
        (stride,) = simulate_strides(network, rng, 14, [injection], stride_s=14)
        statistics[seed, snr_index] = search_stride(classifier, stride).scores.statistics.max()
    max_decreases = (np.maximum.accumulate(statistics, axis=1) - statistics).max(axis=1)
    label = "Signals whose statistic decreases by over 0.1 between SNR 20 and 10,000"
    report_metric(label, 100 * np.mean(max_decreases > 0.1), "%")
    efficiencies = np.mean(statistics > classifier.bundle.calibration.threshold, axis=0)
    for snr, efficiency in zip(LOUD_SNRS, efficiencies, strict=True):
        report_metric(f"Detection efficiency at SNR {snr}", 100 * efficiency, "%")


def main(_: Path) -> None:
    et_2l = open_classifier(load_model("et-2l-45"))
    et_triangle = open_classifier(load_model("et-triangle"))
    ligo = open_classifier(load_model("ligo-hl"))
    for classifier in et_2l, et_triangle:
        measure_head_speed(classifier)
    for classifier in et_2l, ligo:
        measure_incomplete_psd_false_alarms(classifier)
        measure_glitch_rejection(classifier)
    measure_glitch_rejection(open_classifier(load_model("et-2l-45-paper")))
    measure_loud_signals(et_2l)
    measure_psd_estimation_loss(et_2l.bundle)


if __name__ == "__main__":
    run_benchmark(main)

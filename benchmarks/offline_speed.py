"""The speed of waveform generation, dataset generation, example sampling and the quick training run."""

import itertools
from pathlib import Path

import numpy as np
import pycbc.noise
from pycbc.types import FrequencySeries
from scipy import signal

from harness import REPOSITORY_ROOT, measure_mean_time, report_metric, run_benchmark, run_muse
from muse_offline.datasets.dataset import Dataset
from muse_offline.evaluation.campaign import Campaign
from muse_offline.simulation.detectors import NETWORKS
from muse_offline.training.config import TrainConfig
from muse_offline.training.device_dataset import copy_splits_to_device
from muse_offline.training.paper_sampler import draw_paper_batch
from muse_offline.waveforms.catalog import WaveformSource
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.inference.bundle import Bundle
from muse_online.inference.device import Device

NETWORK = NETWORKS["et-2l-45"]
PAPER_CONFIG_PATH = REPOSITORY_ROOT / "configs/et-2l-45-paper.toml"
QUICK_CONFIG_PATH = REPOSITORY_ROOT / "configs/train-quick.toml"
BATCH_SIZE = 64
AMORTISED_EXAMPLE_COUNT = 100_000
INJECTION_COUNT = 500


def measure_baseline_example_time() -> float:
    """Time one example by the paper's method, without its signal: 50 s of PyCBC noise, whitening and an STFT."""
    psd = FrequencySeries(NETWORK[0].curve(np.arange(8 * 2048 + 1) / 8), 1 / 8)
    seeds = itertools.count()

    def generate_spectrogram() -> None:
        whitened = pycbc.noise.noise_from_psd(50 * SAMPLE_RATE, 1 / SAMPLE_RATE, psd, seed=next(seeds)).whiten(4, 4)
        np.abs(signal.stft(whitened.numpy()[: 4 * SAMPLE_RATE], nperseg=256)[2])

    return len(NETWORK) * measure_mean_time(generate_spectrogram, 30)


def measure_dataset(dataset_path: Path, rng: np.random.Generator) -> None:
    usage = run_muse("dataset", PAPER_CONFIG_PATH, "--output", dataset_path)
    report_metric("Dataset of 50,000 injections: generation time", usage.wall_s, "s", maximum=120)
    report_metric("Dataset of 50,000 injections: peak memory", usage.memory_mb, "MB", maximum=2000)
    report_metric("Dataset of 50,000 injections: file size", dataset_path.stat().st_size / 1e6, "MB", maximum=2000)

    conditioning = TrainConfig.from_toml(PAPER_CONFIG_PATH).conditioning
    training_data, _ = copy_splits_to_device(Dataset.load(dataset_path), conditioning, "cpu")
    snr_bins = training_data.split.bin_injections_by_snr(bin_edges=[], snr_floor=0)
    baseline_s = measure_baseline_example_time()
    example_s = measure_mean_time(lambda: draw_paper_batch(training_data, snr_bins, BATCH_SIZE, rng), 100) / BATCH_SIZE
    amortised_example_s = example_s + usage.wall_s / AMORTISED_EXAMPLE_COUNT
    report_metric("Baseline: time per example by the paper's method", 1e3 * baseline_s, "ms")
    report_metric("Sampling from a dataset: speed-up over the baseline", baseline_s / example_s, "x", minimum=50)
    label = f"{AMORTISED_EXAMPLE_COUNT:,} examples, including dataset generation: speed-up"
    report_metric(label, baseline_s / amortised_example_s, "x", minimum=50)


def measure_quick_training(work_directory: Path) -> None:
    run_directory = work_directory / "run"
    export_directory = work_directory / "exported"
    bundle_directory = work_directory / "bundle"
    usage = run_muse("train", QUICK_CONFIG_PATH, "--output", run_directory)
    report_metric("Quick training", usage.wall_s, "s", maximum=180)
    run_muse("export", run_directory, "--output", export_directory)
    run_muse("calibrate", export_directory, "--output", bundle_directory, "--false-alarm-probability", 0.01)

    bundle = Bundle.load(bundle_directory)
    campaign = Campaign([WaveformSource(Family.SASI)], np.ones(INJECTION_COUNT), [0], snr=25)
    outcomes = campaign.measure_outcomes(bundle, NETWORK, Device.AUTO)
    efficiency = np.mean(outcomes["statistic"] > bundle.calibration.threshold)
    label = "Quick model: efficiency at SNR 25 and a false-alarm probability of 1%"
    report_metric(label, 100 * efficiency, "%", minimum=50)


def main(work_directory: Path) -> None:
    rng = np.random.default_rng(0)
    waveform_s = measure_mean_time(lambda: draw_waveform(Family.SASI, rng), 2000)
    report_metric("Time per SASI waveform", 1e3 * waveform_s, "ms", maximum=1)
    measure_dataset(work_directory / "dataset.h5", rng)
    measure_quick_training(work_directory)


if __name__ == "__main__":
    run_benchmark(main)

"""Inference, scan and training speed on a CUDA GPU. Requires neither PyCBC nor a frame library."""

import itertools
import json
import time
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import torch

from harness import REPOSITORY_ROOT, measure_mean_time, report_metric, run_benchmark, run_muse
from muse_online.conditioning.stft import compute_spectrogram
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.inference.classifier import Classifier, open_classifier
from muse_online.inference.device import Device
from muse_online.inference.shipped import load_model
from muse_online.utils.arrays import FloatArray

SEQUENCE_COUNT = 32
SEQUENCE_DURATION_S = 32
SCAN_DURATION_S = 32_768


def score_batch(classifier: Classifier, columns: FloatArray) -> None:
    features = classifier.compute_features(columns)
    classifier.compute_scores(features.reshape(1, 2, -1, classifier.feature_size))


def score_live_stride(classifier: Classifier, columns: FloatArray, features: FloatArray) -> None:
    classifier.compute_features(columns)
    classifier.compute_scores(features)


def measure_inference() -> None:
    """Time the network from spectrogram columns to scores, both in host memory."""
    bundle = load_model("et-2l-45")
    start_time = time.perf_counter()
    gpu_classifier = open_classifier(bundle, Device.CUDA)
    report_metric("CUDA initialisation and warm-up of all input shapes", time.perf_counter() - start_time, "s")

    rng = np.random.default_rng(0)
    settings = bundle.manifest.conditioning
    sample_count = SEQUENCE_DURATION_S * SAMPLE_RATE + (gpu_classifier.context_columns + 1) * settings.stft_hop
    shape = 2 * SEQUENCE_COUNT, sample_count
    batches = itertools.cycle([compute_spectrogram(rng.standard_normal(shape, "f4"), settings) for _ in range(4)])
    batch_s = measure_mean_time(lambda: score_batch(gpu_classifier, next(batches)), 100)
    throughput = SEQUENCE_COUNT * SEQUENCE_DURATION_S / batch_s
    report_metric("Network throughput with full batches", throughput, "x real time", minimum=100_000)

    stride_columns = next(batches)[:2, : gpu_classifier.context_columns + 32]
    features = gpu_classifier.compute_features(next(batches))
    stride_features = features[np.newaxis, :2, : gpu_classifier.steps_per_window + 6]
    for classifier in gpu_classifier, open_classifier(bundle, Device.CPU):
        stride_s = measure_mean_time(partial(score_live_stride, classifier, stride_columns, stride_features), 500)
        report_metric(f"Network time per live stride on {classifier.provider}", 1e3 * stride_s, "ms")


def measure_scan(frame_directory: Path, device: str, slide_count: int) -> FloatArray:
    """Report a scan's speed, and return its logits."""
    output_directory = frame_directory.with_name(f"{device}-{slide_count}")
    options = ["--output", output_directory, "--device", device, "--slides", slide_count]
    usage = run_muse("scan", frame_directory, *options, core_count=4)
    label = f"muse scan on 4 cores and {device}, {slide_count} slides"
    report_metric(label, SCAN_DURATION_S / usage.wall_s, "x real time")
    stage_s = json.loads((output_directory / "summary.json").read_text())["stage_s"]
    inference_s = stage_s["network"] + stage_s["slides"]
    report_metric("  network and slide time per second of data", 1e3 * inference_s / SCAN_DURATION_S, "ms")
    with h5py.File(output_directory / "scores.h5") as file:
        return file["statistic"][()]


def compare_scans(work_directory: Path) -> None:
    frame_directory = work_directory / "frames"
    options = ["--format", "hdf5", "--file-duration", 4096, "--glitches", 1, "--injections", 50]
    run_muse("simulate", "--output", frame_directory, "--duration", SCAN_DURATION_S, *options)
    for slide_count in 0, 1000:
        logits = [measure_scan(frame_directory, device, slide_count) for device in ("cpu", "cuda")]
    report_metric("Maximum difference between CPU and GPU logits", np.ptp(logits, axis=0).max(), maximum=0.01)


def measure_training(work_directory: Path, config_path: Path, max_training_s: float | None = None) -> None:
    dataset_path = work_directory / f"{config_path.stem}.h5"
    usage = run_muse("dataset", config_path, "--output", dataset_path, core_count=8)
    report_metric(f"muse dataset {config_path.name}, 8 cores", usage.wall_s, "s")

    run_directory = work_directory / config_path.stem
    options = ["--dataset", dataset_path, "--output", run_directory, "--device", "cuda"]
    usage = run_muse("train", config_path, *options, core_count=4)
    report_metric(f"muse train {config_path.name}", usage.wall_s, "s", maximum=max_training_s)
    efficiency = json.loads((run_directory / "result.json").read_text())["best"]["validation_efficiency"]
    report_metric("  validation efficiency at a false-alarm probability of 5%", 100 * efficiency, "%")


def main(work_directory: Path) -> None:
    print(torch.cuda.get_device_name())
    measure_inference()
    compare_scans(work_directory)
    measure_training(work_directory, REPOSITORY_ROOT / "benchmarks/paper-training.toml", max_training_s=30)
    measure_training(work_directory, REPOSITORY_ROOT / "configs/train-quick.toml")


if __name__ == "__main__":
    run_benchmark(main)

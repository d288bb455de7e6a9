"""Compare the CUDA code paths with the CPU's. These tests need neither PyCBC nor a frame library."""

import numpy as np
import pytest
import torch

from muse_offline.training.config import TrainConfig
from muse_offline.training.cuda_graphs import CudaGraphFunction
from muse_offline.training.run import run_training
from muse_offline.training.run_directory import FinishedRun
from muse_online.conditioning.stft import compute_spectrogram
from muse_online.errors import MuseError
from muse_online.inference.classifier import open_classifier
from muse_online.inference.device import Device
from muse_online.inference.session import CUDA_PROVIDER, check_device
from muse_online.inference.shipped import load_model
from support.outputs import read_scores, read_summary, read_triggers
from support.processes import run_muse, start_daemon, wait_for_replay_triggers

LOGIT_TOLERANCE = 0.01
RECIPE_CONFIGS = {
    "streaming": {"training": {"epochs": 4, "epoch_examples": 640, "batch_size": 16, "snr_range": [15, 30]}},
    "paper": {
        "recipe": "paper",
        "signals": {"count": 400, "snr_floor": 30, "families": ["sasi"]},
        "training": {"curriculum": [], "final_epochs": 4, "epoch_examples": 1024, "batch_size": 16},
    },
}

requires_torch_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA is not available to PyTorch")


@pytest.fixture(scope="module")
def onnx_cuda():
    """Skip unless ONNX Runtime can use CUDA."""
    try:
        check_device(Device.CUDA, load_model("et-2l-45").weights)
    except MuseError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def frames_with_artifacts(onnx_cuda, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cuda") / "frames"
    data_flags = ["--duration", 1500, "--format", "hdf5", "--network", "et-triangle"]
    transient_flags = ["--glitches", 2, "--lock-losses", 4, "--injections", 6, "--snr", 300]
    run_muse("simulate", "--output", directory, *data_flags, *transient_flags)
    return directory


@pytest.fixture(scope="module")
def cpu_scan(frames_with_artifacts):
    output_directory = frames_with_artifacts.parent / "cpu"
    run_muse("scan", frames_with_artifacts, "--output", output_directory, "--device", "cpu")
    return output_directory


def index_field_by_id(triggers, field):
    return {trigger["id"]: trigger[field] for trigger in triggers}


@pytest.mark.parametrize("model_name", ["et-2l-45", "ligo-virgo", "et-2l-45-paper"])
def test_scores_match_cpu_for_any_duration_and_amplitude(onnx_cuda, model_name):
    bundle = load_model(model_name)
    gpu_classifier = open_classifier(bundle, Device.AUTO)
    cpu_classifier = open_classifier(bundle, Device.CPU)
    assert gpu_classifier.provider == CUDA_PROVIDER
    rng = np.random.default_rng(0)
    for duration_s in 6, 7, 33, 150, 6:
        whitened = rng.standard_normal((len(bundle.manifest.detectors), duration_s * 4096 + 128), np.float32)
        whitened[:, 12_000:13_000] *= 10 ** rng.uniform(0, 4)
        columns = compute_spectrogram(whitened, bundle.manifest.conditioning)
        for detector_count in {subset.bit_count() for subset in bundle.manifest.subsets}:
            actual, expected = (
                classifier.compute_scores(classifier.compute_features(columns)[np.newaxis, :detector_count])
                for classifier in (gpu_classifier, cpu_classifier)
            )
            np.testing.assert_allclose(actual, expected, atol=LOGIT_TOLERANCE)


def test_scan_with_time_slides_matches_cpu(frames_with_artifacts, cpu_scan, tmp_path):
    run_muse("scan", frames_with_artifacts, "--output", tmp_path, "--device", "cuda", "--workers", 2)
    assert read_summary(tmp_path)["execution_provider"] == CUDA_PROVIDER
    expected_statistics = read_scores(cpu_scan)["statistic"]
    np.testing.assert_allclose(read_scores(tmp_path)["statistic"], expected_statistics, atol=LOGIT_TOLERANCE)
    expected_fars = index_field_by_id(read_triggers(cpu_scan), "far_hz")
    assert index_field_by_id(read_triggers(tmp_path), "far_hz") == pytest.approx(expected_fars, rel=0.05)


def test_daemon_triggers_match_cpu(frames_with_artifacts, cpu_scan, tmp_path):
    with start_daemon("run", frames_with_artifacts, "--state", tmp_path) as (_, client):
        actual = index_field_by_id(wait_for_replay_triggers(client), "statistic")
        assert client.get("/status").json()["execution_provider"] == CUDA_PROVIDER
    assert actual == pytest.approx(index_field_by_id(read_triggers(cpu_scan), "statistic"), abs=LOGIT_TOLERANCE)


@requires_torch_cuda
def test_cuda_graph_function_applies_each_input_exactly_once():
    total = torch.zeros((), device="cuda")
    accumulate = CudaGraphFunction(lambda value: total.add_(value).clone())
    totals = [float(accumulate(torch.tensor(float(value), device="cuda"))) for value in range(1, 8)]
    assert totals == [1, 3, 6, 10, 15, 21, 28]


@requires_torch_cuda
@pytest.mark.parametrize("recipe", RECIPE_CONFIGS)
def test_training_result_matches_cpu(tmp_path, recipe):
    defaults = {
        "name": "a",
        "network": "et-triangle",
        "glitches": 100,
        "signals": {"count": 400},
        "noise": {"duration": 240},
    }
    config = TrainConfig.from_values(defaults | RECIPE_CONFIGS[recipe], "test")
    config = config.with_overrides(training=config.training.with_overrides(validation_examples=512))
    run_training(config, tmp_path / "cuda", device=Device.CUDA)
    run_training(config, tmp_path / "cpu", tmp_path / "cuda/dataset.h5", device=Device.CPU)
    gpu_trial = FinishedRun.load(tmp_path / "cuda").result["best"]
    cpu_trial = FinishedRun.load(tmp_path / "cpu").result["best"]
    assert gpu_trial["history"][-1]["loss"] == pytest.approx(cpu_trial["history"][-1]["loss"], rel=0.15, abs=0.05)
    assert gpu_trial["validation_efficiency"] > max(cpu_trial["validation_efficiency"] - 0.1, 0.7)

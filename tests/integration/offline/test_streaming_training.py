"""The streaming recipe from config to scan, and its sampler on a generated dataset."""

import subprocess

import numpy as np
import pytest
import torch

from muse_offline.datasets.dataset import Dataset
from muse_offline.training.config import TrainConfig
from muse_offline.training.device_dataset import copy_splits_to_device
from muse_offline.training.run import run_training
from muse_offline.training.run_directory import FinishedRun
from muse_offline.training.streaming_sampler import StreamingSampler
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.errors import MuseError
from muse_online.inference.device import Device
from support.outputs import read_triggers
from support.processes import MUSE, run_muse, wait_until

CONFIG_TEMPLATE = """
name = "small"
network = "et-2l-45"
glitches = 100
signals.count = 400
noise.duration = 240

[training]
batch_size = 16
epoch_examples = {epoch_examples}
epochs = {epochs}
validation_examples = {validation_examples}
snr_range = [15, 30]
"""
SINGLE_THREAD_FLAGS = ["--threads", "1", "--device", "cpu"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A directory with `small.toml` and its finished `run`."""
    directory = tmp_path_factory.mktemp("streaming")
    (directory / "small.toml").write_text(CONFIG_TEMPLATE.format(epoch_examples=640, epochs=3, validation_examples=256))
    run_muse("train", "small.toml", *SINGLE_THREAD_FLAGS, "--output", "run", cwd=directory)
    return directory


@pytest.fixture
def power_sampler(directory):
    """A sampler whose values are the power in each STFT row of the searched band."""
    training_data, _ = copy_splits_to_device(Dataset.load(directory / "run/dataset.h5"), ConditioningSettings(), "cpu")
    return StreamingSampler(training_data, lambda columns: columns[..., 3:128] ** 2)


def test_trained_model_detects_injections(directory, frames):
    assert FinishedRun.load(directory / "run").result["best"]["validation_efficiency"] > 0.7
    run_muse("export", "run", "--output", "exported", cwd=directory)
    run_muse("calibrate", "exported", "--output", "calibrated", "--duration", 1000, cwd=directory)
    run_muse("scan", frames, "--model", "calibrated", "--output", "scan", cwd=directory)
    loudest_triggers = sorted(read_triggers(directory / "scan"), key=lambda trigger: trigger["statistic"])[-3:]
    assert [trigger["snr"] for trigger in loudest_triggers] == pytest.approx([40] * 3, rel=0.25)


def test_killed_run_resumes_to_identical_weights(directory):
    config_path = directory / "short.toml"
    config_path.write_text(CONFIG_TEMPLATE.format(epoch_examples=64, epochs=4, validation_examples=64))
    dataset_path = directory / "run/dataset.h5"
    run_training(TrainConfig.from_toml(config_path), directory / "uninterrupted", dataset_path, device=Device.CPU)

    arguments = ["train", config_path, *SINGLE_THREAD_FLAGS, "--output", "killed", "--dataset", dataset_path]
    with subprocess.Popen([MUSE, *arguments], cwd=directory) as process:
        wait_until((directory / "killed/trial-1.pt").exists)
        process.kill()
    assert "Resuming" in run_muse(*arguments, cwd=directory).stderr
    expected = FinishedRun.load(directory / "uninterrupted").weights
    torch.testing.assert_close(FinishedRun.load(directory / "killed").weights, expected, rtol=0, atol=0)


@pytest.mark.parametrize("overrides", [{"network": "et-triangle"}, {"glitches": 0}])
def test_init_transfers_to_other_detectors_or_dataset_without_glitches(directory, tmp_path, overrides):
    config = TrainConfig.from_toml(directory / "small.toml")
    settings = config.training.with_overrides(epochs=1, epoch_examples=32, learning_rate=1e-4)
    config = config.with_overrides(signals={"count": 64}, training=settings, **overrides)
    run_training(config, tmp_path / "tuned", init_directory=directory / "run")
    assert FinishedRun.load(tmp_path / "tuned").result["best"]["validation_efficiency"] > 0.6


def test_init_from_other_recipe_is_rejected(directory, tmp_path):
    config = TrainConfig.from_toml(directory / "small.toml").with_overrides(recipe="paper", training={})
    with pytest.raises(MuseError, match="streaming recipe with brief_length = 64, but the config needs the paper"):
        run_training(config, tmp_path / "paper", init_directory=directory / "run")


def test_sampled_noise_is_white_and_rarely_repeats(power_sampler):
    column_count = 40_000  # Seven times the stored noise.
    power = power_sampler.draw_noise(column_count, np.random.default_rng(0))[0, 0].numpy()
    assert (power.mean(), power.std()) == pytest.approx((1, 1), abs=0.03)
    excess_power = power[::8] - 1
    unit_columns = excess_power / np.linalg.norm(excess_power, axis=1, keepdims=True)
    max_correlations = np.triu(unit_columns @ unit_columns.T, 1).max(axis=1)
    assert np.mean(max_correlations > 0.9) < 0.1


def test_sampled_signals_have_requested_snr(power_sampler):
    network_snr = 300.0
    power, detector_snrs = power_sampler.draw_signals(np.full(64, network_snr), 96, np.random.default_rng(0))
    np.testing.assert_allclose(detector_snrs.norm(dim=1), network_snr, rtol=0.02)
    energy_fractions = (power - 1).sum(dim=(1, 2, 3)) / network_snr**2
    assert 0.85 < energy_fractions.median() <= energy_fractions.max() < 1.02

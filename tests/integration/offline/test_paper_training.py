"""The paper recipe from config to scan, and the run options that both recipes have."""

import subprocess

import numpy as np
import pytest
import torch

from muse_offline.training.config import TrainConfig
from muse_offline.training.export import export_bundle
from muse_offline.training.run import run_training
from muse_offline.training.run_directory import FinishedRun
from muse_online.errors import MuseError
from muse_online.inference.bundle import Bundle
from muse_online.inference.device import Device
from support.outputs import read_triggers
from support.processes import MUSE, get_error_message, run_muse, wait_until

SMALL_CONFIG = """
name = "small"
network = "et-2l-45"
recipe = "paper"
glitches = 0
signals = { count = 400, families = ["sasi"], snr_floor = 5 }
noise.duration = 240

[training]
curriculum = [60]
snr_floor = 30
batch_size = 16
epoch_examples = 512
validation_examples = 128
stage_epochs = 1
final_epochs = 3
"""
SINGLE_THREAD_FLAGS = ["--threads", "1", "--device", "cpu"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A directory with `small.toml`, its dataset `small.h5` and its finished `run`."""
    directory = tmp_path_factory.mktemp("paper")
    (directory / "small.toml").write_text(SMALL_CONFIG)
    run_muse("dataset", "small.toml", "--output", "small.h5", cwd=directory)
    run_muse("train", "small.toml", "--output", "run", *SINGLE_THREAD_FLAGS, cwd=directory)
    return directory


def load_config(directory, **training_overrides):
    config = TrainConfig.from_toml(directory / "small.toml")
    return config.with_overrides(training=config.training.with_overrides(**training_overrides))


def test_train_and_dataset_commands_generate_identical_datasets(directory):
    assert (directory / "run/dataset.h5").read_bytes() == (directory / "small.h5").read_bytes()


def test_stages_end_at_their_epoch_limits(directory):
    history = FinishedRun.load(directory / "run").result["best"]["history"]
    assert [epoch["stage"] for epoch in history] == [1, 2, 2, 2]


def test_trained_model_detects_injections(directory, frames):
    run_muse("export", "run", "--output", "exported", cwd=directory)
    error_message = get_error_message("scan", frames, "--model", "exported", "--output", "scan", cwd=directory)
    assert "not calibrated" in error_message
    run_muse("calibrate", "exported", "--output", "calibrated", "--duration", 600, cwd=directory)
    run_muse("simulate", "--output", "loud", "--duration", 100, "--injections", 2, "--snr", 200, cwd=directory)
    run_muse("scan", "loud", "--model", "calibrated", "--output", "scan", cwd=directory)
    loudest_triggers = sorted(read_triggers(directory / "scan"), key=lambda trigger: trigger["statistic"])[-2:]
    assert [(trigger["model"], round(trigger["snr"], -2)) for trigger in loudest_triggers] == [("small", 200)] * 2


def test_killed_run_resumes_to_identical_weights(directory):
    run_directory = directory / "killed"
    dataset_path = directory / "small.h5"
    arguments = ["train", "small.toml", "--output", run_directory, "--dataset", dataset_path, *SINGLE_THREAD_FLAGS]
    with subprocess.Popen([MUSE, *arguments], cwd=directory) as process:
        wait_until((run_directory / "trial-1.pt").exists)
        process.kill()
    with pytest.raises(MuseError, match="has not finished"):
        FinishedRun.load(run_directory)
    with pytest.raises(MuseError, match="unfinished run with a different config"):
        run_training(load_config(directory, batch_size=8), run_directory, dataset_path)

    assert "Resuming" in run_muse(*arguments, cwd=directory).stderr
    expected = FinishedRun.load(directory / "run").weights
    torch.testing.assert_close(FinishedRun.load(run_directory).weights, expected, rtol=0, atol=0)
    with pytest.raises(MuseError, match="already holds a finished run"):
        run_training(load_config(directory), run_directory, dataset_path)


def test_sweep_selects_trial_with_highest_efficiency(directory, tmp_path):
    sweep = {"learning_rate": [1e-9, 1e-3], "positive_weight": [0.5]}
    config = load_config(directory, final_epochs=1).with_overrides(sweep=sweep)
    run_training(config, tmp_path / "sweep", directory / "small.h5", device=Device.CPU)
    result = FinishedRun.load(tmp_path / "sweep").result
    assert len(result["trials"]) == 2
    assert result["best"]["settings"]["learning_rate"] == 1e-3
    assert result["best"]["validation_efficiency"] > result["trials"][0]["validation_efficiency"]


def test_init_loads_weights_and_plateau_reduces_learning_rate(directory, tmp_path):
    config = load_config(
        directory, learning_rate=1e-7, curriculum=[], epoch_examples=16, final_epochs=8, plateau_epochs=0
    )
    run_training(config, tmp_path / "tuned", directory / "small.h5", directory / "run", Device.CPU)
    tuned_run = FinishedRun.load(tmp_path / "tuned")
    expected = FinishedRun.load(directory / "run").weights["head.0.weight"]
    torch.testing.assert_close(tuned_run.weights["head.0.weight"], expected, rtol=0, atol=1e-5)
    assert tuned_run.result["best"]["history"][-1]["rate"] < 1e-7


@pytest.mark.parametrize(
    ("overrides", "expected_error"),
    [
        ({"network": "ligo-hl"}, "the dataset has detectors .*, but the config has H1, L1"),
        ({"conditioning": {"highpass": 64}}, r"conditioning\.highpass = 32\.0, but the config has 64\.0"),
    ],
)
def test_incompatible_dataset_is_rejected(directory, tmp_path, overrides, expected_error):
    with pytest.raises(MuseError, match=expected_error):
        run_training(load_config(directory).with_overrides(**overrides), tmp_path / "run", directory / "small.h5")
    assert not (tmp_path / "run").exists()


def test_bundle_includes_custom_noise_curve(tmp_path):
    np.savetxt(tmp_path / "custom.txt", [[10, 3e-24], [4000, 5e-24]])
    network = '[{name = "X1", latitude = 10, longitude = 20, arms = [0, 90], psd = "custom.txt"}]'
    (tmp_path / "small.toml").write_text(SMALL_CONFIG.replace('"et-2l-45"', network))
    run_training(load_config(tmp_path, epoch_examples=16, final_epochs=1), tmp_path / "run")
    export_bundle(tmp_path / "run", tmp_path / "exported")
    (tmp_path / "custom.txt").unlink()
    run_muse("calibrate", tmp_path / "exported", "--output", tmp_path / "bundle", "--duration", 600)
    assert Bundle.load(tmp_path / "bundle").calibration.detectors == ("X1",)
    assert str(tmp_path) not in (tmp_path / "bundle/manifest.json").read_text()

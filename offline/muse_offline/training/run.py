"""Train every trial of a config, and keep the weights of the best."""

import logging
import subprocess
from pathlib import Path
from typing import Any

import torch

from muse_offline.datasets.dataset import Dataset, make_dataset
from muse_offline.training.checkpoint import Weights
from muse_offline.training.config import PaperSettings, StreamingSettings, TrainConfig, TrainingSettings
from muse_offline.training.paper_trainer import PaperTrainer
from muse_offline.training.run_directory import CHECKPOINT_FILE, DATASET_FILE, FinishedRun, open_run_directory
from muse_offline.training.streaming_trainer import StreamingTrainer
from muse_offline.training.trainer import VALIDATION_FALSE_ALARM_PROBABILITY
from muse_online.errors import MuseError
from muse_online.inference.device import Device

log = logging.getLogger(__name__)


def run_training(
    config: TrainConfig,
    run_directory: Path,
    dataset_path: Path | None = None,
    init_directory: Path | None = None,
    device: Device = Device.AUTO,
) -> None:
    """Train in a new `run_directory`, or resume the unfinished run of the same arguments in it.

    Args:
        config: The dataset and training settings.
        run_directory: The output directory.
        dataset_path: A file from `make_dataset`. By default, the dataset is generated in `run_directory`.
        init_directory: A finished run whose weights initialise the network.
        device: Where to train. `AUTO` selects CUDA if PyTorch can use it.
    """
    torch_device = _select_device(device)
    init_run = _load_init_run(init_directory, config) if init_directory else None
    for detector in config.network:
        _ = detector.curve  # Reject an invalid noise curve before anything is written.
    dataset = _load_compatible_dataset(dataset_path, config) if dataset_path else None
    plan = {
        "config": config.model_dump(mode="json"),
        "dataset": dataset.config if dataset else None,
        "init": init_run.result if init_run else None,
    }

    with open_run_directory(run_directory, plan):
        commit = _get_git_commit()
        dataset = dataset or _load_or_make_dataset(run_directory / DATASET_FILE, config)
        trials: list[tuple[dict[str, Any], Weights]] = []
        for trial_number, settings in enumerate(config.trials, 1):
            trainer = _create_trainer(config, settings, dataset, torch_device, init_run.weights if init_run else None)
            trainer.train(run_directory / CHECKPOINT_FILE.format(trial_number))
            efficiency = trainer.measure_efficiency()
            log.info(
                "Trial %d: validation efficiency %.1f%% at a false-alarm probability of %g",
                trial_number,
                100 * efficiency,
                VALIDATION_FALSE_ALARM_PROBABILITY,
            )
            summary = {
                "settings": settings.model_dump(),
                "validation_efficiency": efficiency,
                "history": trainer.get_history(),
            }
            trials.append((summary, trainer.copy_weights()))

        best_summary, best_weights = max(trials, key=lambda trial: trial[0]["validation_efficiency"])
        result = {
            "commit": commit,
            "dataset": dataset.config,
            "init": f"{init_run.config.name} at commit {init_run.result['commit']}" if init_run else None,
            "best": best_summary,
            "trials": [summary for summary, _ in trials],
        }
        FinishedRun(config, result, best_weights).save(run_directory)


def _select_device(device: Device) -> str:
    if device == Device.AUTO:
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device == Device.CUDA and not torch.cuda.is_available():
        raise MuseError("--device cuda was requested, but CUDA is not available to PyTorch")
    return device.value


def _load_init_run(init_directory: Path, config: TrainConfig) -> FinishedRun:
    init_run = FinishedRun.load(init_directory)
    actual = _describe_architecture(init_run.config)
    expected = _describe_architecture(config)
    if actual != expected:
        raise MuseError(f"{init_directory}: its weights are for {actual}, but the config needs {expected}")
    return init_run


def _describe_architecture(config: TrainConfig) -> str:
    """Name the settings that determine the keys and shapes of the network's weights."""
    if config.recipe == "paper":
        return f"the paper recipe with {len(config.network)} detectors"
    return f"the streaming recipe with brief_length = {config.conditioning.brief_length}"


def _create_trainer(
    config: TrainConfig, settings: TrainingSettings, dataset: Dataset, device: str, initial_weights: Weights | None
) -> PaperTrainer | StreamingTrainer:
    if isinstance(settings, PaperSettings):
        return PaperTrainer(config, settings, dataset, device, initial_weights)
    assert isinstance(settings, StreamingSettings)
    return StreamingTrainer(config, settings, dataset, device, initial_weights)


def _load_or_make_dataset(path: Path, config: TrainConfig) -> Dataset:
    if not path.exists():
        for temporary_path in path.parent.glob(f".{path.name}.*.tmp"):  # Left by a killed process.
            temporary_path.unlink()
        log.info("Generating the dataset")
        make_dataset(config.dataset, path)
    return Dataset.load(path)


def _load_compatible_dataset(path: Path, config: TrainConfig) -> Dataset:
    dataset = Dataset.load(path)
    dataset_detectors = ", ".join(detector["name"] for detector in dataset.config["network"])
    config_detectors = ", ".join(detector.name for detector in config.network)
    if dataset_detectors != config_detectors:
        raise MuseError(f"{path}: the dataset has detectors {dataset_detectors}, but the config has {config_detectors}")
    for key, config_value in config.conditioning.model_dump().items():
        dataset_value = dataset.config["conditioning"].get(key)
        if dataset_value != config_value:
            raise MuseError(
                f"{path}: the dataset has conditioning.{key} = {dataset_value}, but the config has {config_value}"
            )
    return dataset


def _get_git_commit() -> str | None:
    """Return `git describe` of the checkout that this code runs from, or None if it is an installed package."""
    repository_root = Path(__file__).parents[3]
    if not (repository_root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
    return subprocess.run(command, cwd=repository_root, capture_output=True, text=True).stdout.strip() or None

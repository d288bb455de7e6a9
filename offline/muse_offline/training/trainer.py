"""What the two recipes' trainers share: the epoch loop with its checkpoints, seeding, and validation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from muse_offline.training.checkpoint import Stateful, Weights, restore_checkpoint, save_checkpoint
from muse_offline.training.config import TrainingSettings
from muse_online.errors import MuseError

VALIDATION_FALSE_ALARM_PROBABILITY = 0.05
"""Per search window. Trials are compared by their detection efficiency at this probability."""

# The second element of a random seed, which keeps the two streams independent.
_TRAINING_STREAM = 1
_VALIDATION_STREAM = 2

type History = list[dict[str, float]]


class Trainer[Settings: TrainingSettings](ABC):
    """Trains one trial.

    Each epoch is seeded by its index and followed by a checkpoint, so resuming does not change the result.
    """

    def __init__(self, settings: Settings, seed: int) -> None:
        self._settings = settings
        self._seed = seed
        self._batches_per_epoch = math.ceil(settings.epoch_examples / settings.batch_size)

    def train(self, checkpoint_path: Path) -> None:
        """Train to the end, resuming from `checkpoint_path` if it exists."""
        if progress := restore_checkpoint(checkpoint_path, self._get_components()):
            self._set_progress(progress)
        while not self._is_finished():
            self._train_epoch()
            save_checkpoint(checkpoint_path, self._get_components(), self._get_progress())

    @abstractmethod
    def get_history(self) -> History:
        """Return one record for each completed epoch, as `result.json` stores it."""

    @abstractmethod
    def copy_weights(self) -> Weights:
        """Return a CPU copy of the weights to export."""

    @abstractmethod
    def measure_efficiency(self) -> float:
        """Return the validation efficiency. All trials of a sweep are measured on the same examples."""

    @abstractmethod
    def _train_epoch(self) -> None: ...

    @abstractmethod
    def _is_finished(self) -> bool: ...

    @abstractmethod
    def _get_components(self) -> dict[str, Stateful]:
        """Return the objects whose state a checkpoint stores, by their names in the checkpoint."""

    @abstractmethod
    def _get_progress(self) -> dict[str, Any]:
        """Return the rest of the state that a checkpoint stores."""

    @abstractmethod
    def _set_progress(self, progress: dict[str, Any]) -> None: ...

    def _create_network[Network: nn.Module](
        self, factory: Callable[[], Network], initial_weights: Weights | None
    ) -> Network:
        """Construct a network from the seed, without changing PyTorch's global CPU random state."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self._seed)
            network = factory()
        if initial_weights:
            network.load_state_dict(initial_weights)
        return network

    def _create_training_rng(self, *epoch_key: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, _TRAINING_STREAM, *epoch_key])

    def _create_validation_rng(self) -> np.random.Generator:
        return np.random.default_rng([self._seed, _VALIDATION_STREAM])

    def _check_finite_loss(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise MuseError(
                f"training diverged: the loss is {loss}; lower learning_rate = {self._settings.learning_rate:g}"
            )


def copy_weights_to_cpu(network: nn.Module) -> Weights:
    return {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}


def compute_efficiency(signal_logits: Tensor, noise_logits: Tensor, false_alarm_probability: float) -> float:
    """Return the fraction of signals above the threshold that `false_alarm_probability` of the noise exceeds."""
    threshold = noise_logits.quantile(1 - false_alarm_probability)
    return float((signal_logits > threshold).float().mean())

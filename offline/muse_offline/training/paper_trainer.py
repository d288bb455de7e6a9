"""The paper's recipe: a curriculum of stages that add fainter signals, each with its own early stop."""

import copy
import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, override

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torch.optim.swa_utils import get_ema_multi_avg_fn

from muse_offline.datasets.dataset import Dataset
from muse_offline.networks.paper import PaperNetwork
from muse_offline.training.checkpoint import Stateful, Weights
from muse_offline.training.config import PaperSettings, TrainConfig
from muse_offline.training.cuda_graphs import CudaGraphFunction
from muse_offline.training.device_dataset import copy_splits_to_device
from muse_offline.training.paper_sampler import draw_paper_batch
from muse_offline.training.trainer import (
    VALIDATION_FALSE_ALARM_PROBABILITY,
    History,
    Trainer,
    compute_efficiency,
    copy_weights_to_cpu,
)
from muse_online.errors import MuseError
from muse_online.utils.arrays import IntArray
from muse_online.utils.progress import track_progress

log = logging.getLogger(__name__)

_VALIDATION_BATCH_SIZE = 64
_EMA_TIME_CONSTANT_EPOCHS = 0.25
_MAX_EMA_TIME_CONSTANT_STEPS = 500


@dataclass
class CurriculumProgress:
    """The position in the curriculum. Checkpoints store these fields by name."""

    stage: int = 0
    """The index of the current stage."""
    epoch: int = 0
    """The number of completed epochs in the current stage, to which the `best_` fields also refer."""
    best_epoch: int = 0
    best_loss: float = math.inf
    best_weights: Weights = field(default_factory=dict)
    history: History = field(default_factory=list)
    """The epochs of all stages."""

    def should_stop_early(self, validation_loss: float, settings: PaperSettings) -> bool:
        """Apply the paper's early-stopping criterion, Eq. 6."""
        return (
            self.epoch - self.best_epoch >= settings.early_stop_epochs
            and abs(validation_loss - self.best_loss) < settings.tolerance
        )


class PaperTrainer(Trainer[PaperSettings]):
    """Trains a `PaperNetwork`.

    It validates and exports an exponential moving average (EMA) of the weights, which removes step-to-step noise.
    """

    def __init__(
        self,
        config: TrainConfig,
        settings: PaperSettings,
        dataset: Dataset,
        device: str,
        initial_weights: Weights | None,
    ) -> None:
        super().__init__(settings, config.seed)
        self._training_bins, self._validation_bins = _make_curriculum_bins(dataset, settings)
        self._training_data, self._validation_data = copy_splits_to_device(dataset, config.conditioning, device)
        self._progress = CurriculumProgress()

        self._network = self._create_network(partial(PaperNetwork, len(config.network)), initial_weights)
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._ema_network = copy.deepcopy(self._network).eval()
        self._update_ema = partial(
            get_ema_multi_avg_fn(_compute_ema_decay(settings)),  # type: ignore[no-untyped-call]
            _get_float_tensors(self._ema_network),
            _get_float_tensors(self._network),
            None,
        )
        self._loss_function = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(settings.positive_weight, device=device))
        self._optimiser = torch.optim.AdamW(
            self._network.parameters(), settings.learning_rate, fused=True, capturable=device != "cpu"
        )
        self._reset_learning_rate()

        self._graphed_ema_network = CudaGraphFunction(self._ema_network)
        self._graphed_train_step = CudaGraphFunction(self._train_step)
        self._graphed_learning_rate = settings.learning_rate

    @override
    def get_history(self) -> History:
        return self._progress.history

    @override
    def copy_weights(self) -> Weights:
        return copy_weights_to_cpu(self._ema_network)

    @override
    def measure_efficiency(self) -> float:
        all_injections = np.arange(len(self._validation_data.split.injections))
        logits, labels = self._compute_validation_logits([all_injections])
        return compute_efficiency(logits[labels == 1], logits[labels == 0], VALIDATION_FALSE_ALARM_PROBABILITY)

    @override
    def _train_epoch(self) -> None:
        progress = self._progress
        stage_number = progress.stage + 1
        title = f"Stage {stage_number}/{len(self._training_bins)}, epoch {progress.epoch + 1}"
        learning_rate = self._optimiser.param_groups[0]["lr"]
        if learning_rate != self._graphed_learning_rate:  # A CUDA graph captures the learning rate as a constant.
            self._graphed_train_step = CudaGraphFunction(self._train_step)
            self._graphed_learning_rate = learning_rate

        loss = self._train_batches(self._training_bins[:stage_number], title)
        logits, labels = self._compute_validation_logits(self._validation_bins[:stage_number])
        validation_loss = float(self._loss_function(logits, labels))
        self._check_finite_loss(validation_loss)
        progress.epoch += 1
        progress.history.append(
            {"stage": stage_number, "loss": loss, "validation_loss": validation_loss, "rate": learning_rate}
        )
        log.info("%s: loss %.4f, validation loss %.4f, learning rate %.1e", title, loss, validation_loss, learning_rate)

        self._scheduler.step(validation_loss)
        if validation_loss < progress.best_loss:
            progress.best_epoch = progress.epoch
            progress.best_loss = validation_loss
            progress.best_weights = self.copy_weights()
        is_last_stage = stage_number == len(self._training_bins)
        max_epochs = self._settings.final_epochs if is_last_stage else self._settings.stage_epochs
        if progress.epoch >= max_epochs or progress.should_stop_early(validation_loss, self._settings):
            self._finish_stage()

    @override
    def _is_finished(self) -> bool:
        return self._progress.stage >= len(self._training_bins)

    @override
    def _get_components(self) -> dict[str, Stateful]:
        return {
            "network": self._network,
            "ema_network": self._ema_network,
            "adamw": self._optimiser,
            "scheduler": self._scheduler,
        }

    @override
    def _get_progress(self) -> dict[str, Any]:
        return asdict(self._progress)

    @override
    def _set_progress(self, progress: dict[str, Any]) -> None:
        self._progress = CurriculumProgress(**progress)

    def _train_batches(self, snr_bins: Sequence[IntArray], title: str) -> float:
        """Train on one epoch's batches and return their mean loss."""
        rng = self._create_training_rng(self._progress.stage, self._progress.epoch)
        losses = []
        for step in track_progress(range(self._batches_per_epoch), title):
            magnitudes, labels = draw_paper_batch(self._training_data, snr_bins, self._settings.batch_size, rng)
            losses.append(self._graphed_train_step(magnitudes, labels))
            if step == 0 and not self._progress.history:  # The average starts from the run's first update.
                self._ema_network.load_state_dict(self._network.state_dict())
        return float(torch.stack(losses).mean())

    def _train_step(self, magnitudes: Tensor, labels: Tensor) -> Tensor:
        loss: Tensor = self._loss_function(self._network(magnitudes), labels)
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        self._update_ema()
        return loss.detach()

    def _finish_stage(self) -> None:
        """Restore the stage's best weights and advance to the next stage."""
        self._network.load_state_dict(self._progress.best_weights)
        self._ema_network.load_state_dict(self._progress.best_weights)
        self._reset_learning_rate()
        self._progress = CurriculumProgress(stage=self._progress.stage + 1, history=self._progress.history)

    def _reset_learning_rate(self) -> None:
        self._optimiser.param_groups[0]["lr"] = self._settings.learning_rate
        self._scheduler = ReduceLROnPlateau(
            self._optimiser, factor=self._settings.plateau_factor, patience=self._settings.plateau_epochs
        )

    @torch.no_grad()
    def _compute_validation_logits(self, snr_bins: Sequence[IntArray]) -> tuple[Tensor, Tensor]:
        """Return the EMA network's logits and the labels. The examples depend only on the seed and `snr_bins`."""
        rng = self._create_validation_rng()
        logit_batches = []
        label_batches = []
        for _ in range(self._settings.validation_examples // _VALIDATION_BATCH_SIZE):
            magnitudes, labels = draw_paper_batch(self._validation_data, snr_bins, _VALIDATION_BATCH_SIZE, rng)
            logit_batches.append(self._graphed_ema_network(magnitudes))
            label_batches.append(labels)
        return torch.cat(logit_batches), torch.cat(label_batches)


def _make_curriculum_bins(dataset: Dataset, settings: PaperSettings) -> tuple[list[IntArray], list[IntArray]]:
    """Return the training and the validation SNR bins, loudest first, without those that are empty in either split."""
    training_bins = dataset.training.bin_injections_by_snr(settings.curriculum, settings.snr_floor)
    validation_bins = dataset.validation.bin_injections_by_snr(settings.curriculum, settings.snr_floor)
    usable_indices = [
        index for index in range(len(training_bins)) if len(training_bins[index]) and len(validation_bins[index])
    ]
    if not usable_indices:
        raise MuseError(f"the dataset has too few signals above training.snr_floor = {settings.snr_floor:g}")
    return [training_bins[index] for index in usable_indices], [validation_bins[index] for index in usable_indices]


def _compute_ema_decay(settings: PaperSettings) -> float:
    time_constant_steps = settings.epoch_examples / settings.batch_size * _EMA_TIME_CONSTANT_EPOCHS
    return float(1 - 1 / np.clip(time_constant_steps, 1, _MAX_EMA_TIME_CONSTANT_STEPS))


def _get_float_tensors(network: nn.Module) -> list[Tensor]:
    """Return the parameters and the batch normalisation statistics, sharing memory with `network`."""
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]

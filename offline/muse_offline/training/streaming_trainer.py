"""The streaming recipe: a fixed number of steps on newly drawn examples, with a trapezoidal learning rate schedule."""

import logging
from functools import partial
from typing import Any, override

import numpy as np
import torch
from torch import Tensor, nn

from muse_offline.datasets.dataset import Dataset
from muse_offline.networks.streaming import StreamingNetwork
from muse_offline.training.checkpoint import Stateful, Weights
from muse_offline.training.config import StreamingSettings, TrainConfig
from muse_offline.training.cuda_graphs import CudaGraphFunction
from muse_offline.training.device_dataset import copy_splits_to_device
from muse_offline.training.streaming_batch import STEPS_PER_EXAMPLE, StreamingBatch, draw_streaming_batch
from muse_offline.training.streaming_loss import compute_example_logits, compute_loss
from muse_offline.training.streaming_sampler import StreamingSampler
from muse_offline.training.trainer import (
    VALIDATION_FALSE_ALARM_PROBABILITY,
    History,
    Trainer,
    compute_efficiency,
    copy_weights_to_cpu,
)
from muse_online.utils.progress import track_progress

log = logging.getLogger(__name__)

_WARM_UP_STEPS = 30
_DECAY_FRACTION = 0.7  # The final fraction of the run, over which the learning rate falls linearly to zero.
_MAX_GRADIENT_NORM = 2.0
_MUON_MIN_DIMENSION = 9  # AdamW optimises narrower matrices, and all vectors.
_MUON_WEIGHT_DECAY = 0.05
_MUON_MOMENTUM = 0.9
_MUON_NEWTON_SCHULZ_STEPS = 4
_ADAMW_BETAS = (0.9, 0.99)


class StreamingTrainer(Trainer[StreamingSettings]):
    """Trains a `StreamingNetwork`. Each step uses all detectors, and one random proper subset of them."""

    def __init__(
        self,
        config: TrainConfig,
        settings: StreamingSettings,
        dataset: Dataset,
        device: str,
        initial_weights: Weights | None,
    ) -> None:
        super().__init__(settings, config.seed)
        # Validation ignores the sweep, so that a trial's batch size does not change the examples.
        assert isinstance(config.training, StreamingSettings)
        self._validation_settings = config.training
        self._detector_count = len(config.network)
        self._history: History = []

        self._network = self._create_network(partial(StreamingNetwork, config.conditioning), initial_weights)
        self._network.to(device)
        self._optimisers = _create_optimisers(self._network)
        self._autocast = torch.autocast(device, torch.bfloat16, enabled=_has_fast_bfloat16(device), cache_enabled=False)
        self._backward_by_subset_size = [
            CudaGraphFunction(partial(self._run_backward, subset_size)) for subset_size in range(self._detector_count)
        ]

        training_data, validation_data = copy_splits_to_device(dataset, config.conditioning, device)
        self._training_sampler = StreamingSampler(training_data, self._network.band_power)
        self._validation_sampler = StreamingSampler(validation_data, self._network.band_power)

    @override
    def get_history(self) -> History:
        return self._history

    @override
    def copy_weights(self) -> Weights:
        return copy_weights_to_cpu(self._network)

    @override
    @torch.no_grad()
    def measure_efficiency(self) -> float:
        settings = self._validation_settings
        rng = self._create_validation_rng()
        signal_logits = []
        noise_logits = []
        for _ in range(0, settings.validation_examples, settings.batch_size):
            features = draw_streaming_batch(self._validation_sampler, settings, rng).run_trunk(self._network)
            _, (signals, noise) = compute_example_logits(self._network, features.signals, features.noise)
            signal_logits.append(signals)
            noise_logits.append(noise)
        examples_per_window = self._network.steps_per_window / STEPS_PER_EXAMPLE
        false_alarm_probability = VALIDATION_FALSE_ALARM_PROBABILITY / examples_per_window
        return compute_efficiency(torch.cat(signal_logits), torch.cat(noise_logits), false_alarm_probability)

    @override
    def _train_epoch(self) -> None:
        epoch = len(self._history)
        rng = self._create_training_rng(epoch)
        title = f"Epoch {epoch + 1}/{self._settings.epochs}"
        steps = range(epoch * self._batches_per_epoch, (epoch + 1) * self._batches_per_epoch)
        losses = [self._train_step(step, rng) for step in track_progress(steps, title)]
        mean_loss = float(torch.stack(losses).mean())
        self._check_finite_loss(mean_loss)
        learning_rate = self._compute_learning_rate(steps[-1])
        self._history.append({"loss": mean_loss, "rate": learning_rate})
        log.info("%s: loss %.4f, learning rate %.1e", title, mean_loss, learning_rate)

    @override
    def _is_finished(self) -> bool:
        return len(self._history) >= self._settings.epochs

    @override
    def _get_components(self) -> dict[str, Stateful]:
        return {"network": self._network, **self._optimisers}

    @override
    def _get_progress(self) -> dict[str, Any]:
        return {"history": self._history}

    @override
    def _set_progress(self, progress: dict[str, Any]) -> None:
        self._history = progress["history"]

    def _train_step(self, step: int, rng: np.random.Generator) -> Tensor:
        """Draw a batch, update the weights and return the loss."""
        batch = draw_streaming_batch(self._training_sampler, self._settings, rng)
        detector_order = self._training_sampler.dataset.copy_to_device(rng.permutation(self._detector_count))
        subset_size = int(rng.integers(1, self._detector_count)) if self._detector_count > 1 else 0
        loss = self._backward_by_subset_size[subset_size](*batch.select_detectors(detector_order))
        for optimiser in self._optimisers.values():
            optimiser.param_groups[0]["lr"] = self._compute_learning_rate(step)
            optimiser.step()
        return loss

    def _run_backward(self, subset_size: int, *batch_tensors: Tensor) -> Tensor:
        """Compute the clipped gradients and return the loss."""
        with self._autocast:
            batch = StreamingBatch(*batch_tensors)
            loss = compute_loss(self._network, batch, self._settings.glitch_weight, subset_size)
        # The gradients keep their memory, because every CUDA graph writes to the addresses that it captured.
        self._network.zero_grad(set_to_none=False)
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        return loss.detach()

    def _compute_learning_rate(self, step: int) -> float:
        remaining_fraction = 1 - step / (self._batches_per_epoch * self._settings.epochs)
        return self._settings.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, remaining_fraction / _DECAY_FRACTION)


def _create_optimisers(network: nn.Module) -> dict[str, torch.optim.Optimizer]:
    """Return Muon for the weight matrices and AdamW for the other parameters, by their names in a checkpoint."""
    muon_parameters = []
    adamw_parameters = []
    for parameter in network.parameters():
        if parameter.dim() == 2 and min(parameter.shape) >= _MUON_MIN_DIMENSION:
            muon_parameters.append(parameter)
        else:
            adamw_parameters.append(parameter)
    return {
        "muon": torch.optim.Muon(
            muon_parameters,
            weight_decay=_MUON_WEIGHT_DECAY,
            momentum=_MUON_MOMENTUM,
            ns_steps=_MUON_NEWTON_SCHULZ_STEPS,
            adjust_lr_fn="match_rms_adamw",
        ),
        "adamw": torch.optim.AdamW(adamw_parameters, betas=_ADAMW_BETAS, weight_decay=0),
    }


def _has_fast_bfloat16(device: str) -> bool:
    """A CPU without native instructions emulates bfloat16, which is many times slower than float32."""
    return device != "cpu" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))

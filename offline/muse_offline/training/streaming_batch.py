"""The composition of one training batch for the streaming network."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from muse_offline.networks.streaming import COLUMNS_PER_STEP, HEAD_CONTEXT, TRUNK_CONTEXT, StreamingNetwork
from muse_offline.training.config import StreamingSettings
from muse_offline.training.streaming_sampler import StreamingSampler, draw_power_law_snrs

STEPS_PER_EXAMPLE = 8
"""The steps (1 s) whose logits are pooled into an example's logit."""
SIGNALS_PER_LOUD_SIGNAL = 4
"""The first 1 / this of a batch's signals are louder than `snr_range`."""

_COLUMNS_PER_EXAMPLE = TRUNK_CONTEXT + (HEAD_CONTEXT + STEPS_PER_EXAMPLE) * COLUMNS_PER_STEP
_NOISE_COLUMNS_PER_SIGNAL = 64
_SIGNALS_PER_GLITCH = 2
_SIGNALS_PER_BURST = 8
_LOUD_SIGNAL_SNR_LOG_SCALE = 2.2
_OVERLAPPING_GLITCH_PROBABILITY = 0.3  # Trains the network not to veto a coincident signal for a nearby glitch.


class StreamingBatch(NamedTuple):
    """Sequences (example, detector, time, value) of band power or, after `run_trunk`, of features."""

    signals: Tensor
    signal_snrs: Tensor
    """Shape (example, detector)."""
    noise: Tensor
    """One long sequence, which `run_trunk` splits into examples."""
    glitches: Tensor
    """Empty if the dataset has no glitches, as are `bursts` and `burst_snrs`."""
    bursts: Tensor
    burst_snrs: Tensor
    """Shape (example, detector)."""

    def run_trunk(self, network: StreamingNetwork) -> StreamingBatch:
        """Return the batch with the trunk's features in place of band power."""
        groups = [self.signals, self.glitches, self.bursts]
        sequences = torch.cat(groups)
        features = torch.unflatten(network.run_trunk(sequences.flatten(0, 1)), 0, sequences.shape[:2])
        signals, glitches, bursts = torch.split(features, [len(group) for group in groups])
        # Consecutive noise examples overlap by the head's context, so the trunk processes each column once.
        noise = network.run_trunk(self.noise[0]).unfold(1, features.shape[2], STEPS_PER_EXAMPLE).permute(1, 0, 3, 2)
        return self._replace(signals=signals, noise=noise, glitches=glitches, bursts=bursts)

    def select_detectors(self, detector_indices: slice | Tensor) -> StreamingBatch:
        return StreamingBatch(*(tensor[:, detector_indices] for tensor in self))


def draw_streaming_batch(
    sampler: StreamingSampler, settings: StreamingSettings, rng: np.random.Generator
) -> StreamingBatch:
    """Draw `settings.batch_size` signals, with proportional amounts of noise, glitches and bursts."""
    signal_count = settings.batch_size
    min_snr, max_snr = settings.snr_range
    network_snrs = np.exp(rng.uniform(math.log(min_snr), math.log(max_snr), signal_count))
    loud_count = signal_count // SIGNALS_PER_LOUD_SIGNAL
    network_snrs[:loud_count] = draw_power_law_snrs(max_snr, _LOUD_SIGNAL_SNR_LOG_SCALE, loud_count, rng)

    glitch_probability = _OVERLAPPING_GLITCH_PROBABILITY if sampler.has_glitches else 0
    signals, signal_snrs = sampler.draw_signals(network_snrs, _COLUMNS_PER_EXAMPLE, rng, glitch_probability)
    noise = sampler.draw_noise(signal_count * _NOISE_COLUMNS_PER_SIGNAL, rng)
    if not sampler.has_glitches:
        return StreamingBatch(signals, signal_snrs, noise, signals[:0], signals[:0], signal_snrs[:0])
    glitches = sampler.draw_glitches(signal_count // _SIGNALS_PER_GLITCH, _COLUMNS_PER_EXAMPLE, rng)
    bursts, burst_snrs = sampler.draw_bursts(signal_count // _SIGNALS_PER_BURST, _COLUMNS_PER_EXAMPLE, rng)
    return StreamingBatch(signals, signal_snrs, noise, glitches, bursts, burst_snrs)

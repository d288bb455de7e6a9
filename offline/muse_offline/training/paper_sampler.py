"""Draw labelled windows for the paper's network, mixed from a dataset's noise and signals."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from muse_offline.training.device_dataset import DeviceDataset
from muse_online.utils.arrays import IntArray

_TIME_REVERSAL_PROBABILITY = 0.5
_MAX_SNR = 1e9  # A source's distance can be arbitrarily close to 0.


def draw_paper_batch(
    dataset: DeviceDataset, snr_bins: Sequence[IntArray], batch_size: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Draw a batch whose first half contains signals.

    Args:
        dataset: The split to draw from.
        snr_bins: The injection indices in each SNR bin. All bins are equally likely.
        batch_size: An even number of examples.
        rng: The source of all random choices.

    Returns:
        STFT magnitudes, shape (example, detector, column, row), and labels, shape (example,), with 1 for a signal.
    """
    counts = rng.multinomial(batch_size // 2, np.full(len(snr_bins), 1 / len(snr_bins)))
    injection_indices = np.concatenate(
        [indices[rng.integers(len(indices), size=count)] for indices, count in zip(snr_bins, counts, strict=True)]
    )
    chunks = dataset.compute_spectrogram_chunks(draw_whitened_windows(dataset, injection_indices, rng))
    magnitudes = torch.cat([chunk[..., : dataset.conditioning.row_count] for chunk in chunks])
    labels = dataset.copy_to_device(np.repeat([1.0, 0.0], len(injection_indices)))
    return magnitudes, labels


def draw_whitened_windows(dataset: DeviceDataset, injection_indices: IntArray, rng: np.random.Generator) -> Tensor:
    """Return windows (example, detector, sample): one for each injection, followed by as many of noise alone."""
    signal_count = len(injection_indices)
    window_count = 2 * signal_count
    window_length = dataset.conditioning.window_input_samples
    segment_count, detector_count, segment_length = dataset.noise.shape

    # Shifting and reversing each detector's noise independently keeps the network from memorising it.
    noise_offsets = rng.integers(segment_length - window_length + 1, size=(window_count, detector_count))
    segment_indices = rng.integers(segment_count, size=(window_count, 1))
    noise = dataset.gather_noise(segment_indices, noise_offsets, window_length)
    is_reversed = rng.random((window_count, detector_count, 1)) < _TIME_REVERSAL_PROBABILITY
    windows = torch.where(dataset.copy_to_device(is_reversed), noise.flip(2), noise)

    injections = dataset.split.injections[injection_indices]
    windows[:signal_count] += dataset.gather_transients(
        dataset.signals,
        source_offsets=injections["first"],
        source_lengths=injections["length"],
        output_offsets=rng.integers(window_length - injections["length"] + 1),
        scales=np.minimum(injections["snr"], _MAX_SNR),
        output_length=window_length,
    )
    return windows

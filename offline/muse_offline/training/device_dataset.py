"""A dataset split on the training device. Random indices are drawn on the host, and examples mixed on the device."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from muse_offline.datasets.dataset import Dataset, DatasetSplit
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import compute_spectrogram, compute_transforms
from muse_online.utils.arrays import FloatArray, IntArray

_CPU_CHUNK_SAMPLES = 100_000  # Small enough to stay in the CPU's cache.


@dataclass(frozen=True)
class DeviceDataset:
    """The time series of one split, as float16 tensors."""

    split: DatasetSplit
    conditioning: ConditioningSettings
    noise: Tensor
    """Shape (segment, detector, sample)."""
    signals: Tensor
    """The concatenated signals, shape (detector, sample)."""
    glitches: Tensor
    """The concatenated glitches, shape (1, sample)."""

    def copy_to_device(self, values: NDArray[Any]) -> Tensor:
        """Copy `values` to the device without blocking. Floating-point values become float32."""
        values = np.ascontiguousarray(values, np.float32 if values.dtype.kind == "f" else None)
        return torch.from_numpy(values).to(self.noise.device, non_blocking=True)

    def gather_noise(self, segment_indices: IntArray, offsets: IntArray, length: int) -> Tensor:
        """Return noise (example, detector, `length`). Both index arrays broadcast to (example, detector)."""
        _, detector_count, segment_length = self.noise.shape
        flat_offsets = (segment_indices * detector_count + np.arange(detector_count)) * segment_length + offsets
        return self._gather_windows(self.noise, flat_offsets, length)

    def gather_transients(
        self,
        source: Tensor,
        *,
        source_offsets: IntArray,
        source_lengths: IntArray,
        output_offsets: IntArray,
        scales: FloatArray,
        output_length: int,
    ) -> Tensor:
        """Copy one scaled transient into each of several zero-filled windows, cropping it to fit.

        Args:
            source: `signals` or `glitches`, shape (channel, sample).
            source_offsets: Each transient's first sample in `source`, shape (example,).
            source_lengths: Each transient's sample count, shape (example,).
            output_offsets: Each transient's first sample in its window, which can be negative, shape (example,). It
                is shifted for the few transients whose window would extend beyond either end of `source`.
            scales: The factor for each transient, shape (example,).
            output_length: Samples per window.

        Returns:
            The windows, shape (example, channel, `output_length`).
        """
        channel_count, sample_count = source.shape
        window_offsets = (source_offsets - output_offsets).clip(0, sample_count - output_length)
        flat_offsets = window_offsets[:, np.newaxis] + np.arange(channel_count) * sample_count
        windows = self._gather_windows(source, flat_offsets, output_length)
        starts = source_offsets - window_offsets
        start, stop, scale = self.copy_to_device(np.array([starts, starts + source_lengths, scales]))[..., None]
        sample_indices = torch.arange(output_length, dtype=torch.float32, device=source.device)
        is_transient = (sample_indices >= start) & (sample_indices < stop)
        return windows.mul_((is_transient * scale).unsqueeze(1))

    def compute_spectrogram_chunks(self, whitened: Tensor) -> list[Tensor]:
        """Compute the search's spectrogram of (example, detector, sample), in chunks along the first axis."""
        if whitened.is_cuda:
            return [self.compute_spectrogram_by_matmul(whitened)]
        chunks = torch.split(whitened, max(_CPU_CHUNK_SAMPLES // whitened[0].numel(), 1))
        return [torch.from_numpy(compute_spectrogram(chunk.numpy(), self.conditioning)) for chunk in chunks]

    def compute_spectrogram_by_matmul(self, whitened: Tensor) -> Tensor:
        """Compute the search's spectrogram on any device: a column is the magnitude of a linear map of its samples."""
        segments = whitened.unfold(-1, self.conditioning.stft_length, self.conditioning.stft_hop).contiguous()
        real, imaginary = (segments @ self._stft_matrix).chunk(2, dim=-1)
        return torch.hypot(real, imaginary)

    @cached_property
    def _stft_matrix(self) -> Tensor:
        """The matrix from one column's samples to the real parts of its values, followed by the imaginary parts."""
        impulses = np.eye(self.conditioning.stft_length, dtype=np.float32)
        responses = np.concatenate(compute_transforms(impulses, self.conditioning), axis=-1)[:, 0]
        return self.copy_to_device(np.hstack([responses.real, responses.imag]))

    def _gather_windows(self, source: Tensor, flat_offsets: IntArray, length: int) -> Tensor:
        """Return `length` float32 samples from each of `flat_offsets` into the flattened `source`."""
        windows = source.view(-1).unfold(0, length, 1).index_select(0, self.copy_to_device(flat_offsets.ravel()))
        return windows.float().view(*flat_offsets.shape, length)


def copy_splits_to_device(
    dataset: Dataset, conditioning: ConditioningSettings, device: str
) -> tuple[DeviceDataset, DeviceDataset]:
    """Return the training split and the validation split on `device`. They share one tensor of signals."""
    signals = torch.from_numpy(dataset.training.signals).to(device)

    def copy_split(split: DatasetSplit) -> DeviceDataset:
        noise = torch.from_numpy(split.noise).to(device)
        glitches = torch.from_numpy(split.glitches.reshape(1, -1)).to(device)
        return DeviceDataset(split, conditioning, noise, signals, glitches)

    return copy_split(dataset.training), copy_split(dataset.validation)

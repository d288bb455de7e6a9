"""The paper's classifier: a Mini Inception-ResNet (López Portilla et al. 2021, after Szegedy et al. 2016).

Tensors are (batch, channel, time, frequency), and kernel sizes are (time, frequency).
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

type KernelSize = tuple[int, int]

_STEM_CHANNELS = 16
_BLOCK_A_CHANNELS = 32
_BLOCK_A_BRANCH_CHANNELS = 16
_REDUCTION_BRANCH_CHANNELS = 16
_BLOCK_C_CHANNELS = _BLOCK_A_CHANNELS + 2 * _REDUCTION_BRANCH_CHANNELS
_BLOCK_C_BRANCH_CHANNELS = 32
_POOLED_CHANNELS = 48
_HIDDEN_UNITS = 90

# The frequency rows that remain of the input's 129.
_STEM_ROW_COUNT = 64
_BLOCK_C_ROW_COUNT = 16

_MIN_PEAK_MAGNITUDE = 1e-6  # Avoids division by zero.
_MEAN_NOISE_PIXEL = 0.28  # In an image of noise that is normalised to a peak of 1.


class CircularTimePad(nn.Module):
    """Pad time circularly for a kernel of size 3, so that edge effects do not reveal a signal's position."""

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        slices = [x[:, :, -1:], x]
        if self.stride == 1:
            slices.append(x[:, :, :1])
        return torch.cat(slices, dim=2)


class Inception(nn.ModuleList):
    """Parallel branches, concatenated along the channels and followed by a ReLU."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], dim=1).relu_()


class InceptionResNet(nn.Module):
    """Parallel branches of convolutions, projected back to `channels` and added to the input."""

    def __init__(self, channels: int, branch_channels: int, branch_kernels: Sequence[Sequence[KernelSize]]) -> None:
        super().__init__()
        self.branches = Inception(_make_branch(channels, branch_channels, kernels) for kernels in branch_kernels)
        self.projection = nn.Conv2d(len(branch_kernels) * branch_channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.projection(self.branches(x)))


class PaperNetwork(nn.Module):
    """Map STFT magnitudes (batch, detector, 129 columns, 129 rows) to logits (batch,).

    Checkpoints refer to parameters by name and by order, so changing either needs a new run format version.
    """

    def __init__(self, detector_count: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(detector_count, _STEM_CHANNELS, (5, 3), stride=(4, 2), bias=False),
            nn.BatchNorm2d(_STEM_CHANNELS),
        )
        # A positional encoding: the convolutions alone cannot distinguish one frequency from another.
        self.row_bias = nn.Parameter(torch.zeros(1, _STEM_CHANNELS, 1, _STEM_ROW_COUNT))
        self.blocks = nn.Sequential(
            _make_branch(_STEM_CHANNELS, _BLOCK_A_CHANNELS, [(3, 3)], stride=2),
            nn.ReLU(inplace=True),
            _make_inception_resnet_a(_BLOCK_A_CHANNELS, _BLOCK_A_BRANCH_CHANNELS),
            _make_reduction_a(_BLOCK_A_CHANNELS, _REDUCTION_BRANCH_CHANNELS),
            _make_inception_resnet_c(_BLOCK_C_CHANNELS, _BLOCK_C_BRANCH_CHANNELS),
        )
        self.frequency_projection = nn.Sequential(
            nn.Conv2d(_BLOCK_C_CHANNELS, _POOLED_CHANNELS, (1, _BLOCK_C_ROW_COUNT), bias=False),
            nn.BatchNorm2d(_POOLED_CHANNELS),
            nn.ReLU(),
        )
        self.head = nn.Sequential(
            nn.Linear(2 * _POOLED_CHANNELS, _HIDDEN_UNITS), nn.ReLU(), nn.Linear(_HIDDEN_UNITS, 1)
        )

    def forward(self, magnitudes: Tensor) -> Tensor:
        images = magnitudes / magnitudes.amax(dim=(2, 3), keepdim=True).clamp_min(_MIN_PEAK_MAGNITUDE)
        x = torch.relu(self.stem(images - _MEAN_NOISE_PIXEL) + self.row_bias)
        x = self.frequency_projection(self.blocks(x)).squeeze(3)
        # Pooling over time makes the logit independent of the signal's position in the window.
        pooled = torch.cat([x.mean(dim=2), x.amax(dim=2)], dim=1)
        logits: Tensor = self.head(pooled)
        return logits.squeeze(1)


def _make_inception_resnet_a(channels: int, branch_channels: int) -> nn.Module:
    return InceptionResNet(channels, branch_channels, [[(1, 1)], [(1, 1), (3, 3)], [(1, 1), (3, 3), (3, 3)]])


def _make_reduction_a(channels: int, branch_channels: int) -> nn.Module:
    """Return a block that halves both axes and adds 2 × `branch_channels` channels."""
    return Inception(
        [
            nn.Sequential(CircularTimePad(stride=2), nn.MaxPool2d(3, stride=2, padding=(0, 1))),
            _make_branch(channels, branch_channels, [(3, 3)], stride=2),
            _make_branch(channels, branch_channels, [(1, 1), (3, 3), (3, 3)], stride=2),
        ]
    )


def _make_inception_resnet_c(channels: int, branch_channels: int) -> nn.Module:
    return InceptionResNet(channels, branch_channels, [[(1, 1)], [(1, 1), (1, 3), (3, 1)]])


def _make_branch(in_channels: int, out_channels: int, kernels: Sequence[KernelSize], stride: int = 1) -> nn.Sequential:
    """Return batch-normalised convolutions with ReLUs between them. `stride` applies to the last one."""
    branch = nn.Sequential()
    for index, (time_size, frequency_size) in enumerate(kernels):
        is_last = index == len(kernels) - 1
        layer_stride = stride if is_last else 1
        if time_size > 1:
            branch.append(CircularTimePad(layer_stride))
        padding = (0, frequency_size // 2)
        branch.append(
            nn.Conv2d(in_channels, out_channels, (time_size, frequency_size), layer_stride, padding, bias=False)
        )
        branch.append(nn.BatchNorm2d(out_channels))
        if not is_last:
            branch.append(nn.ReLU(inplace=True))
        in_channels = out_channels
    return branch

"""Layers that are causal in time. Tensors are (batch, time, frequency, channel), and no layer pads time.

Each output is therefore aligned with the newest input that it depends on, and parallel branches with their ends.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

_WEIGHT_INIT_GAIN = 1.4  # Initial weights are uniform within ±gain / sqrt(fan-in).
_RESIDUAL_INIT_SCALE = 0.3  # Starts each residual block near the identity.
_MAX_RMS = 3


class TimeKernel(NamedTuple):
    """The extent of a convolution along time."""

    size: int
    dilation: int = 1


class CausalConv(nn.Module):
    """A convolution with stride and dilation along time. Its weight is a matrix, as the Muon optimiser requires."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        time_size: int = 1,
        frequency_size: int = 1,
        stride: int = 1,
        dilation: int = 1,
    ) -> None:
        super().__init__()
        self._kernel_shape = (out_channels, time_size, frequency_size, in_channels)
        self._stride = (stride, 1)
        self._padding = (0, frequency_size // 2)
        self._dilation = (dilation, 1)
        fan_in = time_size * frequency_size * in_channels
        bound = _WEIGHT_INIT_GAIN / math.sqrt(fan_in)
        self.weight = nn.Parameter(torch.empty(out_channels, fan_in).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.view(self._kernel_shape).permute(0, 3, 1, 2)
        output = torch.conv2d(x.permute(0, 3, 1, 2), kernel, self.bias, self._stride, self._padding, self._dilation)
        return output.permute(0, 2, 3, 1)


class CausalInceptionResNet(nn.Module):
    """Parallel branches of convolutions along time, projected back to `channels` and added to the input."""

    def __init__(self, channels: int, branch_channels: int, branch_kernels: Sequence[Sequence[TimeKernel]]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(_make_branch(channels, branch_channels, kernels) for kernels in branch_kernels)
        self._branch_contexts = [sum((size - 1) * dilation for size, dilation in kernels) for kernels in branch_kernels]
        self.projection = CausalConv(len(branch_kernels) * branch_channels, channels)
        with torch.no_grad():
            self.projection.weight.mul_(_RESIDUAL_INIT_SCALE)

    def forward(self, x: Tensor) -> Tensor:
        max_context = max(self._branch_contexts)
        branch_outputs = [
            branch(x[:, max_context - context :])
            for branch, context in zip(self.branches, self._branch_contexts, strict=True)
        ]
        residual: Tensor = self.projection(torch.cat(branch_outputs, dim=3))
        return x[:, max_context:] + residual


class SoftRmsLimit(nn.Module):
    """Smoothly limit the RMS over channels: noise is almost unchanged, and a loud input keeps only its shape."""

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.rsqrt(1 + (x * x).mean(dim=3, keepdim=True) / _MAX_RMS**2)


def _make_branch(in_channels: int, branch_channels: int, kernels: Sequence[TimeKernel]) -> nn.Sequential:
    branch = nn.Sequential()
    for kernel in kernels:
        branch.append(CausalConv(in_channels, branch_channels, time_size=kernel.size, dilation=kernel.dilation))
        branch.append(nn.SiLU())
        in_channels = branch_channels
    return branch

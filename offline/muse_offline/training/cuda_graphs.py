"""CUDA graphs. The networks are so small that launching their kernels takes ten times as long as running them."""

from collections.abc import Callable

import torch
from torch import Tensor

_WARM_UP_CALLS = 3


class CudaGraphFunction:
    """Wrap `function` so that on a GPU it is captured as a CUDA graph after a warm-up, and then replayed.

    `function` must take tensors of fixed shapes, have no data-dependent control flow, and not synchronise with the
    host. On a CPU it is called directly.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._call_count = 0

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not inputs[0].is_cuda:
            return self._function(*inputs)
        self._call_count += 1
        if self._call_count <= _WARM_UP_CALLS:
            return self._function(*inputs)
        if self._call_count == _WARM_UP_CALLS + 1:
            self._capture_graph(inputs)
        for static_input, new_input in zip(self._static_inputs, inputs, strict=True):
            static_input.copy_(new_input)
        self._graph.replay()
        return self._static_output.clone()

    def _capture_graph(self, inputs: tuple[Tensor, ...]) -> None:
        self._graph = torch.cuda.CUDAGraph()
        self._static_inputs = [tensor.clone() for tensor in inputs]
        with torch.cuda.graph(self._graph):
            self._static_output = self._function(*self._static_inputs)

"""Inference with a few fixed input shapes.

A new shape stalls a GPU for kernel selection and allocation, whereas a fixed shape replays a captured CUDA graph.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from onnxruntime import OrtValue

from muse_online.errors import MuseError
from muse_online.inference.session import CUDA_PROVIDER, open_session
from muse_online.utils.arrays import FloatArray

_OUTPUT_TOLERANCE = 0.01


class FixedShapeBatchRunner:
    """Computes a graph's first output for any number of inputs, in batches of the ascending `batch_sizes`."""

    def __init__(self, weights: bytes, provider: str, item_shape: tuple[int, ...], batch_sizes: Sequence[int]) -> None:
        self._sessions = [_BoundSession(weights, provider, (batch_size, *item_shape)) for batch_size in batch_sizes]

    def __call__(self, inputs: FloatArray | Sequence[FloatArray]) -> FloatArray:
        outputs = []
        offset = 0
        while offset < len(inputs):
            session = self._select_session(len(inputs) - offset)
            outputs.append(session(inputs[offset : offset + session.batch_size]))
            offset += session.batch_size
        return np.concatenate(outputs)

    def _select_session(self, input_count: int) -> _BoundSession:
        # Two small batches are faster than one large batch that is mostly padding.
        return next(
            (session for session in self._sessions if 2 * session.batch_size >= input_count), self._sessions[-1]
        )


class FixedShapeSequenceRunner:
    """Maps sequences (batch, ..., time, value) of any length to (batch, output, ...), in fixed-length chunks."""

    def __init__(
        self,
        weights: bytes,
        provider: str,
        step_shape: tuple[int, ...],
        receptive_field: int,
        hop: int,
        batch_sizes_by_output_count: Mapping[int, Sequence[int]],
    ) -> None:
        """Create one session per chunk length and batch size.

        Args:
            weights: The ONNX graph.
            provider: The execution provider.
            step_shape: The input shape without the batch and time axes.
            receptive_field: Output n depends on this many time steps, starting at n × `hop`.
            hop: The number of time steps between outputs.
            batch_sizes_by_output_count: The ascending batch sizes for each number of outputs per chunk.
        """
        self._receptive_field = receptive_field
        self._hop = hop
        self._runners_by_output_count = {}
        for output_count, batch_sizes in sorted(batch_sizes_by_output_count.items()):
            chunk_shape = (*step_shape[:-1], self._compute_input_length(output_count), step_shape[-1])
            self._runners_by_output_count[output_count] = FixedShapeBatchRunner(
                weights, provider, chunk_shape, batch_sizes
            )

    def __call__(self, sequences: FloatArray) -> FloatArray:
        output_count = (sequences.shape[-2] - self._receptive_field) // self._hop + 1
        outputs_per_chunk = next(
            (count for count in self._runners_by_output_count if count >= output_count),
            max(self._runners_by_output_count),
        )
        runner = self._runners_by_output_count[outputs_per_chunk]
        starts = range(0, output_count * self._hop, outputs_per_chunk * self._hop)
        if len(starts) == 1:
            outputs = runner(sequences)
        else:
            length = self._compute_input_length(outputs_per_chunk)
            outputs = runner([sequence[..., start : start + length, :] for sequence in sequences for start in starts])
        return outputs.reshape(len(sequences), -1, *outputs.shape[2:])[:, :output_count]

    def _compute_input_length(self, output_count: int) -> int:
        return self._receptive_field + (output_count - 1) * self._hop


class _BoundSession:
    """A session for one input shape, with its input and output bound to device memory."""

    def __init__(self, weights: bytes, provider: str, input_shape: tuple[int, ...]) -> None:
        self.batch_size = input_shape[0]
        self._padded_input = np.ones(input_shape, np.float32)

        reference_session = open_session(weights)
        (input_node,) = reference_session.get_inputs()
        output_node = reference_session.get_outputs()[0]
        test_input = np.random.default_rng(0).random((1, *input_shape[1:]), np.float32)
        (expected_output,) = reference_session.run([output_node.name], {input_node.name: test_input})

        dimension_sizes = {
            name: size for name, size in zip(input_node.shape, input_shape, strict=True) if isinstance(name, str)
        }
        self._session = open_session(weights, provider, dimension_sizes)
        device = "cuda" if provider == CUDA_PROVIDER else "cpu"
        output_shape = (self.batch_size, *expected_output.shape[1:])
        self._input = OrtValue.ortvalue_from_shape_and_type(input_shape, np.float32, device)
        self._output = OrtValue.ortvalue_from_shape_and_type(output_shape, np.float32, device)
        self._binding = self._session.io_binding()
        self._binding.bind_ortvalue_input(input_node.name, self._input)
        self._binding.bind_ortvalue_output(output_node.name, self._output)

        self(self._padded_input)  # the first run selects the kernels and captures the CUDA graph
        if not np.allclose(self(test_input), expected_output, rtol=_OUTPUT_TOLERANCE, atol=_OUTPUT_TOLERANCE):
            raise MuseError(
                f"the network's output on {provider} differs from the CPU reference by more than {_OUTPUT_TOLERANCE}"
            )

    def __call__(self, inputs: FloatArray | Sequence[FloatArray]) -> FloatArray:
        """Run one batch. The batch and time axes are padded with stale values from earlier calls."""
        if isinstance(inputs, np.ndarray) and inputs.shape == self._padded_input.shape and inputs.flags.c_contiguous:
            self._input.update_inplace(inputs)
        else:
            for padded_item, item in zip(self._padded_input, inputs, strict=False):
                padded_item[..., : item.shape[-2], :] = item
            self._input.update_inplace(self._padded_input)
        self._session.run_with_iobinding(self._binding)
        outputs: FloatArray = self._output.numpy()[: len(inputs)].copy()
        return outputs

"""ONNX Runtime sessions, and the availability of CUDA."""

import ctypes
from collections.abc import Mapping
from functools import cache
from typing import Any

import onnxruntime

from muse_online.errors import MuseError
from muse_online.inference.device import Device

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"
CUDA_LOAD_ERROR = "ONNX Runtime cannot load the CUDA libraries, which the `cuda` extra installs"
_LOG_SEVERITY_ERROR = 3
_CUDA_OPTIONS = {
    "use_tf32": 0,  # TF32 would exceed the tolerance of 0.01 between CPU and GPU logits
    "enable_cuda_graph": 1,
    "cudnn_conv_algo_search": "HEURISTIC",
    "arena_extend_strategy": "kSameAsRequested",
}


def open_session(weights: bytes, provider: str = CPU_PROVIDER, dimension_sizes: Mapping[str, int] | None = None) -> Any:
    """Create a single-threaded session. `dimension_sizes` fixes the graph's dynamic dimensions by name."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _LOG_SEVERITY_ERROR
    for name, size in (dimension_sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    providers = [(CUDA_PROVIDER, _CUDA_OPTIONS)] if provider == CUDA_PROVIDER else [CPU_PROVIDER]
    return onnxruntime.InferenceSession(weights, options, providers=providers, enable_fallback=False)


def check_device(device: Device, weights: bytes) -> None:
    """Raise `MuseError` if `device` requires CUDA, and that is unavailable."""
    if device == Device.CUDA:
        if not has_gpu():
            raise MuseError("device is cuda, but this machine has no NVIDIA GPU with a working driver")
        if not can_load_cuda(weights):
            raise MuseError(f"device is cuda, but {CUDA_LOAD_ERROR}")


@cache
def can_load_cuda(weights: bytes) -> bool:
    """Create a test session, because ONNX Runtime lists CUDA as available even if it cannot load the libraries."""
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        return False
    onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(weights, providers=[CUDA_PROVIDER, CPU_PROVIDER])
    return bool(session.get_providers()[0] == CUDA_PROVIDER)


@cache
def has_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False

"""The inference device. `muse --help` imports this module, so it imports only the standard library."""

from enum import StrEnum


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"

"""Checkpoints, from which training resumes to the same weights as an uninterrupted run."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from muse_online.utils.atomic_files import replace_atomically

log = logging.getLogger(__name__)

type Weights = dict[str, Tensor]


class Stateful(Protocol):
    """A network, an optimiser or a learning rate scheduler."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state_dict: dict[str, Any], /) -> object: ...


def save_checkpoint(path: Path, components: Mapping[str, Stateful], progress: dict[str, Any]) -> None:
    """Atomically write the state of each of `components`, and `progress`, which must have a `history` of epochs."""
    states = {name: component.state_dict() for name, component in components.items()}
    with replace_atomically(path) as temporary_path:
        torch.save({"states": states, "progress": progress}, temporary_path)


def restore_checkpoint(path: Path, components: Mapping[str, Stateful]) -> dict[str, Any] | None:
    """Load the saved state into `components` and return the saved progress, or None if `path` does not exist."""
    if not path.exists():
        return None
    checkpoint = torch.load(path, map_location="cpu")
    for name, component in components.items():
        component.load_state_dict(checkpoint["states"][name])
    progress: dict[str, Any] = checkpoint["progress"]
    log.info("Resuming after %d epochs", len(progress["history"]))
    return progress

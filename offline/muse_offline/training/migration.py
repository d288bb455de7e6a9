"""Convert the weights and checkpoints of a training run from format version 1 to version 2.

Version 2 renames `state_dict` keys, and stores a checkpoint's states by name instead of in a list. Optimiser state
needs no conversion: it refers to parameters by index, and their order is the same in both versions.
"""

from pathlib import Path

import torch

from muse_offline.training.checkpoint import Weights
from muse_online.utils.atomic_files import replace_atomically

# By recipe, the version 2 name of each renamed component of a dotted `state_dict` key.
_RENAMED_ATTRIBUTES = {
    "streaming": {
        "place": "frequency_bias",
        "spectrum": "encoder",
        "combine": "detector_fusion",
        "fewness": "detector_count_bias",
        "verdict": "classifier",
        "paths": "branches",
        "mix": "projection",
    },
    "paper": {"spectrum": "frequency_projection", "paths": "branches", "mix": "projection"},
}
# By recipe, the version 2 name of each element of a version 1 checkpoint's list of states.
_STATE_NAMES = {
    "streaming": ("network", "muon", "adamw"),
    "paper": ("network", "ema_network", "adamw", "scheduler"),
}


def migrate_weights(weights: Weights, recipe: str) -> Weights:
    """Return version 1 `weights` under their version 2 keys."""
    new_names = _RENAMED_ATTRIBUTES[recipe]
    return {".".join(new_names.get(name, name) for name in key.split(".")): value for key, value in weights.items()}


def migrate_checkpoint(path: Path, recipe: str) -> None:
    """Atomically rewrite the checkpoint at `path` in version 2, unless an interrupted migration already did."""
    checkpoint = torch.load(path, map_location="cpu")
    if "parts" not in checkpoint:
        return
    states = dict(zip(_STATE_NAMES[recipe], checkpoint["parts"], strict=True))
    progress = checkpoint["position"]
    states["network"] = migrate_weights(states["network"], recipe)
    if recipe == "paper":
        states["ema_network"] = migrate_weights(states["ema_network"], recipe)
        progress["best_weights"] = migrate_weights(progress["best_weights"], recipe)
    with replace_atomically(path) as temporary_path:
        torch.save({"states": states, "progress": progress}, temporary_path)

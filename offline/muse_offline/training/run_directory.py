"""The files of a training run, and their format version.

A run directory holds:

- `plan.json`: the format version, the config, the config of the `--dataset` file and the result of the `--init` run
- `dataset.h5`, unless `--dataset` was given
- `trial-N.pt`: the latest checkpoint of each trial
- `weights.pt` and `result.json`, once training has finished
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch

from muse_offline.training.checkpoint import Weights
from muse_offline.training.config import TrainConfig
from muse_offline.training.migration import migrate_checkpoint, migrate_weights
from muse_online.errors import MuseError
from muse_online.utils.atomic_files import create_directory_atomically, lock_file, replace_atomically
from muse_online.utils.schema import read_json

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
"""A `plan.json` without `format_version` is version 1."""
PLAN_FILE = "plan.json"
DATASET_FILE = "dataset.h5"
CHECKPOINT_FILE = "trial-{}.pt"
WEIGHTS_FILE = "weights.pt"
RESULT_FILE = "result.json"
_MAX_JSON_BYTES = 256 << 20


@dataclass(frozen=True, slots=True)
class FinishedRun:
    """The config, the result and the best trial's weights of a finished training run."""

    config: TrainConfig
    result: dict[str, Any]
    weights: Weights

    @classmethod
    def load(cls, run_directory: Path) -> Self:
        """Read a run of any supported format version, without modifying its files."""
        if not (run_directory / PLAN_FILE).is_file():
            raise MuseError(f"{run_directory}: not a training run; it has no {PLAN_FILE}")
        format_version, plan = _read_plan(run_directory)
        if not (run_directory / RESULT_FILE).is_file():
            raise MuseError(f"{run_directory}: training has not finished; repeat its `muse train` command to resume")
        config = TrainConfig.from_values(plan["config"], run_directory / PLAN_FILE)
        weights = torch.load(run_directory / WEIGHTS_FILE)
        if format_version == 1:
            weights = migrate_weights(weights, config.recipe)
        # The result is returned as stored: the plans of runs initialised from this one hold a copy to compare with.
        return cls(config, read_json(run_directory / RESULT_FILE, _MAX_JSON_BYTES), weights)

    def save(self, run_directory: Path) -> None:
        """Write the weights and then the result, which marks the run as finished."""
        torch.save(self.weights, run_directory / WEIGHTS_FILE)
        _write_json(run_directory / RESULT_FILE, self.result)


@contextmanager
def open_run_directory(run_directory: Path, plan: dict[str, Any]) -> Iterator[None]:
    """Create a run for `plan`, or reopen an unfinished run of the same plan, and lock it against other processes."""
    plan_path = run_directory / PLAN_FILE
    if plan_path.exists():
        _check_resumable(run_directory, plan)
    else:
        with create_directory_atomically(run_directory) as staging_directory:
            _write_plan(staging_directory, plan)

    lock_error_message = f"{run_directory}: locked by another `muse train` process"
    with lock_file(plan_path, lock_error_message):
        _migrate_unfinished_run(run_directory)
    # A migration replaces the plan file, and the lock stays with the old inode, so it must be acquired again.
    with lock_file(plan_path, lock_error_message):
        yield


def _check_resumable(run_directory: Path, plan: dict[str, Any]) -> None:
    _, stored_plan = _read_plan(run_directory)
    if (run_directory / RESULT_FILE).exists():
        raise MuseError(f"{run_directory} already holds a finished run; name another output or remove it")
    if stored_plan != plan:
        raise MuseError(
            f"{run_directory} holds an unfinished run with a different config, --dataset or --init; "
            "name another output or remove it"
        )


def _migrate_unfinished_run(run_directory: Path) -> None:
    """Convert a version 1 run in place. The plan is written last, so an interrupted migration is repeated."""
    format_version, plan = _read_plan(run_directory)
    if format_version == FORMAT_VERSION:
        return
    log.info("Migrating %s from format version %d to %d", run_directory, format_version, FORMAT_VERSION)
    for checkpoint_path in run_directory.glob(CHECKPOINT_FILE.format("*")):
        migrate_checkpoint(checkpoint_path, plan["config"]["recipe"])
    _write_plan(run_directory, plan)


def _read_plan(run_directory: Path) -> tuple[int, dict[str, Any]]:
    """Return the run's format version, and the rest of its plan."""
    path = run_directory / PLAN_FILE
    plan = read_json(path, _MAX_JSON_BYTES)
    if not isinstance(plan, dict):
        raise MuseError(f"{path}: expected a JSON object, got {type(plan).__name__}")
    format_version = plan.pop("format_version", 1)
    if not isinstance(format_version, int) or format_version < 1:
        raise MuseError(f"{path}: format_version must be a positive integer, got {format_version!r}")
    if format_version > FORMAT_VERSION:
        raise MuseError(
            f"{run_directory}: training run format version {format_version} needs a newer MUSE; "
            f"this one reads versions up to {FORMAT_VERSION}"
        )
    if "config" not in plan:
        raise MuseError(f"{path}: missing key: config")
    return format_version, plan


def _write_plan(run_directory: Path, plan: dict[str, Any]) -> None:
    _write_json(run_directory / PLAN_FILE, {"format_version": FORMAT_VERSION} | plan)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=1))

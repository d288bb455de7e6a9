"""Resumable jobs, whose chunks run in local worker processes or on Dask and are checkpointed to disk."""

import hashlib
import logging
import operator
import shutil
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from muse_online import __version__
from muse_online.errors import MuseError, require_extra
from muse_online.utils.atomic_files import CHECKPOINT_DIRECTORY_NAME, lock_file, replace_atomically, require_unused_path
from muse_online.utils.process_pool import get_default_worker_count, map_in_processes
from muse_online.utils.progress import track_progress

log = logging.getLogger(__name__)

CHECKPOINT_FORMAT_VERSION = 2
"""Increment this when the JSON of any result type changes, so that older checkpoints are recomputed."""
_CHECKPOINT_PATTERN = "*.json"
_CONNECT_TIMEOUT_S = 10

type _Task = tuple[Path, Any]
"""A checkpoint path and the chunk to compute."""
type _Checkpoint = tuple[Path, bytes]
"""A checkpoint path and the JSON of its result."""


@dataclass(frozen=True, slots=True)
class Job:
    checkpoint_directory: Path
    worker_count: int
    """The number of local worker processes."""
    dask_client: Any
    """A `distributed.Client`, or None to run locally."""

    @property
    def default_chunk_s(self) -> int:
        """The duration of a frame chunk. Long chunks repeat less lead-in; short ones use more workers of a cluster."""
        return 4096 if self.dask_client else 16_384

    @property
    def staging_directory(self) -> Path:
        """The directory whose entries `open_job` moves to the output directory on success."""
        return self.checkpoint_directory / "output"

    def discard_checkpoints(self) -> None:
        for path in self.checkpoint_directory.glob(_CHECKPOINT_PATTERN):
            path.unlink()

    def map_chunks[Chunk, Result](
        self,
        function: Callable[[Chunk], Result],
        keyed_chunks: Sequence[tuple[str, Chunk]],
        result_type: type[Result],
        description: str,
    ) -> Iterator[Result]:
        """Yield `function(chunk)` for each chunk in order, computing only those that have no checkpoint.

        Args:
            function: Runs in a worker process.
            keyed_chunks: Pairs of a cache key and a chunk. The key must cover every input of the result.
            result_type: The type that pydantic serialises the results as.
            description: The label of the progress bar.
        """
        adapter = TypeAdapter(result_type)
        tasks = [(self._get_checkpoint_path(key), chunk) for key, chunk in keyed_chunks]
        pending_chunks = {path: chunk for path, chunk in tasks if not path.exists()}
        if len(pending_chunks) < len(tasks):
            log.info("Resuming: %d of %d chunks are checkpointed", len(tasks) - len(pending_chunks), len(tasks))
        run_task = partial(_compute_checkpoint, function, result_type)
        with closing(self._run_tasks(run_task, list(pending_chunks.items()))) as checkpoints:
            for path, _ in track_progress(tasks, description):
                while not path.exists():
                    completed_path, content = next(checkpoints)
                    with replace_atomically(completed_path) as temporary_path:
                        temporary_path.write_bytes(content)
                try:
                    yield adapter.validate_json(path.read_bytes())
                except ValidationError:
                    raise MuseError(f"{path}: corrupt checkpoint; remove it and rerun the command") from None

    def _get_checkpoint_path(self, key: str) -> Path:
        digest = hashlib.sha256(f"{CHECKPOINT_FORMAT_VERSION} {__version__} {key}".encode()).hexdigest()
        return self.checkpoint_directory / f"{digest}.json"

    def _run_tasks(self, run_task: Callable[[_Task], _Checkpoint], tasks: Sequence[_Task]) -> Generator[_Checkpoint]:
        """Yield the checkpoint of each task. On Dask the order is that of completion."""
        if not self.dask_client:
            yield from map_in_processes(run_task, tasks, self.worker_count)
            return
        from distributed import KilledWorker, as_completed

        if not self.dask_client.nthreads():
            log.info("Waiting for a worker to connect to the Dask scheduler")
        # As a task result, `run_task` is sent once and, unlike scattered data, is recomputed if its worker exits.
        function_future = self.dask_client.submit(_return_argument, run_task, pure=False)
        futures = as_completed(
            self.dask_client.submit(operator.call, function_future, task, pure=False, priority=-index)
            for index, task in enumerate(tasks)
        )
        try:
            yield from (future.result() for future in futures)
        except KilledWorker:
            raise MuseError(
                "several Dask workers were killed while computing one chunk; "
                "raise their memory limit and rerun the command"
            ) from None


@contextmanager
def open_job(output_directory: Path, workers: int | None = None, scheduler: str | None = None) -> Iterator[Job]:
    """Lock `output_directory` and yield a job that runs on `workers` processes or the Dask `scheduler`.

    Until the block succeeds, `output_directory` contains only the checkpoint directory.
    """
    if workers and scheduler:
        raise MuseError("specify --workers or --scheduler, not both")
    require_unused_path(output_directory)
    output_existed = output_directory.exists()
    checkpoint_directory = output_directory.absolute() / CHECKPOINT_DIRECTORY_NAME
    checkpoint_directory.mkdir(parents=True, exist_ok=True)
    with (
        lock_file(checkpoint_directory / "lock", f"{output_directory}: another command is writing it"),
        ExitStack() as stack,
    ):
        stack.callback(_remove_unused_directories, checkpoint_directory, keep_output_directory=output_existed)
        dask_client = stack.enter_context(_connect_to_scheduler(scheduler)) if scheduler else None
        job = Job(checkpoint_directory, workers or get_default_worker_count(), dask_client)
        shutil.rmtree(job.staging_directory, ignore_errors=True)
        job.staging_directory.mkdir()
        yield job
        for entry in job.staging_directory.iterdir():
            entry.rename(output_directory / entry.name)
        job.discard_checkpoints()


def _remove_unused_directories(checkpoint_directory: Path, *, keep_output_directory: bool) -> None:
    """Remove `checkpoint_directory` unless it has checkpoints, and then its parent if that is empty."""
    if any(checkpoint_directory.glob(_CHECKPOINT_PATTERN)):
        log.info("Completed chunks are checkpointed; rerun the command to resume")
        return
    shutil.rmtree(checkpoint_directory, ignore_errors=True)
    output_directory = checkpoint_directory.parent
    if not keep_output_directory and not any(output_directory.iterdir()):
        output_directory.rmdir()


def _connect_to_scheduler(address: str) -> Any:
    with require_extra("cluster"):
        from distributed import Client

    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise MuseError(f"cannot connect to the Dask scheduler {address}: {error}") from None


def _return_argument[Value](value: Value) -> Value:
    return value


def _compute_checkpoint(function: Callable[[Any], Any], result_type: type, task: _Task) -> _Checkpoint:
    path, chunk = task
    return path, TypeAdapter(result_type).dump_json(function(chunk))

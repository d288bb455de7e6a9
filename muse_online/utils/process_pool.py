"""A parallel map over forked worker processes, which inherit the parent's imports and so start quickly."""

import itertools
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from muse_online.errors import MuseError

log = logging.getLogger(__name__)
_MAX_DEFAULT_WORKER_COUNT = 8  # each worker uses several hundred megabytes of host and GPU memory
_MAX_ATTEMPTS = 3
_PENDING_ITEMS_PER_WORKER = 2
_worker_function: Callable[[Any], Any]
"""Set in each worker process. It is inherited through the fork, so it need not be picklable."""


def get_default_worker_count() -> int:
    return min(len(os.sched_getaffinity(0)), _MAX_DEFAULT_WORKER_COUNT) if sys.platform == "linux" else 1


def map_in_processes[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], worker_count: int
) -> Iterator[Result]:
    """Yield `function(item)` for each item in order. If a worker is killed, retry the pending items in a new pool.

    Workers cannot use CUDA if the calling process has already initialised it.
    """
    if worker_count == 1:
        yield from map(function, items)
        return
    remaining_items = iter(items)
    pending_items = deque[Item]()
    max_pending_count = _PENDING_ITEMS_PER_WORKER * worker_count
    for _ in range(_MAX_ATTEMPTS):
        unrelated_children = set(multiprocessing.active_children())
        pool = ProcessPoolExecutor(worker_count, multiprocessing.get_context("fork"), _initialise_worker, (function,))
        try:
            futures: deque[Future[Result]] = deque(pool.submit(_call_worker_function, item) for item in pending_items)
            while True:
                for item in itertools.islice(remaining_items, max_pending_count - len(pending_items)):
                    pending_items.append(item)
                    futures.append(pool.submit(_call_worker_function, item))
                if not pending_items:
                    return
                yield futures.popleft().result()
                pending_items.popleft()
        except BrokenProcessPool:
            log.warning("A worker process was killed; retrying %d pending tasks", len(pending_items))
        finally:
            if pending_items:  # otherwise shutdown() would wait for results that are no longer needed
                for worker in set(multiprocessing.active_children()) - unrelated_children:
                    worker.kill()
            pool.shutdown()
    raise MuseError(
        f"worker processes were killed {_MAX_ATTEMPTS} times; "
        f"provide more memory or reduce --workers from {worker_count}, and rerun the command"
    )


def _initialise_worker(function: Callable[[Any], Any]) -> None:
    global _worker_function
    _worker_function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call_worker_function(item: Any) -> Any:
    return _worker_function(item)

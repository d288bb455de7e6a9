"""Wall-clock time spent in each processing stage."""

from collections.abc import Iterable, Iterator
from time import perf_counter


class StageTimer:
    """Accumulates the duration of each `with timer.measure(stage):` block. Blocks must not nest."""

    def __init__(self) -> None:
        self._elapsed_s: dict[str, float] = {}
        self._stage = ""
        self._start_time = 0.0

    def measure(self, stage: str) -> StageTimer:
        self._stage = stage
        return self

    def __enter__(self) -> None:
        self._start_time = perf_counter()

    def __exit__(self, *_: object) -> None:
        self._elapsed_s[self._stage] = self._elapsed_s.get(self._stage, 0.0) + perf_counter() - self._start_time

    def measure_iterator[Item](self, stage: str, items: Iterable[Item]) -> Iterator[Item]:
        """Yield `items`, and add the time taken to produce them to `stage`."""
        iterator = iter(items)
        while True:
            with self.measure(stage):
                item = next(iterator, None)
            if item is None:
                return
            yield item

    def get_totals(self) -> dict[str, float]:
        """Return the seconds spent in each stage so far."""
        return dict(self._elapsed_s)

"""Progress bars, which are displayed only if stderr is a terminal."""

import sys
from collections.abc import Iterable


def track_progress[Item](items: Iterable[Item], description: str, total: float | None = None) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total, console=Console(stderr=True), transient=True)

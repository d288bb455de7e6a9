"""The interface of a live strain source."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from muse_online.frames.recording import Recording


class LiveSource(Protocol):
    on_data: Callable[[], None]
    """Called, from any thread, when there may be something to poll."""

    @property
    def damaged_files(self) -> Mapping[Path, str]: ...

    def poll(self, needed_from: int = 0, /) -> list[Recording]:
        """Return what has arrived since the previous call, except perhaps data that ends before `needed_from`.

        A recording with no channel means that its detector has no strain for that time.
        """

    def is_available(self, recording: Recording) -> bool:
        """Return whether `recording` can still be read."""

    def close(self) -> None: ...

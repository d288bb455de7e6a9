"""User-facing errors. `muse --help` imports this module, so it imports only the standard library."""

from collections.abc import Iterator
from contextlib import contextmanager


class MuseError(Exception):
    """Invalid input or a rejected request. The CLI prints the message without a traceback."""


@contextmanager
def require_extra(extra_name: str) -> Iterator[None]:
    """Convert a failed import in the block to a `MuseError` that says how to install the extra `extra_name`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MuseError(
            f"this command requires {error.name} from the `{extra_name}` extra; "
            f"install it with `pip install 'muse-online[{extra_name}]'`"
        ) from None

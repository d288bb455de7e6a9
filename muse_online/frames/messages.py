"""Format values for error and log messages."""

from collections.abc import Iterable

_MAX_NAME_COUNT = 20
_MAX_ERROR_LENGTH = 200


def format_names(names: Iterable[str]) -> str:
    """Return the unique `names`, sorted, comma-separated and truncated to `_MAX_NAME_COUNT`."""
    unique_names = sorted(set(names))
    omitted_count = len(unique_names) - _MAX_NAME_COUNT
    return ", ".join(unique_names[:_MAX_NAME_COUNT]) + (f" and {omitted_count} more" if omitted_count > 0 else "")


def format_read_error(error: Exception) -> str:
    """Return `error` as a single truncated line, to be printed after a path or a channel name."""
    message = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return f"cannot be read: {' '.join(message.split())[:_MAX_ERROR_LENGTH] or type(error).__name__}"

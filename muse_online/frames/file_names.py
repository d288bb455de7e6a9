"""Naming conventions of frame files."""

import re
from pathlib import Path

FRAME_SUFFIXES = (".gwf", ".hdf5", ".hdf", ".h5")
_FILE_NAME_PATTERN = re.compile(r".*-(?P<start>\d{9,10})-(?P<duration>\d{1,7})(\.\w+)*")


def parse_file_name_span(path: Path) -> tuple[int, int] | None:
    """Return the GPS start and end in a name such as `H-H1_X-1300000000-32.gwf`, or None if it has none."""
    if not (match := _FILE_NAME_PATTERN.fullmatch(path.name)):
        return None
    start = int(match["start"])
    return start, start + int(match["duration"])

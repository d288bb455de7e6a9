"""Read lists of frame files: LAL caches, FFL lists, or one path per line. A list may name other lists."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from muse_online.errors import MuseError
from muse_online.frames.file_names import FRAME_SUFFIXES
from muse_online.utils.schema import read_text

_LIST_SUFFIXES = (".cache", ".lcf", ".ffl")
_ENTRY_SUFFIXES = FRAME_SUFFIXES + _LIST_SUFFIXES
_MAX_FILE_BYTES = 256 * 2**20
_MAX_LINE_LENGTH = 2048
_MAX_MISSING_FILE_COUNT = 10_000
_MAX_NESTING_DEPTH = 32
_SEPARATOR = r"[\s,;]+"
_FIELD = r"[^\s,;]+"
_NUMBER = r"(?:[\d.]+(?:e[-+]?\d+)?|-)"
_SUFFIX = f"(?:{'|'.join(map(re.escape, _ENTRY_SUFFIXES))})"
_ENTRY_PATTERN = re.compile(
    rf"(?P<leading>{_FIELD}{_SUFFIX}){_SEPARATOR}(?!.*{_SUFFIX}).*"  # path, and times in any notation
    rf"|(?P<ffl>.*?[^\s,;])(?:{_SEPARATOR}{_NUMBER}){{4}}"  # path, start, duration and two event times
    rf"|(?:{_FIELD}{_SEPARATOR}){{2}}(?:{_NUMBER}{_SEPARATOR}){{2}}(?P<cache>.+)"  # site, type, start, duration, URL
    rf"|(?P<plain>.+{_SUFFIX})"
    rf"(?:{_SEPARATOR}{_NUMBER}){{0,3}}",  # path, and part of an FFL entry's times
    re.IGNORECASE,
)


def read_file_list(path: Path) -> list[Path]:
    """Return the frame files in `path` and its nested lists. The listed times are ignored, as the files have them."""
    frame_paths = []
    missing_paths = []
    for frame_path in _expand_list(path, [], set()):
        frame_paths.append(frame_path)
        if not frame_path.exists():
            missing_paths.append(frame_path)
        if len(missing_paths) > _MAX_MISSING_FILE_COUNT:
            raise MuseError(
                f"{path}: more than {_MAX_MISSING_FILE_COUNT:,} listed files do not exist, such as {missing_paths[0]}; "
                "mount their storage or update the list"
            )
    return frame_paths


def _expand_list(path: Path, parent_lists: list[Path], expanded_lists: set[Path]) -> Iterator[Path]:
    """Yield the frame files under `path`, and add each list to `expanded_lists` so that it is read only once."""
    open_lists = [*parent_lists, path.resolve()]
    expanded_lists.add(open_lists[-1])
    for location, entry in _parse_list(path):
        if entry.suffix.lower() not in _LIST_SUFFIXES:
            yield entry
        elif not entry.is_file():
            raise MuseError(f"{location}: the nested list {entry} does not exist")
        elif entry.resolve() in open_lists:
            raise MuseError(f"{location}: the nested list {entry} includes itself")
        elif len(open_lists) == _MAX_NESTING_DEPTH:
            raise MuseError(f"{location}: lists are nested more than {_MAX_NESTING_DEPTH} deep")
        elif entry.resolve() not in expanded_lists:
            yield from _expand_list(entry, open_lists, expanded_lists)


def _parse_list(path: Path) -> Iterator[tuple[str, Path]]:
    """Yield the location of each entry, for error messages, and its path."""
    format_error = MuseError(f"{path}: not a GWF or HDF5 frame file, GWOSC text strain, a LAL cache or an FFL list")
    try:
        lines = read_text(path, _MAX_FILE_BYTES).splitlines()
    except MuseError:
        if path.suffix.lower() in _LIST_SUFFIXES:
            raise
        raise format_error from None
    has_entries = False
    for line_number, raw_line in enumerate(lines, 1):
        line = raw_line.replace('"', "").strip(" \t,;")
        if not line or line.startswith("#"):
            continue
        location = f"{path}, line {line_number}"
        if len(line) < _MAX_LINE_LENGTH and (match := _ENTRY_PATTERN.fullmatch(line)):
            has_entries = True
            yield location, _resolve_entry(match[match.lastgroup or 0], path, location)
        elif has_entries or any(suffix in line.lower() for suffix in FRAME_SUFFIXES):  # otherwise a header line
            raise MuseError(f"{location}: neither a LAL cache entry nor an FFL entry")
    if not has_entries:
        raise MuseError(f"{path}: the list has no entries") if path.suffix.lower() in _LIST_SUFFIXES else format_error


def _resolve_entry(entry: str, list_path: Path, location: str) -> Path:
    """Convert a path or file URL to a path, relative to the list's directory or else to the working directory."""
    if "://" in entry or entry.lower().startswith("file:"):
        url = urlsplit(entry, allow_fragments=False)
        if not url.scheme:
            raise MuseError(f"{location}: neither a LAL cache entry nor an FFL entry")
        if url.scheme != "file":
            raise MuseError(f"{location}: only local files can be read, not {url.scheme} URLs")
        entry = url.path if Path(url.path).exists() else unquote(url.path)
    relative_to_list = list_path.parent / entry
    return relative_to_list if relative_to_list.exists() or not Path(entry).exists() else Path(entry)

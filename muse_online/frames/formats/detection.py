"""Detect a file's format from its content, and dispatch to that format's module."""

import os
from pathlib import Path

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.frames.file_names import FRAME_SUFFIXES
from muse_online.frames.formats import gwf, hdf5, text
from muse_online.frames.recording import Recording

_LIST_FUNCTION_BY_MAGIC = {gwf.MAGIC: gwf.list_recordings, hdf5.MAGIC: hdf5.list_recordings}
_MAGIC_SIZE = 4
_MAX_GPS = 2**32
_MAX_RECORDING_S = 10**8


def is_frame_file(path: Path) -> bool:
    """Return whether `path` has the suffix or the content of a supported format."""
    if path.suffix.lower() in FRAME_SUFFIXES:
        return True
    return os.access(path, os.R_OK) and (_read_magic(path) in _LIST_FUNCTION_BY_MAGIC or text.is_text_strain(path))


def list_recordings(path: Path) -> list[Recording]:
    """Return the recordings in `path`. A corrupt file raises ValueError, OSError or the format library's exception."""
    if list_function := _LIST_FUNCTION_BY_MAGIC.get(_read_magic(path)):
        recordings = list_function(path)
    elif text.is_text_strain(path):
        recordings = text.list_recordings(path)
    else:
        raise ValueError("not a GWF or HDF5 frame file")
    if not all(recording.start >= 0 and recording.end < _MAX_GPS * SAMPLE_RATE for recording in recordings):
        raise ValueError(f"timestamps are outside the GPS range 0 to {_MAX_GPS}")
    for recording in recordings:
        if (duration_s := (recording.end - recording.start) // SAMPLE_RATE) > _MAX_RECORDING_S:
            raise ValueError(f"the data spans {duration_s:,} s, but the limit for one file is {_MAX_RECORDING_S:,} s")
    return recordings


def _read_magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MAGIC_SIZE)

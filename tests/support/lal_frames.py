"""Write and read GWF files with LAL, and edit them in ways that LAL cannot."""

import ctypes
import struct
from typing import NamedTuple

import lal
import lalframe
import numpy as np

from support.strain import GPS_START, SAMPLE_RATE

TYPE_CODES = {"f8": 2, "f4": 3, "i4": 4, "u4": 10}


class LalSeries(NamedTuple):
    name: str
    samples: np.ndarray
    sample_rate: int = SAMPLE_RATE
    time_offset_s: float = 0.0
    start_x_s: float = 0.0
    kind: str = "Proc"
    compression: str = "RAW"


def write_lal_frames(path, frames):
    """Write `frames`, each a start in seconds from GPS_START, a duration and a list of `LalSeries`."""
    file = lalframe.FrameUFrFileOpen(str(path), "w")
    for index, (start_s, duration_s, all_series) in enumerate(frames):
        frame = lalframe.FrameNew(lal.LIGOTimeGPS(GPS_START) + start_s, duration_s, "test", 1, index, 0)
        for series in all_series:
            lalframe.FrameUFrameHFrChanAdd(frame, make_lal_channel(series))
        lalframe.FrameUFrameHWrite(file, frame)
    return path


def make_lal_channel(series):
    samples = np.ascontiguousarray(series.samples)
    type_code = TYPE_CODES[samples.dtype.str[1:]]
    time_series_type = (1, 0) if series.kind == "Proc" else ()
    allocate_channel = getattr(lalframe, f"FrameUFr{series.kind}ChanAlloc")
    channel = allocate_channel(series.name, *time_series_type, type_code, len(samples))
    lalframe.FrameUFrChanVectorAlloc(channel, type_code, len(samples))
    pointer = lalframe.FrameUFrChanVectorQueryData(channel)
    pointer.disown()  # destroying it as its owner corrupts LAL, which then crashes in a later test
    ctypes.memmove(int(pointer), samples.ctypes.data, samples.nbytes)
    lalframe.FrameUFrChanSetTimeOffset(channel, series.time_offset_s)
    lalframe.FrameUFrChanVectorSetName(channel, series.name)
    lalframe.FrameUFrChanVectorSetDx(channel, 1 / series.sample_rate)
    lalframe.FrameUFrChanVectorSetStartX(channel, series.start_x_s)
    if series.compression != "RAW":
        lalframe.FrameUFrChanVectorCompress(channel, getattr(lalframe, f"FRAMEU_FR_VECT_COMPRESS_{series.compression}"))
    return channel


def read_lal_series(path, name, frame_index, dtype):
    """Return the start in seconds from GPS_START, the sample interval and the samples of one frame."""
    type_name = {"f8": "REAL8", "f4": "REAL4", "i4": "INT4"}[dtype]
    read_series = getattr(lalframe, f"FrFileRead{type_name}TimeSeries")
    series = read_series(lalframe.FrFileOpenURL(str(path)), name, frame_index)
    return float(series.epoch - GPS_START), series.deltaT, series.data.data.copy()


def remove_table_of_contents(path):
    """Remove the FrTOC structure, and with it the checksum."""
    content = bytearray(path.read_bytes())
    file_size, toc_distance = struct.unpack("<QQ", content[-28:-12])
    toc_offset = file_size - toc_distance
    (toc_length,) = struct.unpack_from("<Q", content, toc_offset)
    del content[toc_offset : toc_offset + toc_length]
    content[-28:] = struct.pack("<QQ12x", len(content), 0)
    content[39] = 0
    path.write_bytes(content)
    return path

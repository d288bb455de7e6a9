"""Verify and parse little-endian GWF files of format version 8 (LIGO-T970130), without reading their samples.

The structures are read in file order, so no table of contents is needed. gwframe needs one, loads each vector to
report its metadata, and ignores `startX`.
"""

import os
import struct
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from fastcrc import crc32

from muse_online.frames.recording import divide_rounding_up

CHUNK_BYTES = 2**17
DTYPE_BY_TYPE_CODE = {
    code: np.dtype(f"<{name}")
    for code, name in zip(
        (0, 1, 2, 3, 4, 5, 9, 10, 11, 12), ("i1", "i2", "f8", "f4", "i4", "i8", "u2", "u4", "u8", "u1"), strict=True
    )
}
"""The real vector types. Complex and string vectors are never strain or state."""

_FILE_HEADER_BYTES = 40
_VERSION_OFFSET = 5
_BYTE_ORDER_FIELD = slice(12, 14)
_CHECKSUM_TYPE_OFFSET = 39
_LITTLE_ENDIAN_MARK = b"\x34\x12"
_CHECKSUM_BYTES = 4
_DICTIONARY_CLASS_ID = 1
_FREQUENCY_SERIES_TYPE = 2
_VALIDITY_VECTOR_NAME = "dataValid"
_CHANNEL_CLASS_NAMES = ("FrAdcData", "FrProcData", "FrSimData")

# Only the named fields are unpacked. A pointer is a class ID and an instance number; a null pointer has class ID 0.
_UINT16 = struct.Struct("<H")
_STRUCTURE_HEADER = struct.Struct("<QxBI")  # length, class ID, instance
_FRAME_FIELDS = struct.Struct("<12xII2xd")  # GTimeS, GTimeN, dt
_ADC_FIELDS_BEFORE_UNITS_BYTES = 20
_ADC_FIELDS = struct.Struct("<8xd12xHHIHI")  # timeOffset, dataValid, data pointer, aux pointer
_PROC_FIELDS = struct.Struct("<H2xd36xH")  # type, timeOffset, nAuxParam
_PROC_AUX_PARAMETER_BYTES = 8
_SIM_FIELDS = struct.Struct("<8xd12xHI")  # timeOffset, data pointer
_POINTER = struct.Struct("<HI")
_VECTOR_FIELDS = struct.Struct("<HHQQ")  # compress, type, nData, nBytes
_DIMENSION_COUNT = struct.Struct("<I")
_DIMENSION_FIELDS = struct.Struct("<8xdd")  # dx, startX

type _Pointer = tuple[int, int]
_NULL_POINTER = (0, 0)


class Vector(NamedTuple):
    """The metadata of a one-dimensional FrVect, and the location of its data in the file."""

    name: str
    dtype: np.dtype[Any]
    sample_count: int
    sample_interval_s: float
    start_offset_s: float
    unit: str
    compression_code: int = 0
    byte_offset: int | None = None
    """None if only gwframe can read the file."""
    byte_count: int = 0


class Series(NamedTuple):
    """One channel's samples in one frame."""

    channel: str
    frame_index: int
    frame_start_s: int
    offset_s: float
    """From `frame_start_s` to the first sample: as in LAL, the sum of `GTimeN`, `timeOffset` and `startX`."""
    vector: Vector
    is_valid: bool
    """False if the channel's `dataValid` flag is set."""
    validity_vector: Vector | None = None
    """The auxiliary `dataValid` vector, which is nonzero for each invalid block of samples."""

    @property
    def sample_rate(self) -> float:
        return 1 / self.vector.sample_interval_s

    @property
    def start_gps(self) -> float:
        return self.frame_start_s + self.offset_s

    @property
    def end_gps(self) -> float:
        return self.start_gps + self.vector.sample_count * self.vector.sample_interval_s


class Frame(NamedTuple):
    start_s: int
    start_fraction_s: float
    duration_s: float
    series: list[Series]


class _Channel(NamedTuple):
    name: str
    time_offset_s: float
    data_pointer: _Pointer
    is_valid: bool = True
    aux_pointer: _Pointer = _NULL_POINTER


def is_parsable(file: BinaryIO) -> bool:
    """Return whether `file` is little-endian and of version 8."""
    header = os.pread(file.fileno(), _FILE_HEADER_BYTES, 0)
    if len(header) < _FILE_HEADER_BYTES:
        raise ValueError("the file header is truncated")
    return header[_VERSION_OFFSET] == 8 and header[_BYTE_ORDER_FIELD] == _LITTLE_ENDIAN_MARK


def is_checksum_valid(file: BinaryIO) -> bool:
    """Compare the file's trailing POSIX cksum with its content. Return True if it has none or is not parsable."""
    if not (is_parsable(file) and any(os.pread(file.fileno(), 1, _CHECKSUM_TYPE_OFFSET))):
        return True
    content_size = os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
    checksum = None
    for chunk in read_chunks(file, 0, content_size):
        checksum = crc32.cksum(chunk, checksum)
    # cksum appends the size, in as few bytes as possible.
    encoded_size = content_size.to_bytes(divide_rounding_up(content_size.bit_length(), 8), "little")
    stored_checksum = os.pread(file.fileno(), _CHECKSUM_BYTES, content_size)
    return int.from_bytes(stored_checksum, "little") == crc32.cksum(encoded_size, checksum)


def read_chunks(file: BinaryIO, offset: int, byte_count: int) -> Iterator[bytes]:
    """Yield `byte_count` bytes from `offset`, without moving the position of `file`."""
    for chunk_offset in range(0, byte_count, CHUNK_BYTES):
        yield os.pread(file.fileno(), min(CHUNK_BYTES, byte_count - chunk_offset), offset + chunk_offset)


def parse_frames(file: BinaryIO, is_selected: Callable[[str], bool]) -> Iterator[Frame]:
    """Yield each frame, with the time series of the channels whose names satisfy `is_selected`."""
    frame_header = None
    frame_index = 0
    channels: list[_Channel] = []
    vector_offsets: dict[_Pointer, int] = {}
    for class_name, pointer, offset in _iterate_structures(file):
        if class_name == "FrVect":
            vector_offsets[pointer] = offset
        elif class_name in _CHANNEL_CLASS_NAMES:
            name = _read_string(file)
            if is_selected(name) and (channel := _read_channel(file, class_name, name)):
                channels.append(channel)
        elif class_name == "FrameH":
            _read_string(file)
            frame_header = _read_fields(file, _FRAME_FIELDS)
        elif class_name == "FrEndOfFrame" and frame_header:
            start_s, start_ns, duration_s = frame_header
            frame = Frame(start_s, start_ns * 1e-9, duration_s, [])
            for channel in channels:
                if vector := _read_vector(file, vector_offsets.get(channel.data_pointer)):
                    aux_vector = _read_vector(file, vector_offsets.get(channel.aux_pointer))
                    frame.series.append(_make_series(frame, frame_index, channel, vector, aux_vector))
            yield frame
            frame_index += 1
            channels.clear()
            vector_offsets.clear()


def _iterate_structures(file: BinaryIO) -> Iterator[tuple[str, _Pointer, int]]:
    """Yield each structure's class name, pointer and body offset, with `file` positioned at that offset."""
    class_names: dict[int, str] = {}
    file_size = os.fstat(file.fileno()).st_size
    offset = _FILE_HEADER_BYTES
    while offset + _STRUCTURE_HEADER.size <= file_size:
        file.seek(offset)
        length, class_id, instance = _read_fields(file, _STRUCTURE_HEADER)
        if not _STRUCTURE_HEADER.size <= length <= file_size - offset:
            break
        if class_id == _DICTIONARY_CLASS_ID:
            name = _read_string(file)
            class_names[_read_fields(file, _UINT16)[0]] = name
        elif class_name := class_names.get(class_id):
            if class_name == "FrEndOfFile":
                return
            yield class_name, (class_id, instance), offset + _STRUCTURE_HEADER.size
        offset += length
    raise ValueError(f"the file is truncated or corrupt at byte {offset}")


def _read_channel(file: BinaryIO, class_name: str, name: str) -> _Channel | None:
    """Parse the fields that follow the name of an FrAdcData, FrSimData or FrProcData. Skip frequency series."""
    _read_string(file)  # comment
    if class_name == "FrAdcData":
        file.seek(_ADC_FIELDS_BEFORE_UNITS_BYTES, os.SEEK_CUR)
        _read_string(file)
        fields = _read_fields(file, _ADC_FIELDS)
        return _Channel(name, fields[0], fields[2:4], is_valid=not fields[1], aux_pointer=fields[4:6])
    if class_name == "FrSimData":
        fields = _read_fields(file, _SIM_FIELDS)
        return _Channel(name, fields[0], fields[1:3])
    data_type, time_offset_s, parameter_count = _read_fields(file, _PROC_FIELDS)
    file.seek(parameter_count * _PROC_AUX_PARAMETER_BYTES, os.SEEK_CUR)
    for _ in range(parameter_count):
        _read_string(file)
    return None if data_type == _FREQUENCY_SERIES_TYPE else _Channel(name, time_offset_s, _read_fields(file, _POINTER))


def _read_vector(file: BinaryIO, offset: int | None) -> Vector | None:
    """Parse the FrVect at `offset`. Return None unless it is real, one-dimensional and not empty."""
    if offset is None:
        return None
    file.seek(offset)
    name = _read_string(file)
    compression_code, type_code, sample_count, byte_count = _read_fields(file, _VECTOR_FIELDS)
    byte_offset = file.seek(byte_count, os.SEEK_CUR) - byte_count
    if _read_fields(file, _DIMENSION_COUNT) != (1,) or type_code not in DTYPE_BY_TYPE_CODE or not sample_count:
        return None
    interval_s, start_offset_s = _read_fields(file, _DIMENSION_FIELDS)
    _read_string(file)  # unitX
    dtype = DTYPE_BY_TYPE_CODE[type_code]
    unit = _read_string(file)
    vector = Vector(
        name, dtype, sample_count, interval_s, start_offset_s, unit, compression_code, byte_offset, byte_count
    )
    return vector if interval_s > 0 else None


def _make_series(frame: Frame, frame_index: int, channel: _Channel, vector: Vector, aux: Vector | None) -> Series:
    offset_s = frame.start_fraction_s + channel.time_offset_s + vector.start_offset_s
    validity_vector = aux if aux and aux.name == _VALIDITY_VECTOR_NAME else None
    return Series(channel.name, frame_index, frame.start_s, offset_s, vector, channel.is_valid, validity_vector)


def _read_fields(file: BinaryIO, layout: struct.Struct) -> tuple[Any, ...]:
    return layout.unpack(file.read(layout.size))


def _read_string(file: BinaryIO) -> str:
    length = int.from_bytes(file.read(_UINT16.size), "little")
    return file.read(length).rstrip(b"\0").decode("latin-1")

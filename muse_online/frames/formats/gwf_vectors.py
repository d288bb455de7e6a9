"""Decode the vectors that `gwf_structure` locates.

Uncompressed and gzipped vectors are streamed. gwframe needs memory in proportion to the frame length: up to 1 GB for a
GWOSC bulk file, which is one 4096 s frame.
"""

import os
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from muse_online.frames.formats.gwf_structure import CHUNK_BYTES, Vector, read_chunks

# Bit 8 of a compression code says that the data is little-endian.
_UNCOMPRESSED_CODES = (0, 0x100)
_GZIP_CODE = 0x101
_DIFFERENTIAL_GZIP_CODE = 0x103
_ZERO_SUPPRESSION_CODES = (0x105, 0x108, 0x10A)
_BLOCK_SIZE_BITS = 16
_TRUNCATED_VECTOR_MESSAGE = "a vector has fewer samples than its header specifies"


def is_streamable(vector: Vector) -> bool:
    return vector.byte_offset is not None and vector.compression_code in (*_UNCOMPRESSED_CODES, _GZIP_CODE)


def decode_vector(file: BinaryIO, vector: Vector) -> NDArray[Any]:
    """Return all samples of `vector`."""
    if is_streamable(vector):
        return VectorStream(file, vector)[0 : vector.sample_count]
    word_dtype = np.dtype(f"<u{vector.dtype.itemsize}")  # floats are differenced as integers
    if vector.compression_code == _DIFFERENTIAL_GZIP_CODE:
        differences = VectorStream(file, vector)[0 : vector.sample_count].view(word_dtype)
    elif vector.compression_code in _ZERO_SUPPRESSION_CODES:
        data = b"".join(read_chunks(file, vector.byte_offset or 0, vector.byte_count))
        words = _expand_zero_suppression(data, 8 * word_dtype.itemsize)
        differences = np.fromiter(words, word_dtype, vector.sample_count)
    else:
        raise ValueError(f"{vector.name} has the unsupported compression code {vector.compression_code}")
    return differences.cumsum(dtype=word_dtype).view(vector.dtype)


class VectorStream:
    """Slices a vector's samples like an array. Each slice must start at or after the start of the previous one."""

    def __init__(self, file: BinaryIO, vector: Vector) -> None:
        self._file = file
        self._vector = vector
        self._byte_offset = vector.byte_offset or 0
        self._chunks = _decompress_chunks(read_chunks(file, self._byte_offset, vector.byte_count))
        self._buffer = bytearray()
        self._buffer_offset = 0  # of `_buffer[0]` in the decompressed data

    def __getitem__(self, indices: slice) -> NDArray[Any]:
        dtype = self._vector.dtype
        is_compressed = self._vector.compression_code not in _UNCOMPRESSED_CODES
        read_bytes = self._read_compressed if is_compressed else self._read_uncompressed
        return np.frombuffer(read_bytes(indices.start * dtype.itemsize, indices.stop * dtype.itemsize), dtype)

    def _read_uncompressed(self, first_byte: int, stop_byte: int) -> bytes:
        if stop_byte <= self._vector.byte_count:
            data = os.pread(self._file.fileno(), stop_byte - first_byte, self._byte_offset + first_byte)
            if len(data) == stop_byte - first_byte:
                return data
        raise ValueError(_TRUNCATED_VECTOR_MESSAGE)

    def _read_compressed(self, first_byte: int, stop_byte: int) -> bytearray:
        while self._buffer_offset + len(self._buffer) < stop_byte:
            self._discard_bytes_before(first_byte)
            if (chunk := next(self._chunks, None)) is None:
                raise ValueError(_TRUNCATED_VECTOR_MESSAGE)
            self._buffer += chunk
        self._discard_bytes_before(first_byte)
        return self._buffer[: stop_byte - first_byte]

    def _discard_bytes_before(self, offset: int) -> None:
        byte_count = min(offset - self._buffer_offset, len(self._buffer))
        del self._buffer[:byte_count]
        self._buffer_offset += byte_count


def _decompress_chunks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    decompressor = zlib.decompressobj()
    for chunk in chunks:
        while chunk and not decompressor.eof:  # the output size is limited: a run of NaN expands by a factor of 1000
            yield decompressor.decompress(chunk, CHUNK_BYTES)
            chunk = decompressor.unconsumed_tail
    yield decompressor.flush()


def _expand_zero_suppression(data: bytes, word_bits: int) -> Iterator[int]:
    """Yield the unsigned words in `data`: a block size, and then each block's bit width and biased values."""
    position = 0

    def read_bits(bit_count: int) -> int:
        nonlocal position
        first_byte, shift = divmod(position, 8)
        position += bit_count
        if position > 8 * len(data):
            raise ValueError(_TRUNCATED_VECTOR_MESSAGE)
        return int.from_bytes(data[first_byte : position // 8 + 1], "little") >> shift & (1 << bit_count) - 1

    block_size = read_bits(_BLOCK_SIZE_BITS)
    while True:
        encoded_width = read_bits(word_bits.bit_length() - 1)
        width = encoded_width + 1 if encoded_width else 0
        bias = (1 << encoded_width) - 1
        for _ in range(block_size):
            yield (read_bits(width) - bias) % (1 << word_bits)

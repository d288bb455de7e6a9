"""Read GWOSC text strain, plain or gzipped: three header lines, followed by one sample per line."""

import gzip
import re
import zlib
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from muse_online.frames.recording import Recording, StrainSegment

_HEADER_PATTERN = re.compile(
    r"strain for .*\bfor (?P<detector>[a-z]\d)\b.*?(?P<sample_rate>\d+) samples per second"
    r".*?starting GPS (?P<start>\d+) duration (?P<duration>\d+)[^\n]*\n",
    re.IGNORECASE | re.DOTALL,
)
_SUFFIXES = (".txt", ".gz", ".dat", ".csv")
_MAX_HEADER_LENGTH = 1000
_CHUNK_LENGTH = 2**18
_MAX_SAMPLE_COUNT = 2**27  # twice that of GWOSC's longest file, 4096 s at 16384 Hz
_MAX_CHARACTERS_PER_SAMPLE = 256
_SEPARATORS_TO_SPACES = str.maketrans(',;"', "   ")


def is_text_strain(path: Path) -> bool:
    try:
        return path.suffix.lower() in _SUFFIXES and bool(_match_header(path))
    except OSError, EOFError, zlib.error:
        return False


def list_recordings(path: Path) -> list[Recording]:
    """Return the single recording in `path`, for which `is_text_strain` must be true."""
    header = _match_header(path)
    assert header
    detector, sample_rate = header["detector"].upper(), int(header["sample_rate"])
    sample_count = sample_rate * int(header["duration"])
    _check_sample_count(path, header.end(), sample_count)
    first = int(header["start"]) * sample_rate
    return [
        Recording(
            path=path,
            detector=detector,
            channel=f"{detector}:STRAIN",
            is_strain=True,
            sample_rate=sample_rate,
            first=first,
            stop=first + sample_count,
            reader=partial(_TextReader, header.end(), first),
        )
    ]


def _check_sample_count(path: Path, header_length: int, expected_count: int) -> None:
    """Raise ValueError unless `path` has `expected_count` samples, since otherwise their times would be wrong."""
    if expected_count > _MAX_SAMPLE_COUNT:
        raise ValueError(
            f"the header specifies {expected_count:,} samples; the limit for text is {_MAX_SAMPLE_COUNT:,}"
        )
    sample_count = 0
    for chunk_index, tokens in enumerate(_read_token_chunks(path, header_length)):
        sample_count += len(tokens)
        if sample_count > expected_count + _CHUNK_LENGTH:
            raise ValueError(f"found over {sample_count:,} samples, but the header specifies {expected_count:,}")
        if chunk_index * _CHUNK_LENGTH > sample_count * _MAX_CHARACTERS_PER_SAMPLE:
            raise ValueError(f"the text exceeds the limit of {_MAX_CHARACTERS_PER_SAMPLE} characters per sample")
    if sample_count != expected_count or not sample_count:
        raise ValueError(f"found {sample_count:,} samples, but the header specifies {expected_count:,}")


def _open_file(path: Path) -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def _match_header(path: Path) -> re.Match[str] | None:
    with _open_file(path) as file:
        return _HEADER_PATTERN.search(file.read(_MAX_HEADER_LENGTH))


def _read_token_chunks(path: Path, header_length: int) -> Generator[list[str]]:
    """Yield the unparsed samples that follow the first `header_length` characters, in chunks of whole lines."""
    with _open_file(path) as file:
        file.read(header_length)
        while chunk := file.read(_CHUNK_LENGTH) + file.readline(_CHUNK_LENGTH):
            yield chunk.translate(_SEPARATORS_TO_SPACES).split()


class _TextReader:
    def __init__(self, header_length: int, origin: int, recording: Recording) -> None:
        """`origin` is the sample index at which the file starts, even if `recording` is cropped."""
        self._chunks = _read_token_chunks(recording.path, header_length)
        self._chunk: list[str] = []
        self._chunk_first = origin  # the sample index of `_chunk[0]`

    def read(self, first: int, stop: int) -> Iterator[StrainSegment]:
        while first < stop:
            while first >= (chunk_stop := self._chunk_first + len(self._chunk)):
                self._chunk_first, self._chunk = chunk_stop, next(self._chunks)
            tokens = self._chunk[first - self._chunk_first : stop - self._chunk_first]
            yield StrainSegment(first, np.array(tokens, float), [])
            first += len(tokens)

    def close(self) -> None:
        self._chunks.close()

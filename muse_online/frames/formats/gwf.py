"""Read GWF files as LAL does: each frame has its own set of channels, and each series its own start and length."""

import bisect
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.segments import merge_segments
from muse_online.frames.channel_names import infer_detector, is_strain_name, qualify_channel
from muse_online.frames.formats import gwf_library
from muse_online.frames.formats.gwf_structure import Frame, Series, is_checksum_valid, is_parsable, parse_frames
from muse_online.frames.formats.gwf_vectors import VectorStream, decode_vector, is_streamable
from muse_online.frames.quality import (
    QualityMask,
    decode_gwosc_injections,
    decode_gwosc_quality,
    decode_state_vector,
    detect_state_vectors,
    join_masks,
)
from muse_online.frames.recording import MIN_STRAIN_SAMPLE_RATE, Recording, StrainSegment, get_channel_detector

MAGIC = b"IGWD"
# The decoder and the default flag names (from O1 to O3), by channel suffix. The channel's unit can override the names.
_GWOSC_MASK_FORMATS = {
    "DQMASK": (decode_gwosc_quality, ["DATA", "CBC_CAT1", "CBC_CAT2", "CBC_CAT3", "BURST_CAT1", "BURST_CAT2"]),
    "INJMASK": (decode_gwosc_injections, ["NO_CBC_HW_INJ", "NO_BURST_HW_INJ", "NO_DETCHAR_HW_INJ"]),
}
_BUFFER_BYTES = 4096  # small, because parsing seeks past each vector's data
_MAX_SHORT_VECTOR_SAMPLES = 256  # up to this length, `decode_vector` is faster than opening the file with gwframe
_CACHED_FILE_COUNT = 8  # a live search opens each detector's file again for every stride

type _Bounds = tuple[int, int]


def list_recordings(path: Path) -> list[Recording]:
    """Return a recording for each possible strain channel and each contiguous run of frames.

    A recording includes the time for which its frames lack the channel. The reader yields no samples for that time.
    """
    with path.open("rb", _BUFFER_BYTES) as file:
        if not is_checksum_valid(file):  # gwframe can crash or hang on a corrupt file
            raise ValueError("checksum mismatch; the file is truncated or corrupt")
        frames = []
        names: set[str] = set()
        for frame in _read_frames(path, file, is_selected=bool):
            names.update(series.channel for series in frame.series)
            frames.append(frame._replace(series=list(filter(_is_possible_strain, frame.series))))
    candidates = _find_candidates(path, frames, names)
    return [
        Recording(
            path=path,
            detector=detector,
            channel=name and qualify_channel(name, detector),
            is_strain=is_strain_name(name) or (len(names) == 1 and name in names and ":" not in name),
            sample_rate=sample_rate,
            first=first,
            stop=stop,
            reader=_GwfReader if ":" in name else partial(_GwfReader, stored_name=name),
            required_states=detect_state_vectors(names, detector),
        )
        for detector, name, sample_rate in candidates
        for first, stop in merge_segments(_get_frame_bounds(frame, name, sample_rate) for frame in frames)
    ]


def _read_frames(path: Path, file: BinaryIO, is_selected: Callable[[str], bool]) -> Iterator[Frame]:
    return parse_frames(file, is_selected) if is_parsable(file) else gwf_library.read_frames(path, is_selected)


def _is_possible_strain(series: Series) -> bool:
    return series.vector.dtype.kind == "f" and series.sample_rate >= MIN_STRAIN_SAMPLE_RATE


def _find_candidates(path: Path, frames: Iterable[Frame], names: Iterable[str]) -> list[tuple[str, str, int]]:
    """Return the detector, name and sample rate of each channel in `frames`, and name "" for the other detectors.

    Channels without a detector prefix are used only if no other channel can be strain.
    """
    channels = sorted({(series.channel, round(series.sample_rate)) for frame in frames for series in frame.series})
    detectors = {get_channel_detector(name) for name in names if ":" in name}
    candidates = [(get_channel_detector(name), name, rate) for name, rate in channels if ":" in name] or [
        (infer_detector(name, path), name, rate) for name, rate in channels if is_strain_name(name) or not detectors
    ]
    detectors -= {detector for detector, _, _ in candidates}
    return candidates + [(detector, "", SAMPLE_RATE) for detector in sorted(detectors)]


def _get_series_bounds(series: Series, sample_rate: int) -> _Bounds:
    first = series.frame_start_s * sample_rate + round(series.offset_s * sample_rate)
    return first, first + series.vector.sample_count


def _get_frame_bounds(frame: Frame, name: str, sample_rate: int) -> _Bounds:
    """Return the sample indices of `frame`, or those of its series `name` if that extends beyond the frame."""
    first = frame.start_s * sample_rate + round(frame.start_fraction_s * sample_rate)
    stop = first + max(round(frame.duration_s * sample_rate), 0)
    for series in frame.series:
        if series.channel == name and round(series.sample_rate) == sample_rate:
            series_first, series_stop = _get_series_bounds(series, sample_rate)
            if series_first < first or series_stop > stop:
                return series_first, series_stop
    return first, stop


class _Part(NamedTuple):
    """The samples [first, stop) of `series` that no earlier series has. `origin` is the index of its sample 0."""

    first: int
    stop: int
    origin: int
    series: Series


class _FileIndex(NamedTuple):
    parts: list[_Part]
    mask_series: Mapping[str, list[Series]]
    """By channel, sorted by start."""


@lru_cache(_CACHED_FILE_COUNT)
def _index_file(
    path: Path, file_version: object, strain_name: str, sample_rate: int, detector: str, state_names: tuple[str, ...]
) -> _FileIndex:
    """Locate the strain and its masks. `file_version` is only part of the cache key."""

    def is_selected(name: str) -> bool:
        is_gwosc_mask = name.endswith(tuple(_GWOSC_MASK_FORMATS)) and get_channel_detector(name) == detector
        return name == strain_name or name in state_names or is_gwosc_mask

    series_by_channel: dict[str, list[Series]] = defaultdict(list, {name: [] for name in state_names})
    with path.open("rb", _BUFFER_BYTES) as file:
        all_series = [series for frame in _read_frames(path, file, is_selected) for series in frame.series]
    for series in sorted(all_series, key=attrgetter("start_gps")):
        series_by_channel[series.channel].append(series)
    parts: list[_Part] = []
    for series in series_by_channel.pop(strain_name, []):
        origin, stop = _get_series_bounds(series, sample_rate)
        first = max(origin, parts[-1].stop) if parts else origin
        if first < stop and round(series.sample_rate) == sample_rate:
            parts.append(_Part(first, stop, origin, series))
    return _FileIndex(parts, dict(series_by_channel))


class _LoadedPart(NamedTuple):
    part: _Part
    samples: NDArray[Any] | VectorStream
    masks: list[QualityMask]


class _GwfReader:
    def __init__(self, recording: Recording, stored_name: str | None = None) -> None:
        """`stored_name` is the channel's name in the file, if that lacks the detector prefix."""
        self._path = recording.path
        self._required_bits = dict(recording.required_states)
        stat = recording.path.stat()
        self._parts, self._mask_series = _index_file(
            recording.path,
            (stat.st_ino, stat.st_size, stat.st_ctime_ns),
            stored_name or recording.channel,
            recording.sample_rate,
            recording.detector,
            tuple(self._required_bits),
        )
        self._file = recording.path.open("rb", buffering=0)
        self._loaded_part: _LoadedPart | None = None

    def read(self, first: int, stop: int) -> Iterator[StrainSegment]:
        first_index = bisect.bisect_right(self._parts, first, key=attrgetter("stop"))
        stop_index = bisect.bisect_left(self._parts, stop, key=attrgetter("first"))
        for part in self._parts[first_index:stop_index]:
            if self._loaded_part is None or self._loaded_part.part is not part:
                masks = [self._read_mask(channel, part.series) for channel in self._mask_series]
                self._loaded_part = _LoadedPart(part, self._open_samples(part.series), masks)
            _, samples, masks = self._loaded_part
            segment_first = max(first, part.first)
            indices = slice(segment_first - part.origin, min(stop, part.stop) - part.origin)
            yield StrainSegment(segment_first, self._read_valid_samples(part.series, samples, indices), masks)

    def close(self) -> None:
        self._file.close()

    @cached_property
    def _library_decoder(self) -> gwf_library.LibraryDecoder:
        return gwf_library.LibraryDecoder(self._path)

    def _open_samples(self, series: Series) -> NDArray[Any] | VectorStream:
        vector = series.vector
        if is_streamable(vector):
            return VectorStream(self._file, vector)
        is_short = vector.byte_offset is not None and vector.sample_count <= _MAX_SHORT_VECTOR_SAMPLES
        if not is_short and series.channel in self._library_decoder.channels:
            return self._library_decoder.decode_series(series)
        return decode_vector(self._file, vector)

    def _read_valid_samples(self, series: Series, samples: NDArray[Any] | VectorStream, indices: slice) -> NDArray[Any]:
        """Return `samples[indices]`, with NaN where the `dataValid` flag or vector of `series` is set."""
        if not series.is_valid:
            return np.full(indices.stop - indices.start, np.nan)
        if series.validity_vector is None:
            return samples[indices]
        flags = decode_vector(self._file, series.validity_vector)
        flag_indices = np.arange(indices.start, indices.stop) * len(flags) // series.vector.sample_count
        return np.where(flags[flag_indices], np.nan, samples[indices])

    def _read_mask(self, channel: str, strain: Series) -> QualityMask:
        """Return the mask of `channel` during `strain`. Time for which the channel is absent or invalid is bad."""
        all_series = self._mask_series[channel]
        first_index = bisect.bisect_right(all_series, strain.start_gps, key=attrgetter("end_gps"))
        stop_index = bisect.bisect_left(all_series, strain.end_gps, key=attrgetter("start_gps"))
        return join_masks([self._decode_mask(series) for series in all_series[first_index:stop_index]])

    def _decode_mask(self, series: Series) -> QualityMask:
        values = self._read_valid_samples(series, self._open_samples(series), slice(0, series.vector.sample_count))
        if values.dtype.kind == "f":
            values = np.nan_to_num(values)
        if series.channel in self._required_bits:
            required_bits = self._required_bits[series.channel]
            return decode_state_vector(series.start_gps, series.sample_rate, values, required_bits, series.channel)
        decode_mask, default_flag_names = next(
            mask_format for suffix, mask_format in _GWOSC_MASK_FORMATS.items() if series.channel.endswith(suffix)
        )
        flag_names = re.findall(r"\d+:(\w+)", series.vector.unit) or default_flag_names
        return decode_mask(series.start_gps, series.sample_rate, values, flag_names)

"""Read HDF5 strain in the layouts of GWOSC, gwpy, gwmock and PyCBC."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from muse_online.core.gps_time import round_up
from muse_online.frames.channel_names import infer_detector, is_strain_name, qualify_channel
from muse_online.frames.quality import (
    MISSING_STATE_MASK,
    QualityMask,
    decode_gwosc_injections,
    decode_gwosc_quality,
    decode_state_vector,
    detect_state_vectors,
)
from muse_online.frames.recording import MIN_STRAIN_SAMPLE_RATE, Recording, StrainSegment, get_channel_detector

MAGIC = b"\x89HDF"
_TIME_ATTRIBUTE_NAMES = (("Xstart", "Xspacing"), ("x0", "dx"), ("start_time", "delta_t"))
_SUPPORTED_ATTRIBUTE_CLASSES = (h5py.h5t.INTEGER, h5py.h5t.FLOAT, h5py.h5t.STRING)
_GWOSC_MASK_FORMATS = (
    ("quality/simple/DQmask", "quality/simple/DQShortnames", decode_gwosc_quality),
    ("quality/injections/Injmask", "quality/injections/InjShortnames", decode_gwosc_injections),
)
# A dataset above this size must store at least 1 / `_MAX_EXPANSION` of it. gzip compresses by a factor of up to 1032.
_MAX_UNSTORED_BYTES = 2**32
_MAX_EXPANSION = 2000


class _Series(NamedTuple):
    key: str
    name: str
    dataset: h5py.Dataset
    start_gps: float
    sample_rate: float

    @property
    def is_possible_strain(self) -> bool:
        return self.dataset.dtype.kind == "f" and self.sample_rate >= MIN_STRAIN_SAMPLE_RATE


def list_recordings(path: Path) -> list[Recording]:
    """Return a recording for each possible strain dataset. If there is only one, it is strain whatever its name."""
    all_series = []

    def visit_item(key: str, item: Any) -> None:
        if series := _describe_series(key, item):
            all_series.append(series)

    with h5py.File(path, locking=False) as file:
        file.visititems(visit_item)
        state_keys = {series.name: series.key for series in all_series if not series.is_possible_strain}
        recordings = [_make_recording(path, series, state_keys) for series in all_series if series.is_possible_strain]
    return [replace(recordings[0], is_strain=True)] if len(recordings) == 1 else recordings


def _describe_series(key: str, item: Any) -> _Series | None:
    """Return None unless `item` is a numeric time series."""
    if not (isinstance(item, h5py.Dataset) and item.ndim == 1 and item.dtype.kind in "fiu" and item.size):
        return None
    time_axis = _read_time_axis(item)
    if time_axis is None or _decode_string(_read_attribute(item, "xunit") or "s") != "s":
        return None
    name = _decode_string(_read_attribute(item, "channel") or _read_attribute(item, "name") or key)
    return _Series(key, name, item, *time_axis)


def _make_recording(path: Path, series: _Series, state_keys: Mapping[str, str]) -> Recording:
    """`state_keys` has the dataset key of each channel that can be a state vector."""
    _check_storage(series)
    detector = get_channel_detector(series.name) if ":" in series.name else _infer_detector(series, path)
    sample_rate = round(series.sample_rate)
    first = round(series.start_gps * sample_rate)
    detector_state_keys = {name: key for name, key in state_keys.items() if get_channel_detector(name) == detector}
    return Recording(
        path=path,
        detector=detector,
        channel=qualify_channel(series.name, detector),
        is_strain=is_strain_name(series.name),
        sample_rate=sample_rate,
        first=first,
        stop=first + series.dataset.size,
        reader=partial(_Hdf5Reader, series.key, first, detector_state_keys),
        required_states=detect_state_vectors(state_keys, detector),
    )


def _check_storage(series: _Series) -> None:
    """Raise ValueError if a large dataset is almost all unwritten, since reading its fill values could take days."""
    dataset = series.dataset
    if dataset.nbytes > _MAX_UNSTORED_BYTES and not dataset.is_virtual:
        stored_bytes = dataset.id.get_storage_size()
        if dataset.nbytes > _MAX_EXPANSION * stored_bytes:
            raise ValueError(
                f"{series.key} declares {dataset.size / series.sample_rate:,.0f} s of samples, but stores only "
                f"{stored_bytes:,} bytes; above {_MAX_UNSTORED_BYTES >> 30} GiB, a dataset must store "
                f"1/{_MAX_EXPANSION} of its size"
            )


def _read_attribute(dataset: h5py.Dataset, name: str) -> Any:
    """Return a number, a string, or None if `name` is absent. h5py can crash on a string with a corrupt type."""
    if name not in dataset.attrs:
        return None
    if dataset.attrs.get_id(name).get_type().get_class() not in _SUPPORTED_ATTRIBUTE_CLASSES:
        raise ValueError(f"attribute {name} is neither a number nor a string")
    return dataset.attrs[name]


def _decode_string(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _read_time_axis(dataset: h5py.Dataset) -> tuple[float, float] | None:
    """Return the GPS start and the sample rate, or None if `dataset` is not a time series."""
    for start_name, interval_name in _TIME_ATTRIBUTE_NAMES:
        start_gps = _read_attribute(dataset, start_name)
        if start_gps is not None and (sample_interval := _read_attribute(dataset, interval_name) or 0) > 0:
            return float(start_gps), 1 / float(sample_interval)
    return None


def _infer_detector(series: _Series, path: Path) -> str:
    """Find the detector in the GWOSC metadata, or else in the names of the series and the file."""
    file = series.dataset.file
    return _decode_string(file["meta/Detector"][()]) if "meta/Detector" in file else infer_detector(series.name, path)


class _Hdf5Reader:
    def __init__(self, key: str, origin: int, state_keys: Mapping[str, str], recording: Recording) -> None:
        """`origin` is the sample index at which the dataset `key` starts, even if `recording` is cropped."""
        self._file = h5py.File(recording.path, locking=False)
        self._dataset = self._file[key]
        self._origin = origin
        self._sample_rate = recording.sample_rate
        self._masks = [
            self._read_state_vector(state_keys[channel], channel, bits) if channel in state_keys else MISSING_STATE_MASK
            for channel, bits in recording.required_states
        ]
        self._masks += self._read_gwosc_masks()

    def read(self, first: int, stop: int) -> Iterator[StrainSegment]:
        """After an OSError, yield each readable second and re-raise, so that the gap is the same for any stride."""
        try:
            yield self._read_segment(first, stop)
        except OSError:
            second_boundaries = range(round_up(first + 1, self._sample_rate), stop, self._sample_rate)
            for bounds in itertools.pairwise([first, *second_boundaries, stop]):
                with suppress(OSError):
                    yield self._read_segment(*bounds)
            raise

    def close(self) -> None:
        self._file.close()

    def _read_segment(self, first: int, stop: int) -> StrainSegment:
        return StrainSegment(first, self._dataset[first - self._origin : stop - self._origin], self._masks)

    def _read_state_vector(self, key: str, channel: str, required_bits: int) -> QualityMask:
        dataset = self._file[key]
        time_axis = _read_time_axis(dataset)
        assert time_axis
        return decode_state_vector(*time_axis, np.nan_to_num(dataset[()]), required_bits, channel)

    def _read_gwosc_masks(self) -> Iterator[QualityMask]:
        for values_key, flag_names_key, decode_mask in _GWOSC_MASK_FORMATS:
            if values_key in self._file:
                dataset = self._file[values_key]
                start_gps, sample_rate = _read_time_axis(dataset) or (self._origin / self._sample_rate, 1)
                flag_names = [_decode_string(name) for name in self._file[flag_names_key]]
                yield decode_mask(start_gps, sample_rate, dataset[()], flag_names)

"""Decode the bit masks that flag data quality and hardware injections."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.strain import QUALITY_CELL_SAMPLES
from muse_online.utils.arrays import BoolArray, FloatArray, IntArray

_GWOSC_REQUIRED_FLAGS = {"DATA", "BURST_CAT1", "BURST_CAT2"}
# Excludes continuous-wave injections, which are almost always on and do not affect the search.
_GWOSC_INJECTION_FLAG_PATTERN = re.compile(r"(?P<negation>NO_)?(?!NO_|CW_|HW_CW).+")
_CELLS_PER_SECOND = SAMPLE_RATE // QUALITY_CELL_SAMPLES


class _StateFormat(NamedTuple):
    required_bits: int
    no_injection_bits: int
    """All are set unless there is a transient hardware injection."""


_DEFAULT_STATE_FORMAT = _StateFormat(0b11, 0b1_1110_0000)
_STATE_FORMAT_BY_NAME = {
    "GDS-CALIB_STATE_VECTOR": _DEFAULT_STATE_FORMAT,  # LIGO: calibrated and observing
    "DCS-CALIB_STATE_VECTOR": _DEFAULT_STATE_FORMAT,  # LIGO, recalibrated
    "DQ_ANALYSIS_STATE_VECTOR": _DEFAULT_STATE_FORMAT._replace(required_bits=0b100_0000_0011),  # Virgo: also CAT1
    "DET-DQ_STATE_VECTOR": _StateFormat(0b10, 0),  # KAGRA: locked, as in pyomicron
    "DER_DATA_QUALITY": _StateFormat(0b1111, 0),  # GEO: science mode, as in pyomicron
}
# The suffixes mark a calibration version, analysis-ready data and replays.
_STATE_CHANNEL_PATTERN = re.compile(rf"({'|'.join(_STATE_FORMAT_BY_NAME)})(?:_C\d\d|_AR\d*|_O\dReplay)*$")


@dataclass(frozen=True, slots=True)
class QualityMask:
    start_gps: float
    sample_rate: float
    is_good: BoolArray
    is_injected: BoolArray

    def get_flags(self, gps_times: FloatArray) -> tuple[BoolArray, BoolArray]:
        """Return `is_good` and `is_injected` at `gps_times`. `is_good` is False outside the mask's span."""
        indices = np.floor((gps_times - self.start_gps) * self.sample_rate).astype(int)
        clipped_indices = indices.clip(0, len(self.is_good) - 1)
        return self.is_good[clipped_indices] & (clipped_indices == indices), self.is_injected[clipped_indices]


MISSING_STATE_MASK = QualityMask(0, 1, np.zeros(1, bool), np.zeros(1, bool))
"""Flags every time as bad. Used when a required state channel is absent."""


def join_masks(masks: Sequence[QualityMask]) -> QualityMask:
    """Join one channel's masks, sorted by start, at the resolution of quality cells. Time between them is bad."""
    if len(masks) <= 1:
        return masks[0] if masks else MISSING_STATE_MASK
    start_gps = int(masks[0].start_gps)
    end_gps = max(mask.start_gps + len(mask.is_good) / mask.sample_rate for mask in masks)
    cell_centres_gps = start_gps + np.arange(0.5, (end_gps - start_gps) * _CELLS_PER_SECOND + 1) / _CELLS_PER_SECOND
    joined = QualityMask(start_gps, _CELLS_PER_SECOND, *np.zeros((2, len(cell_centres_gps)), bool))
    for mask in masks:
        is_good, is_injected = mask.get_flags(cell_centres_gps)
        joined.is_good[is_good] = True
        joined.is_injected[is_good & is_injected] = True
    return joined


def detect_state_vectors(channels: Iterable[str], detector: str) -> tuple[tuple[str, int], ...]:
    """Return the known state vectors of `detector` among `channels`, each with its required bits."""
    names = [name for name in channels if name.startswith(f"{detector}:") and _STATE_CHANNEL_PATTERN.search(name)]
    return tuple((name, _get_state_format(name).required_bits) for name in sorted(names))


def parse_state_channels(channels: Any) -> Any:
    """Convert a list of `NAME` or `NAME=BITS` to a dict of required bits by name. Other types pass through.

    `BITS` defaults to the required bits of a known state vector, or else to bits 0 and 1.
    """
    if not isinstance(channels, list | tuple):
        return channels
    required_bits = {}
    for channel in channels:
        name, _, bits = str(channel).partition("=")
        required_bits[name] = int(bits, 0) if bits else _get_state_format(name).required_bits
    return required_bits


def decode_gwosc_quality(
    start_gps: float, sample_rate: float, values: IntArray, flag_names: Sequence[str]
) -> QualityMask:
    """Decode a GWOSC DQ mask. `flag_names` gives the bit order, which differs between observing runs."""
    required_bits = sum(1 << index for index, name in enumerate(flag_names) if name in _GWOSC_REQUIRED_FLAGS)
    return QualityMask(start_gps, sample_rate, _has_all_bits(values, required_bits), np.zeros(len(values), bool))


def decode_gwosc_injections(
    start_gps: float, sample_rate: float, values: IntArray, flag_names: Sequence[str]
) -> QualityMask:
    """Decode a GWOSC injection mask. During an injection, `NO_*` flags are clear and the other (S5) flags are set."""
    is_injected = np.zeros(len(values), bool)
    for index, name in enumerate(flag_names):
        if match := _GWOSC_INJECTION_FLAG_PATTERN.fullmatch(name):
            is_set = _has_all_bits(values, 1 << index)
            is_injected |= ~is_set if match["negation"] else is_set
    return QualityMask(start_gps, sample_rate, np.ones(len(values), bool), is_injected)


def decode_state_vector(
    start_gps: float, sample_rate: float, values: IntArray, required_bits: int, channel: str = ""
) -> QualityMask:
    """Decode a state vector. Good samples have all of `required_bits`. `channel` selects the injection bits."""
    is_injected = ~_has_all_bits(values, _get_state_format(channel).no_injection_bits)
    return QualityMask(start_gps, sample_rate, _has_all_bits(values, required_bits), is_injected)


def _get_state_format(channel: str) -> _StateFormat:
    match = _STATE_CHANNEL_PATTERN.search(channel)
    return _STATE_FORMAT_BY_NAME[match[1]] if match else _DEFAULT_STATE_FORMAT


def _has_all_bits(values: IntArray, bits: int) -> BoolArray:
    has_all_bits: BoolArray = (values.astype(np.int64) & bits) == bits
    return has_all_bits

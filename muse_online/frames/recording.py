"""The interface that each strain format implements: `Recording` metadata and a `Reader` of samples."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from muse_online.core.gps_time import SAMPLE_RATE, round_up
from muse_online.core.strain import QUALITY_CELL_SAMPLES
from muse_online.errors import MuseError
from muse_online.frames.quality import QualityMask
from muse_online.utils.arrays import FloatArray

MIN_STRAIN_SAMPLE_RATE = 256
"""Channels with a lower sample rate are never treated as strain."""
STRAIN_CHANNEL_PATTERN = re.compile(r"strain|hoft|:h_\d+Hz", re.IGNORECASE)
_MAX_SAMPLE_RATE = 16 * SAMPLE_RATE
_SUPPORTED_SAMPLE_RATES = (1024, 2048, *range(SAMPLE_RATE, _MAX_SAMPLE_RATE + 1, SAMPLE_RATE))


class StrainSegment(NamedTuple):
    first: int
    """Index of `samples[0]`, counted from the GPS epoch at the channel's sample rate."""
    samples: FloatArray
    masks: list[QualityMask]


class Reader(Protocol):
    def read(self, first: int, stop: int) -> Iterator[StrainSegment]:
        """Yield the samples with indices in [first, stop). Calls must be in time order."""

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Recording:
    """A contiguous span of one channel in one file.

    [first, stop) are sample indices at `sample_rate`, and [start, end) at 4096 Hz. Both count from the GPS epoch.
    """

    path: Path
    detector: str
    channel: str
    """Empty if the file has channels of this detector, but no strain."""
    is_strain: bool
    sample_rate: int
    first: int
    stop: int
    reader: Callable[[Recording], Reader]
    """Factory that opens this recording."""
    required_states: tuple[tuple[str, int], ...] = ()
    """State channels and their required bits. These override the state vectors detected in the file."""

    @property
    def start(self) -> int:
        """The start of the quality cell that contains the first sample."""
        return self.first * SAMPLE_RATE // self.sample_rate // QUALITY_CELL_SAMPLES * QUALITY_CELL_SAMPLES

    @property
    def end(self) -> int:
        """The end of the quality cell that contains the last sample."""
        return round_up(divide_rounding_up(self.stop * SAMPLE_RATE, self.sample_rate), QUALITY_CELL_SAMPLES)


def divide_rounding_up(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor


def get_channel_detector(channel: str) -> str:
    """Return the detector prefix of `channel`, such as `H1` for `H1:STRAIN`."""
    return channel.partition(":")[0]


def check_sample_rate(recording: Recording) -> None:
    """Raise MuseError unless `recording` can be resampled to `SAMPLE_RATE`."""
    if recording.sample_rate not in _SUPPORTED_SAMPLE_RATES:
        reason = "too low" if recording.sample_rate < _SUPPORTED_SAMPLE_RATES[0] else "not supported"
        raise MuseError(
            f"{recording.path}: the sample rate of {recording.channel}, {recording.sample_rate} Hz, "
            f"is {reason}; the model requires 1024 Hz, 2048 Hz or a multiple of {SAMPLE_RATE} Hz, "
            f"up to {_MAX_SAMPLE_RATE} Hz"
        )


def make_memory_recording(channel: str, sample_rate: int, segment: StrainSegment) -> Recording:
    """Return a recording that reads from `segment` instead of a file."""
    return Recording(
        path=Path(channel),
        detector=get_channel_detector(channel),
        channel=channel,
        is_strain=True,
        sample_rate=sample_rate,
        first=segment.first,
        stop=segment.first + len(segment.samples),
        reader=lambda _: _MemoryReader(segment),
    )


@dataclass(frozen=True, slots=True)
class _MemoryReader:
    segment: StrainSegment

    def read(self, first: int, stop: int) -> Iterator[StrainSegment]:
        origin, samples, masks = self.segment
        yield StrainSegment(first, samples[first - origin : stop - origin], masks)

    def close(self) -> None:
        pass

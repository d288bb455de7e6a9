"""The types that every strain source yields: strides of blocks and gaps."""

from dataclasses import dataclass, replace
from enum import StrEnum

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import FloatArray

QUALITY_CELL_SAMPLES = 256
"""The time resolution of data quality: 1/16 s."""
BATCH_STRIDE_S = 32
"""The stride duration for archived data."""


def convert_sample_count(sample_count: int, sample_rate: int) -> int:
    """Convert a sample count or a sample index from 4096 Hz to `sample_rate`, rounding down."""
    return sample_count * sample_rate // SAMPLE_RATE


class Gap(StrEnum):
    """The reason that a detector has no usable strain."""

    MISSING = "missing"
    DAMAGED = "damaged"
    NON_FINITE = "non_finite"
    FLAT = "flat"
    BAD_QUALITY = "bad_quality"
    DISCONTINUITY = "discontinuity"


@dataclass(frozen=True, slots=True)
class Block:
    """Usable float64 strain. `sample_rate` is 1024 Hz, 2048 Hz or an integer multiple of 4096 Hz."""

    samples: FloatArray
    sample_rate: int
    hardware_injection: bool = False

    def get_samples(self, start_offset: int, end_offset: int) -> FloatArray:
        """Return a view of [start_offset, end_offset), which count 4096 Hz samples from the block's start."""
        return self.samples[
            convert_sample_count(start_offset, self.sample_rate) : convert_sample_count(end_offset, self.sample_rate)
        ]


@dataclass(frozen=True, slots=True)
class Stride:
    """One block or gap per detector for the sample indices [start, end). Consecutive strides are contiguous."""

    start: int
    end: int
    data: dict[str, Block | Gap]

    def crop(self, start: int, end: int) -> Stride:
        """Return the sample indices [start, end), which must be within this stride, without copying samples."""

        def crop_block(block: Block) -> Block:
            return replace(block, samples=block.get_samples(start - self.start, end - self.start))

        data = {
            detector: crop_block(content) if isinstance(content, Block) else content
            for detector, content in self.data.items()
        }
        return Stride(start, end, data)

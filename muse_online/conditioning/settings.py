"""The settings that determine the network's input. Each model bundle stores its own."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.schema import Schema


class ConditioningSettings(Schema):
    sample_rate: Literal[4096] = 4096
    highpass: float = Field(32.0, ge=16, le=512)
    """The lower edge of the searched band, in Hz."""
    psd_duration: int = Field(50, ge=8, le=512)
    """Seconds of past data in a complete PSD."""
    psd_warmup: int = Field(8, ge=2)
    """Seconds of data in the first PSD."""
    psd_update: int = Field(16, ge=1, le=64)
    """Seconds between updates of a complete PSD. An incomplete one is updated every second."""
    psd_max_gap: int = Field(10, ge=0)
    """The longest gap, in seconds, across which the PSD is retained. A longer one counts as a lock loss."""
    fftlength: Literal[2, 4, 8] = 4
    """Seconds in a periodogram, and in the whitening filter."""
    stft_length: Literal[256] = 256
    stft_hop: Literal[128] = 128
    stft_window: Literal["hann", "sine"] = "sine"
    """Half-overlapping sine windows weight every sample's power equally; Hann windows do not."""
    brief_length: Literal[0, 64] = 64
    """The segment length of a second, shorter STFT, which resolves the core bounce; 0 for none."""
    window_columns: Literal[129] = 129
    window_step: Literal[1, 2, 4, 8] = 8
    """Columns from one window to the next."""

    @model_validator(mode="after")
    def _check_psd_durations(self) -> Self:
        if not self.fftlength <= self.psd_warmup <= self.psd_duration:
            raise ValueError(
                "fftlength, psd_warmup and psd_duration must be in increasing order; "
                f"got {self.fftlength}, {self.psd_warmup} and {self.psd_duration}"
            )
        return self

    @property
    def row_count(self) -> int:
        return self.stft_length // 2 + 1

    @property
    def column_size(self) -> int:
        """Values in a column: the main STFT's rows, then the rows of each short segment."""
        if not self.brief_length:
            return self.row_count
        short_segment_count = 2 * self.stft_hop // self.brief_length
        return self.row_count + short_segment_count * (self.brief_length // 2 + 1)

    @property
    def row_hz(self) -> float:
        return SAMPLE_RATE / self.stft_length

    @property
    def lowest_row(self) -> int:
        """The first row at or above the highpass."""
        return math.ceil(self.highpass / self.row_hz)

    @property
    def window_span_samples(self) -> int:
        """From the centre of a window's first column to the centre of its last."""
        return (self.window_columns - 1) * self.stft_hop

    @property
    def window_input_samples(self) -> int:
        """The number of whitened samples that one window reads."""
        return self.window_span_samples + self.stft_length

    @property
    def memory_samples(self) -> int:
        """An upper bound on the length of past strain that a score depends on."""
        psd_memory_s = self.psd_duration + self.psd_update + 2 * self.fftlength
        return psd_memory_s * SAMPLE_RATE + 2 * self.window_span_samples

    @property
    def step_samples(self) -> int:
        """From the start of one window to the start of the next."""
        return self.window_step * self.stft_hop

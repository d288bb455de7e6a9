"""Turn strides of strain into whitened strain and STFT magnitudes, with all detectors on one GPS grid."""

from dataclasses import dataclass, replace

import numpy as np

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import StreamingSpectrogram
from muse_online.conditioning.whitening import Whitener
from muse_online.conditioning.whitening_filter import WhiteningFilter
from muse_online.core.strain import Block, Gap, Stride
from muse_online.utils.arrays import FloatArray
from muse_online.utils.timing import StageTimer

READY = "ready"
WARM_UP = "warm_up"
"""Usable data before a segment's first window, while the PSD and the filters fill."""
NOISE_MAGNITUDE = 1.0
"""The rms magnitude of a pixel of whitened noise, which stands in for missing data."""

_NO_SAMPLES = np.empty(0, np.float32)


@dataclass(frozen=True, slots=True)
class ConditionedDetector:
    state: str
    """`READY` if a filter exists at the stride's end; otherwise `WARM_UP`, or the `Gap`."""
    whitened: FloatArray
    """float32 at 4096 Hz, ending where the stride ends. Empty in a gap, and short or empty during warm-up."""
    filters: tuple[WhiteningFilter, ...]
    """The filters that produced `whitened`, in time order."""
    log_psd: FloatArray
    """The latest PSD estimate, which persists through gaps. Empty until there is one."""
    first_valid_column: int
    """The column from which the magnitudes are contiguous."""
    incomplete_psd_end: int
    """The sample index up to which the PSD held less than `psd_duration` of data."""
    has_hardware_injection: bool = False


@dataclass(frozen=True, slots=True)
class ConditionedStride:
    start: int
    end: int
    magnitudes: FloatArray
    """The stride's columns (detector, column, value). There are none if every detector has a gap."""
    first_column: int
    """Column n is centred on sample index n × hop, and is complete one hop later."""
    detectors: dict[str, ConditionedDetector]


class Conditioner:
    def __init__(self, detector_count: int, settings: ConditioningSettings, timer: StageTimer | None = None) -> None:
        self._settings = settings
        self._timer = timer or StageTimer()
        self._whiteners = [Whitener(settings, index) for index in range(detector_count)]
        self._spectrograms = [StreamingSpectrogram(settings) for _ in range(detector_count)]
        self._previous = [ConditionedDetector(WARM_UP, _NO_SAMPLES, (), np.empty(0), 0, 0)] * detector_count

    def process_stride(self, stride: Stride) -> ConditionedStride:
        """Whiten and transform `stride`, which must follow the previous one in time."""
        hop = self._settings.stft_hop
        stop_column = stride.end // hop
        has_strain = any(isinstance(data, Block) for data in stride.data.values())
        first_column = stride.start // hop if has_strain else stop_column  # a gap in every detector may last years
        magnitudes = np.empty((len(stride.data), stop_column - first_column, self._settings.column_size), np.float32)
        detectors = {}
        for index, (name, data) in enumerate(stride.data.items()):
            if isinstance(data, Block):
                detectors[name] = self._condition_block(index, stride, data, magnitudes[index])
            else:
                magnitudes[index] = NOISE_MAGNITUDE
                detectors[name] = self._describe_gap(index, data, stop_column)
        self._previous = list(detectors.values())
        return ConditionedStride(stride.start, stride.end, magnitudes, first_column, detectors)

    def _condition_block(self, index: int, stride: Stride, block: Block, magnitudes: FloatArray) -> ConditionedDetector:
        """Condition one detector's block, and write its columns to `magnitudes`."""
        previous = self._previous[index]
        with self._timer.measure("whiten"):
            whitened = self._whiteners[index].whiten_block(stride.start, block)
        with self._timer.measure("stft"):
            columns = self._spectrograms[index].compute_columns(stride.end, whitened.samples)
            missing_count = len(magnitudes) - len(columns)
            magnitudes[missing_count:] = columns
        first_valid_column = previous.first_valid_column
        if missing_count:
            magnitudes[:missing_count] = NOISE_MAGNITUDE
            first_valid_column = stride.end // self._settings.stft_hop - len(columns)
        return ConditionedDetector(
            state=READY if whitened.filters else WARM_UP,
            whitened=whitened.samples,
            filters=whitened.filters,
            log_psd=whitened.filters[-1].log_psd if whitened.filters else previous.log_psd,
            first_valid_column=first_valid_column,
            incomplete_psd_end=whitened.incomplete_psd_end,
            has_hardware_injection=block.hardware_injection,
        )

    def _describe_gap(self, index: int, gap: Gap, stop_column: int) -> ConditionedDetector:
        previous = self._previous[index]
        return replace(
            previous,
            state=gap.value,
            whitened=_NO_SAMPLES,
            filters=(),
            first_valid_column=stop_column,
            has_hardware_injection=False,
        )

"""A session's recent strain and spectrograms, for evidence files, previews and the dashboard."""

import copy
from collections import deque
from typing import NamedTuple

import numpy as np

from muse_online.conditioning.conditioner import NOISE_MAGNITUDE, ConditionedStride
from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.core.strain import Block, Stride
from muse_online.core.subsets import get_member_indices
from muse_online.core.trigger import Trigger
from muse_online.search.history import HISTORY_SAMPLES
from muse_online.search.spec import SearchSpec
from muse_online.server.snapshot import SPECTROGRAM_S, SearchSnapshot
from muse_online.store.evidence import EVIDENCE_BEFORE_S, Evidence, get_evidence_segment
from muse_online.store.previews import WhitenedExcerpt
from muse_online.utils.arrays import FloatArray
from muse_online.utils.ring_buffer import RingBuffer

_EXCERPT_SAMPLES = 2 * SAMPLE_RATE
_RAW_HISTORY_SAMPLES = HISTORY_SAMPLES + EVIDENCE_BEFORE_S * SAMPLE_RATE


class _RawStride(NamedTuple):
    stride: Stride
    log_psds: dict[str, FloatArray]


class RecentData:
    """Raw strides are retained by reference, since their sample rates vary."""

    def __init__(self, spec: SearchSpec) -> None:
        settings = spec.conditioning
        detector_count = len(spec.manifest.detectors)
        self._spec = spec
        self._raw_strides: deque[_RawStride] = deque()
        self._whitened = RingBuffer(detector_count, 1, HISTORY_SAMPLES, 0)
        self._spectrogram_columns = SPECTROGRAM_S * SAMPLE_RATE // settings.stft_hop
        self._magnitudes = RingBuffer(detector_count, settings.row_count, self._spectrogram_columns, NOISE_MAGNITUDE)
        self._log_psds: dict[str, FloatArray] = {}
        self._end = 0

    def fork_buffers(self) -> RecentData:
        """Return an independent copy, which shares the immutable strides."""
        forked = copy.copy(self)
        forked._raw_strides = self._raw_strides.copy()
        forked._whitened = copy.deepcopy(self._whitened)
        forked._magnitudes = copy.deepcopy(self._magnitudes)
        return forked

    def add_stride(self, stride: Stride, conditioned: ConditionedStride) -> None:
        self._end = stride.end
        self._log_psds = {name: detector.log_psd for name, detector in conditioned.detectors.items()}
        self._magnitudes.append(
            conditioned.first_column, conditioned.magnitudes[..., : self._spec.conditioning.row_count]
        )
        while self._raw_strides and self._raw_strides[0].stride.end < stride.start - _RAW_HISTORY_SAMPLES:
            self._raw_strides.popleft()
        if any(isinstance(data, Block) for data in stride.data.values()):
            self._raw_strides.append(_RawStride(stride, self._log_psds))
            whitened = self._whitened.allocate(stride.start, stride.end)[..., 0]
            for row, detector in zip(whitened, conditioned.detectors.values(), strict=True):
                row[len(row) - len(detector.whitened) :] = detector.whitened

    def collect_evidence(self, gps_time: float) -> Evidence | None:
        """Return the strain around `gps_time` and the PSDs nearest to it, or None if there is no such strain."""
        start, end = get_evidence_segment(gps_time)
        overlapping = [raw for raw in self._raw_strides if raw.stride.start < end and raw.stride.end > start]
        if not overlapping:
            return None
        strides = [raw.stride.crop(max(raw.stride.start, start), min(raw.stride.end, end)) for raw in overlapping]
        nearest = min(overlapping, key=lambda raw: abs(raw.stride.end - gps_time * SAMPLE_RATE))
        return Evidence(gps_time, strides, nearest.log_psds)

    def extract_whitened(self, trigger: Trigger) -> WhitenedExcerpt:
        """Return two seconds around `trigger`, with zeros where there is no strain, or none yet."""
        start = seconds_to_samples(trigger.gps_time) - _EXCERPT_SAMPLES // 2
        members = get_member_indices(self._spec.manifest.get_subset(trigger.detectors))
        available = self._whitened.read(start, start + _EXCERPT_SAMPLES)[members, :, 0]
        samples = np.zeros((len(members), _EXCERPT_SAMPLES), np.float32)
        samples[:, : available.shape[1]] = available
        return WhitenedExcerpt(start, samples)

    def take_snapshot(self) -> SearchSnapshot | None:
        if not self._log_psds:
            return None
        stop_column = self._end // self._spec.conditioning.stft_hop
        magnitudes = self._magnitudes.read(stop_column - self._spectrogram_columns, stop_column)
        return SearchSnapshot(self._end, magnitudes.copy(), self._log_psds)

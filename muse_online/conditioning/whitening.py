"""Causal whitening of one detector's strain by the PSD of its own past."""

import itertools
from typing import NamedTuple

import numpy as np

from muse_online.conditioning.band_limit import (
    FULL_BAND_HZ,
    find_mirror_frequency,
    find_psd_cutoff,
    generate_fill_noise,
)
from muse_online.conditioning.filters import PartitionedFirFilter
from muse_online.conditioning.fourier import view_segments
from muse_online.conditioning.psd import RunningPsd
from muse_online.conditioning.resampling import Resampler
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.whitening_filter import WhiteningFilter, design_whitening_filter
from muse_online.core.gps_time import SAMPLE_RATE, round_up
from muse_online.core.strain import Block
from muse_online.utils.arrays import FloatArray

# An incomplete PSD's level has a 1% error, and a level 1% too low doubles the false-alarm rate. So its log is raised by
# this constant times (1 / its duration - 1 / psd_duration).
_INCOMPLETE_PSD_MARGIN_S = 0.12
_CHUNK_SAMPLES = 4 * SAMPLE_RATE  # fits in a CPU's cache
_MAX_WHITENED_AMPLITUDE = 1e12  # keeps sums of squares within float32 for any input


class WhitenedBlock(NamedTuple):
    samples: FloatArray
    """float32 at 4096 Hz, ending where the input ends. It is shorter than the input during warm-up."""
    filters: tuple[WhiteningFilter, ...]
    """The filter in use at the block's start, if any, and each update since. Empty during warm-up."""
    incomplete_psd_end: int
    """The sample index up to which the PSD held less than `psd_duration` of data."""


class Whitener:
    """Whitens a stream. The output does not depend on block lengths, since the PSD changes on whole GPS seconds."""

    def __init__(self, settings: ConditioningSettings, detector_index: int = 0) -> None:
        """`detector_index` seeds the noise that fills an empty band."""
        self._settings = settings
        self._detector_index = detector_index
        self._filter_samples = settings.fftlength * SAMPLE_RATE
        self._sample_rate = 0
        self._end = 0
        self._incomplete_psd_end = 0
        self._filters: list[WhiteningFilter] = []
        self._psd = RunningPsd(settings)
        self._start_segment(0, SAMPLE_RATE)

    def whiten_block(self, start: int, block: Block) -> WhitenedBlock:
        """Whiten `block`, which begins at sample index `start`."""
        if start != self._end or block.sample_rate != self._sample_rate:
            self._start_segment(start, block.sample_rate)
        end = start + len(block.samples) * SAMPLE_RATE // block.sample_rate
        self._end = end
        self._filters = self._filters[-1:]
        outputs: list[FloatArray] = [np.empty(0)]
        chunk_edges = [start, *range(round_up(start + 1, _CHUNK_SAMPLES), end, _CHUNK_SAMPLES), end]
        for chunk_start, chunk_end in itertools.pairwise(chunk_edges):
            samples = block.get_samples(chunk_start - start, chunk_end - start)
            resampled = self._resampler.resample_strain(samples)
            if len(resampled):
                outputs += self._whiten_chunk(resampled, chunk_end)
        whitened = np.concatenate(outputs)
        whitened.clip(-_MAX_WHITENED_AMPLITUDE, _MAX_WHITENED_AMPLITUDE, out=whitened)
        return WhitenedBlock(whitened.astype(np.float32), tuple(self._filters), self._incomplete_psd_end)

    def _start_segment(self, start: int, sample_rate: int) -> None:
        """Reset the filters after a gap. The PSD is retained across a gap of up to `psd_max_gap`."""
        settings = self._settings
        if sample_rate != self._sample_rate or start - self._end > settings.psd_max_gap * SAMPLE_RATE:
            self._psd = RunningPsd(settings)
        self._sample_rate = sample_rate
        self._resampler = Resampler(sample_rate)
        self._convolver = PartitionedFirFilter(SAMPLE_RATE, settings.fftlength)
        self._filters = []
        self._segment_start: int | None = None
        self._history: FloatArray = np.empty(0)

    def _whiten_chunk(self, resampled: FloatArray, end: int) -> list[FloatArray]:
        """Whiten samples that end at `end`, updating the PSD and the filter at each GPS second within them."""
        filter_samples = self._filter_samples
        position = end - len(resampled)
        if self._segment_start is None:
            self._segment_start = position
            self._history = np.zeros(filter_samples + position % SAMPLE_RATE)
        strain = np.concatenate([self._history, resampled])
        origin = position - position % SAMPLE_RATE  # the sample index of strain[filter_samples]
        self._history = strain[-filter_samples - end % SAMPLE_RATE :]
        self._convolver.set_input(strain[filter_samples - SAMPLE_RATE :])

        outputs = []
        first_periodogram_end = round_up(max(position + 1, self._segment_start + filter_samples), SAMPLE_RATE)
        if first_periodogram_end <= end:
            segments = view_segments(strain[first_periodogram_end - origin :], filter_samples, SAMPLE_RATE)
            periodogram_ends = range(first_periodogram_end, end + 1, SAMPLE_RATE)
            for boundary, periodogram in zip(periodogram_ends, self._psd.compute_periodograms(segments), strict=True):
                self._psd.add_periodogram(boundary, periodogram)
                if self._is_update_due(boundary):
                    if self._convolver.has_taps:
                        outputs.append(self._compute_output(position, boundary, origin))
                    position = boundary
                    self._update_filter(boundary)
        if self._convolver.has_taps and position < end:
            outputs.append(self._compute_output(position, end, origin))
        return outputs

    def _compute_output(self, start: int, end: int, origin: int) -> FloatArray:
        """Return the whitened sample indices [start, end). The convolver's output begins at sample index `origin`."""
        whitened = self._convolver.compute_output(start - origin, end - origin)
        band_edge_hz = self._filters[-1].band_edge_hz
        if band_edge_hz < FULL_BAND_HZ:
            whitened += generate_fill_noise(start, end, band_edge_hz, self._detector_index)
        return whitened

    def _is_update_due(self, sample_index: int) -> bool:
        settings = self._settings
        if self._psd.duration_s < settings.psd_duration:
            return self._psd.duration_s >= settings.psd_warmup
        return sample_index % (settings.psd_update * SAMPLE_RATE) == 0

    def _update_filter(self, start: int) -> None:
        log_psd = self._psd.estimate_log_psd()
        margin = _INCOMPLETE_PSD_MARGIN_S * (1 / self._psd.duration_s - 1 / self._settings.psd_duration)
        if margin > 0:
            self._incomplete_psd_end = start + SAMPLE_RATE
        mirror_hz = find_mirror_frequency(self._psd.latest_periodograms)
        band_edge_hz = min(self._sample_rate // 2, mirror_hz, find_psd_cutoff(log_psd))
        taps = design_whitening_filter(log_psd + margin, self._settings.highpass, band_edge_hz)
        self._convolver.set_taps(taps)
        self._filters.append(WhiteningFilter(start, log_psd, taps, self._sample_rate, band_edge_hz))

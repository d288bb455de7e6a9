"""Classify strain in quality cells of `QUALITY_CELL_SAMPLES`, as usable or as a gap.

A cell's state is one integer, so that NumPy can compare states. A negative state identifies a `Gap`. A positive state
encodes the sample rate and the hardware injection flag of a usable cell.
"""

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.strain import QUALITY_CELL_SAMPLES, Block, Gap, convert_sample_count
from muse_online.frames.recording import StrainSegment, divide_rounding_up
from muse_online.utils.arrays import BoolArray, FloatArray, IntArray

_MAX_STRAIN = 1e100  # keeps sums of squares finite
_STATE_BY_GAP = {gap: -number for number, gap in enumerate(Gap, start=1)}
_GAP_BY_STATE = {state: gap for gap, state in _STATE_BY_GAP.items()}


class QualityCells:
    """One detector's cells in [start, end), across all sample rates. Cells are initially `Gap.MISSING`."""

    def __init__(self, start: int, end: int) -> None:
        self.states: IntArray = np.full((end - start) // QUALITY_CELL_SAMPLES, _STATE_BY_GAP[Gap.MISSING])
        self.start = start
        self.end = end
        self._samples_by_rate: dict[int, FloatArray] = {}

    def mark_damaged(self, start: int, end: int) -> None:
        """Set the cells in [start, end) to `Gap.DAMAGED`."""
        first_cell = max(start - self.start, 0) // QUALITY_CELL_SAMPLES
        stop_cell = (end - self.start) // QUALITY_CELL_SAMPLES
        self.states[first_cell:stop_cell] = _STATE_BY_GAP[Gap.DAMAGED]

    def mark_discontinuity(self, sample_index: int) -> None:
        """Set the cell that contains `sample_index` to `Gap.DISCONTINUITY`."""
        self.states[(sample_index - self.start) // QUALITY_CELL_SAMPLES] = _STATE_BY_GAP[Gap.DISCONTINUITY]

    def read_samples(self, sample_rate: int, first: int, stop: int) -> FloatArray:
        """Return a copy of the indices [first, stop) at `sample_rate`, with NaN in gaps and cells of other rates."""
        samples_by_cell = self._samples_by_rate[sample_rate]
        cell_size = samples_by_cell.shape[1]
        first_cell, offset = divmod(first - convert_sample_count(self.start, sample_rate), cell_size)
        cells = slice(first_cell, first_cell + divide_rounding_up(offset + stop - first, cell_size))
        samples = samples_by_cell[cells].copy()
        samples[_decode_sample_rates(self.states[cells]) != sample_rate] = np.nan
        return samples.ravel()[offset:][: stop - first]

    def fill_gaps(self, buffer: CellBuffer) -> None:
        """Replace each gap cell by the same cell of `buffer`, unless that one is `Gap.MISSING`."""
        states = buffer.classify_cells()
        np.copyto(self.states, states, where=_is_gap(self.states) & (states != _STATE_BY_GAP[Gap.MISSING]))
        self._samples_by_rate[buffer.sample_rate] = buffer.samples_by_cell

    def get_block_or_gap(self, first_cell: int, stop_cell: int) -> Block | Gap:
        """Return the cells [first_cell, stop_cell), which must all have the same state."""
        state = int(self.states[first_cell])
        if state in _GAP_BY_STATE:
            return _GAP_BY_STATE[state]
        sample_rate, is_injected = _decode_usable_state(state)
        return Block(self._samples_by_rate[sample_rate][first_cell:stop_cell].ravel(), sample_rate, is_injected)


class CellBuffer:
    """Accumulates the segments of one sample rate in [start, end). Each sample keeps its first valid value.

    `first` and `stop` are sample indices at `sample_rate`, counted from the GPS epoch.
    """

    def __init__(self, start: int, end: int, sample_rate: int) -> None:
        cell_count = (end - start) // QUALITY_CELL_SAMPLES
        self.sample_rate = sample_rate
        self.first = convert_sample_count(start, sample_rate)
        self.stop = convert_sample_count(end, sample_rate)
        self._start = start
        self._cell_size = convert_sample_count(QUALITY_CELL_SAMPLES, sample_rate)
        self._samples = np.zeros(cell_count * self._cell_size)
        self._is_unfilled = np.ones(cell_count * self._cell_size, bool)
        # The state that each cell gets if any of its samples remains unfilled.
        self._gap_states = np.full(cell_count, _STATE_BY_GAP[Gap.MISSING])
        self._is_bad_quality = np.zeros(cell_count, bool)
        self._is_injected = np.zeros(cell_count, bool)

    @property
    def samples_by_cell(self) -> FloatArray:
        """The samples, with shape (cell, sample)."""
        return self._samples.reshape(-1, self._cell_size)

    def has_unfilled_samples(self, first: int, stop: int) -> bool:
        return bool(self._is_unfilled[first - self.first : stop - self.first].any())

    def mark_damaged(self, first: int, stop: int) -> None:
        """Classify the cells that overlap the samples [first, stop) as `Gap.DAMAGED` if they remain unfilled."""
        first_cell, stop_cell = self._get_cell_bounds(first - self.first, stop - self.first)
        self._gap_states[first_cell:stop_cell] = _STATE_BY_GAP[Gap.DAMAGED]

    def add_segment(self, segment: StrainSegment) -> None:
        """Fill the unfilled samples from `segment`, and apply its masks to the cells that it contributes to."""
        cell_indices = self._fill_samples(segment.first - self.first, segment.samples.astype(float, copy=False))
        for mask in segment.masks:
            cell_centres_gps = (self._start + (cell_indices + 0.5) * QUALITY_CELL_SAMPLES) / SAMPLE_RATE
            is_good, is_injected = mask.get_flags(cell_centres_gps)
            self._is_bad_quality[cell_indices] |= ~is_good
            self._is_injected[cell_indices] |= is_injected

    def classify_cells(self) -> IntArray:
        """Return each cell's state. Unfilled samples take precedence over bad quality, and that over flat strain."""
        states = _encode_usable_states(self.sample_rate, self._is_injected)
        states[_detect_flat_cells(self.samples_by_cell)] = _STATE_BY_GAP[Gap.FLAT]
        states[self._is_bad_quality] = _STATE_BY_GAP[Gap.BAD_QUALITY]
        return np.where(self._is_unfilled.reshape(-1, self._cell_size).any(axis=1), self._gap_states, states)

    def _fill_samples(self, offset: int, samples: FloatArray) -> IntArray:
        """Copy valid `samples` to the unfilled positions from `offset` on. Return the indices of the changed cells."""
        target = slice(offset, offset + len(samples))
        # Fast path for no overlap and no invalid sample. The dot product is NaN or infinite if any sample is.
        if self._is_unfilled[target].all() and np.vdot(samples, samples) < _MAX_STRAIN**2:
            self._samples[target] = samples
            self._is_unfilled[target] = False
            return np.arange(*self._get_cell_bounds(target.start, target.stop))
        is_valid = np.abs(samples) < _MAX_STRAIN
        self._gap_states[(offset + np.flatnonzero(~is_valid)) // self._cell_size] = _STATE_BY_GAP[Gap.NON_FINITE]
        indices = offset + np.flatnonzero(is_valid & self._is_unfilled[target])
        self._samples[indices] = samples[indices - offset]
        self._is_unfilled[indices] = False
        return np.flatnonzero(np.bincount(indices // self._cell_size))

    def _get_cell_bounds(self, first_offset: int, stop_offset: int) -> tuple[int, int]:
        """Return the half-open range of the cells that overlap the buffer offsets [first_offset, stop_offset)."""
        return first_offset // self._cell_size, divide_rounding_up(stop_offset, self._cell_size)


def _encode_usable_states(sample_rate: int, is_injected: BoolArray) -> IntArray:
    return np.where(is_injected, 2 * sample_rate + 1, 2 * sample_rate)


def _decode_usable_state(state: int) -> tuple[int, bool]:
    """Return the sample rate and the hardware injection flag."""
    sample_rate, injection_flag = divmod(state, 2)
    return sample_rate, bool(injection_flag)


def _decode_sample_rates(states: IntArray) -> IntArray:
    """Return the sample rate of each usable cell, and a negative value for each gap."""
    return states // 2


def _is_gap(states: IntArray) -> BoolArray:
    return states < 0


def _detect_flat_cells(samples_by_cell: FloatArray) -> BoolArray:
    """Return whether each cell has four consecutive equal samples, which noise does not, even in float32."""
    equals_next = samples_by_cell[:, :-1] == samples_by_cell[:, 1:]
    if not equals_next.any():
        return np.zeros(len(samples_by_cell), bool)
    is_flat: BoolArray = np.any(equals_next[:, :-2] & equals_next[:, 1:-1] & equals_next[:, 2:], axis=1)
    return is_flat

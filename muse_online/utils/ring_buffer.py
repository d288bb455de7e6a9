"""A bounded buffer of the most recent part of a multichannel series."""

import numpy as np

from muse_online.utils.arrays import FloatArray


class RingBuffer:
    """Holds float32 values (channel, index, value), addressed by absolute index.

    Reads are contiguous views: when the storage is full, the retained values are moved to its start.
    """

    def __init__(self, channel_count: int, value_count: int, history_length: int, fill_value: float) -> None:
        """Retain `history_length` indices before the latest append. Unwritten indices read as `fill_value`."""
        self._history_length = history_length
        self._fill_value = fill_value
        self._storage: FloatArray = np.empty((channel_count, 0, value_count), np.float32)
        self._start = 0
        self._stop = 0

    def append(self, start: int, values: FloatArray) -> None:
        """Write `values` (channel, index, value) from `start`, which must not precede the previous append's end."""
        self.allocate(start, start + values.shape[1], fill=False)[:] = values

    def allocate(self, start: int, stop: int, *, fill: bool = True) -> FloatArray:
        """Append the indices [start, stop), and return a writable view of them."""
        if start != self._stop or stop - self._start > self._storage.shape[1]:
            self._compact(start, stop)
        self._stop = stop
        view = self.read(start, stop)
        if fill:
            view[:] = self._fill_value
        return view

    def read(self, start: int, stop: int) -> FloatArray:
        """Return a view of [start, stop), truncated at the last written index. It is valid until the next append."""
        if start < self._start:
            raise IndexError(f"index {start} is no longer buffered; the oldest is {self._start}")
        return self._storage[:, start - self._start : min(stop, self._stop) - self._start]

    def _compact(self, start: int, stop: int) -> None:
        """Move the history before `start` to the front of the storage, and make room up to `stop`."""
        channel_count, capacity, value_count = self._storage.shape
        history_start = start - self._history_length
        history = self._storage[:, max(history_start - self._start, 0) : self._stop - self._start].copy()
        required_capacity = 2 * self._history_length + stop - start
        if capacity < required_capacity:
            self._storage = np.empty((channel_count, required_capacity, value_count), np.float32)
        self._storage[:, : history.shape[1]] = history
        self._storage[:, history.shape[1] : self._history_length] = self._fill_value
        self._start = history_start

import numpy as np
import pytest

from muse_online.utils.ring_buffer import RingBuffer

FILL_VALUE = -7


@pytest.mark.parametrize("history_length", [0, 1, 5, 40])
def test_random_appends_match_plain_array(history_length):
    rng = np.random.default_rng(history_length)
    buffer = RingBuffer(2, 3, history_length, FILL_VALUE)
    expected = np.full((2, 50_000, 3), FILL_VALUE, np.float32)
    stop = history_length
    for _ in range(400):
        start = stop + rng.choice([0, 1, 4, 60], p=[0.7, 0.1, 0.1, 0.1])
        stop = start + rng.choice([0, 1, 3, 10, 100], p=[0.1, 0.3, 0.3, 0.25, 0.05])
        values = rng.random((2, stop - start, 3), np.float32)
        if rng.random() < 0.7:
            buffer.append(start, values)
            expected[:, start:stop] = values
        else:  # only the first channel is written, so the second must read as the fill value
            buffer.allocate(start, stop)[0] = values[0]
            expected[0, start:stop] = values[0]
        oldest = start - history_length
        for read_start, read_stop in (oldest, stop), sorted(rng.integers(oldest, stop + 1, 2)):
            np.testing.assert_array_equal(buffer.read(read_start, read_stop), expected[:, read_start:read_stop])


def test_read_is_truncated_at_last_written_index():
    buffer = RingBuffer(1, 1, 4, FILL_VALUE)
    buffer.append(100, np.ones((1, 2, 1), np.float32))
    assert buffer.read(99, 105).ravel().tolist() == [FILL_VALUE, 1, 1]


def test_read_of_discarded_index_raises():
    buffer = RingBuffer(1, 1, 4, FILL_VALUE)
    for start in 0, 100:
        buffer.append(start, np.ones((1, 2, 1), np.float32))
    with pytest.raises(IndexError, match="index 95 is no longer buffered; the oldest is 96"):
        buffer.read(95, 102)

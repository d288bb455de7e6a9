"""The ring of raw strain. Times are in seconds."""

import errno
import shutil
import threading
from contextlib import closing

import numpy as np
import pytest

from muse_online.config.settings import Settings
from muse_online.core.strain import Block, Stride
from muse_online.store import strain_ring
from muse_online.store.strain_ring import RESERVED_BYTES, StrainRing
from support.strain import SAMPLE_RATE

LOG_PSD = np.zeros(8193)
CHUNK_S = 32
CHUNK_BYTES = CHUNK_S * SAMPLE_RATE * 8 + LOG_PSD.nbytes


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "strain"


@pytest.fixture
def ring(directory):
    with closing(StrainRing(directory)) as ring:
        yield ring


def add_strain(ring, start_s, end_s, *, is_live=True, offset=0.0):
    """Each sample's value is its index plus `offset`."""
    for time_s in range(start_s, end_s):
        start, end = time_s * SAMPLE_RATE, (time_s + 1) * SAMPLE_RATE
        block = Block(np.arange(start, end) + offset, SAMPLE_RATE)
        ring.add_stride(Stride(start, end, {"H1": block}), {"H1": LOG_PSD}, is_live=is_live)


def get_segments_s(ring):
    return [(start // SAMPLE_RATE, end // SAMPLE_RATE) for start, end in ring.get_segments(0, 2**62).get("H1", [])]


def read_stored_segments_s(directory):
    with closing(StrainRing(directory)) as ring:
        return get_segments_s(ring)


def measure_bytes(directory):
    return sum(path.stat().st_size for path in directory.iterdir())


def set_disk_capacity(monkeypatch, directory, capacity_bytes):
    usage = shutil.disk_usage(directory)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=capacity_bytes - measure_bytes(directory)))


def test_strain_survives_a_restart(directory):
    with closing(StrainRing(directory)) as ring:
        add_strain(ring, 0, 40)
    with closing(StrainRing(directory)) as ring:
        chunks = ring.read_chunks(0, 2**62)
    np.testing.assert_array_equal(np.concatenate([chunk.samples for chunk in chunks]), np.arange(40 * SAMPLE_RATE))


def test_default_size_holds_over_an_hour_of_three_detectors_at_16384_hz(ring, directory):
    duration_s = 4  # shorter than a live chunk, so the PSD's overhead is higher
    data = dict.fromkeys(["H1", "L1", "V1"], Block(np.ones(duration_s * 16384), 16384))
    ring.add_stride(Stride(0, duration_s * SAMPLE_RATE, data), dict.fromkeys(data, LOG_PSD), is_live=True)
    ring.flush()
    assert Settings().strain_buffer_mb * 1e6 / measure_bytes(directory) * duration_s > 4200


def test_oldest_strain_is_evicted_at_the_size_limit(ring, directory):
    ring.max_bytes = 3.5 * CHUNK_BYTES
    add_strain(ring, 0, 6 * CHUNK_S)
    ring.flush()
    assert measure_bytes(directory) <= ring.max_bytes
    assert read_stored_segments_s(directory) == [(3 * CHUNK_S, 6 * CHUNK_S)]


def test_backlog_does_not_evict_live_strain(ring, directory):
    ring.max_bytes = 3.5 * CHUNK_BYTES
    for index in range(2 * CHUNK_S):
        add_strain(ring, 10_000 + index, 10_001 + index)
        add_strain(ring, 3 * index, 3 * index + 3, is_live=False)
    ring.flush()
    assert read_stored_segments_s(directory) == [(5 * CHUNK_S, 6 * CHUNK_S), (10_000, 10_000 + 2 * CHUNK_S)]


def test_repeated_time_replaces_older_strain(ring, directory):
    add_strain(ring, 8, 72)
    add_strain(ring, 0, 96, offset=0.5)
    ring.flush()
    assert len(list(directory.iterdir())) == 3
    with closing(StrainRing(directory)) as reopened:
        samples = np.concatenate([chunk.samples for chunk in reopened.read_chunks(0, 2**62)])
    np.testing.assert_array_equal(samples, np.arange(96 * SAMPLE_RATE) + 0.5)


def test_ring_shrinks_as_the_disk_fills(ring, directory, monkeypatch, caplog):
    add_strain(ring, 0, 4 * CHUNK_S)
    ring.flush()
    set_disk_capacity(monkeypatch, directory, RESERVED_BYTES + 1.5 * CHUNK_BYTES)
    ring.flush()
    assert shutil.disk_usage(directory).free >= RESERVED_BYTES
    assert read_stored_segments_s(directory) == [(3 * CHUNK_S, 4 * CHUNK_S)]
    assert "the disk has space for only 2 MB" in caplog.text


def test_space_is_released_at_start_on_a_full_disk(directory, monkeypatch):
    with closing(StrainRing(directory)) as ring:
        add_strain(ring, 0, 8)
    set_disk_capacity(monkeypatch, directory, measure_bytes(directory))
    with closing(StrainRing(directory)):
        assert measure_bytes(directory) == 0


def test_space_is_released_when_a_quota_is_exceeded(ring, directory, monkeypatch):
    def exceed_quota(*_, **__):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    add_strain(ring, 0, 8)
    ring.flush()
    monkeypatch.setattr(np, "savez", exceed_quota)
    add_strain(ring, 8, 16)
    ring.flush()
    assert measure_bytes(directory) == 0


def test_latest_strain_is_served_from_memory_after_a_write_error(directory, monkeypatch, caplog):
    directory.touch()  # prevents the creation of the directory
    monkeypatch.setattr(strain_ring, "_MAX_MEMORY_BYTES", 2 * CHUNK_BYTES)
    with closing(StrainRing(directory)) as ring:
        add_strain(ring, 0, 4 * CHUNK_S)
        ring.flush()
        assert get_segments_s(ring) == [(2 * CHUNK_S, 4 * CHUNK_S)]
    assert caplog.text.count("The search continues") == 1


def test_hanging_disk_blocks_no_stride_and_bounds_the_queue(ring, directory, monkeypatch):
    is_released = threading.Event()
    monkeypatch.setattr(strain_ring, "_MAX_MEMORY_BYTES", 1.5 * CHUNK_BYTES)
    monkeypatch.setattr(np, "savez", lambda *_, **__: is_released.wait(10))
    add_strain(ring, 0, 5 * CHUNK_S + 1)
    is_released.set()
    ring.flush()
    assert read_stored_segments_s(directory)[0] == (0, 2 * CHUNK_S)


@pytest.mark.parametrize(
    "corrupt", [lambda _: b"", lambda data: data[:999], lambda data: data[:999] + b"?" + data[1000:]]
)
def test_corrupt_file_is_skipped(directory, corrupt):
    with closing(StrainRing(directory)) as ring:
        add_strain(ring, 0, CHUNK_S + 1)
    (path,) = directory.glob("H1-0-*")
    path.write_bytes(corrupt(path.read_bytes()))
    with closing(StrainRing(directory)) as ring:
        assert [chunk.start for chunk in ring.read_chunks(0, 2**62)] == [CHUNK_S * SAMPLE_RATE]

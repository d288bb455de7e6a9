"""Stream strain from an Arrakis server. Each detector has its own stream, so a stalled one does not block the rest."""

import importlib
import logging
import os
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import erfa
import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.errors import MuseError, require_extra
from muse_online.frames.channel_selection import select_state_channels
from muse_online.frames.messages import format_read_error
from muse_online.frames.quality import decode_state_vector
from muse_online.frames.recording import (
    Recording,
    StrainSegment,
    check_sample_rate,
    get_channel_detector,
    make_memory_recording,
)

log = logging.getLogger(__name__)
_RECONNECT_DELAY_S = 2
_MAX_QUEUE_SIZE = 4096
_MAX_BACKFILL_S = 600
_BACKFILL_TIMEOUT_S = 60
_BACKFILL_IDLE_TIMEOUT_S = 5
_BACKFILL_POLL_INTERVAL_S = 0.05
_NANOSECONDS_PER_SECOND = 10**9
_NTP_EPOCH_MJD = 15020
_FIRST_LEAP_SECOND_YEAR = 1972
_LEAP_TABLE_EXPIRY_NTP_S = 9_999_999_999  # in 2216


class ArrakisSource:
    def __init__(self, url: str, channels: Sequence[str], state_channels: Mapping[str, int]) -> None:
        if not channels:
            raise MuseError("an Arrakis stream needs a --channel for each detector")
        with require_extra("arrakis"):
            import_gpstime_offline()
            from arrakis import Client

        self._create_client = partial(Client, url)
        self._recordings: queue.Queue[Recording] = queue.Queue(_MAX_QUEUE_SIZE)
        self._closed = threading.Event()
        self._channels = {
            channel: select_state_channels(state_channels, get_channel_detector(channel)) for channel in channels
        }
        self._backfill_deadlines: dict[str, float] = {}
        """For each channel, the monotonic time until which missed data is awaited. Empty before the first poll."""
        self.on_data: Callable[[], None] = lambda: None
        self.damaged_files: dict[Path, str] = {}

    def poll(self, needed_from: int = 0) -> list[Recording]:
        """Return the new blocks. The first call starts the streams, and waits for the data since `needed_from`."""
        recordings = []
        if not self._backfill_deadlines:
            for channel in self._channels:
                self._backfill_deadlines[channel] = time.monotonic() + _BACKFILL_IDLE_TIMEOUT_S if needed_from else 0
                arguments = channel, needed_from
                threading.Thread(target=self._stream_channel, args=arguments, name=channel, daemon=True).start()
            while time.monotonic() < max(self._backfill_deadlines.values()):
                with suppress(queue.Empty):
                    recordings.append(self._recordings.get(timeout=_BACKFILL_POLL_INTERVAL_S))
        return recordings + [self._recordings.get() for _ in range(self._recordings.qsize())]

    def is_available(self, recording: Recording) -> bool:
        return True

    def close(self) -> None:
        self._closed.set()

    def _stream_channel(self, channel: str, position: int) -> None:
        """Queue the blocks of `channel` from the sample index `position`, or from now if it is 0, until `close`.

        Reconnects after errors, and logs repeats once.
        """
        last_error_message = None
        while not self._closed.is_set():
            try:
                for recording in self._stream_recordings(channel):
                    if self._closed.is_set():
                        return
                    if position and recording.start > position:
                        self._backfill_channel(channel, position, recording.start)
                    self._queue_recording(recording)
                    self._backfill_deadlines[channel] = 0
                    position = recording.end
                    last_error_message = None
            except Exception as error:  # from gRPC, Arrow, Kafka or the Arrakis client
                if (error_message := format_read_error(error)) != last_error_message:
                    log.error("Arrakis: %s %s; retrying", channel, error_message)
                last_error_message = error_message
            self._closed.wait(_RECONNECT_DELAY_S)

    def _backfill_channel(self, channel: str, start: int, end: int) -> None:
        """Queue the blocks that the live stream has skipped. They are read on another thread, since a read can hang."""
        start_gps = max(start // SAMPLE_RATE, end // SAMPLE_RATE - _MAX_BACKFILL_S)
        recordings = self._stream_recordings(channel, start_gps, end / SAMPLE_RATE)
        results = queue.SimpleQueue[Recording | Exception | None]()
        threading.Thread(target=_forward_recordings, args=(recordings, results), daemon=True).start()
        deadline = time.monotonic() + _BACKFILL_TIMEOUT_S
        result: Recording | Exception | None = TimeoutError("timed out")
        while (now := time.monotonic()) < deadline:
            self._backfill_deadlines[channel] = now + _BACKFILL_IDLE_TIMEOUT_S
            try:
                item = results.get(timeout=_BACKFILL_IDLE_TIMEOUT_S)
            except queue.Empty:
                break
            if not isinstance(item, Recording):
                result = item
                break
            if item.end > start:
                self._queue_recording(item)
        if result:
            log.warning("Arrakis: cannot fetch %s from GPS %d: %s", channel, start_gps, result)

    def _stream_recordings(
        self, channel: str, start_gps: float | None = None, end_gps: float | None = None
    ) -> Iterator[Recording]:
        state_channels = self._channels[channel]
        for block in self._create_client().stream([channel, *state_channels], start_gps, end_gps, on_gap="skip"):
            yield _convert_block(block, channel, state_channels)

    def _queue_recording(self, recording: Recording) -> None:
        self._recordings.put(recording)
        self.on_data()


def _forward_recordings(
    recordings: Iterator[Recording], results: queue.SimpleQueue[Recording | Exception | None]
) -> None:
    """Queue `recordings`, and then None, or the exception that ended them."""
    try:
        for recording in recordings:
            results.put(recording)
        results.put(None)
    except Exception as error:
        results.put(error)


def write_leap_second_cache(cache_directory: Path) -> None:
    """Write ERFA's leap seconds, in the IERS format, where gpstime reads them under that `XDG_CACHE_HOME`."""
    lines = [f"#@ {_LEAP_TABLE_EXPIRY_NTP_S}"]
    for year, month, tai_minus_utc_s in erfa.leap_seconds.get():
        if year >= _FIRST_LEAP_SECOND_YEAR:
            _, mjd = erfa.cal2jd(year, month, 1)
            lines.append(f"{(mjd - _NTP_EPOCH_MJD) * SECONDS_PER_DAY:.0f} {tai_minus_utc_s:.0f}")
    (cache_directory / "gpstime").mkdir()
    (cache_directory / "gpstime/leap-seconds.list").write_text("\n".join(lines))


def import_gpstime_offline() -> None:
    """Import gpstime, which Arrakis needs, without the download that it starts if the system's leap seconds expired.

    It has no option for that, so it gets a temporary cache. The user's own cache, which other programs read, is intact.
    """
    previous_cache_home = os.environ.get("XDG_CACHE_HOME")
    with tempfile.TemporaryDirectory() as cache_directory:
        write_leap_second_cache(Path(cache_directory))
        os.environ["XDG_CACHE_HOME"] = cache_directory
        try:
            importlib.import_module("gpstime")
        finally:
            if previous_cache_home is None:
                del os.environ["XDG_CACHE_HOME"]
            else:
                os.environ["XDG_CACHE_HOME"] = previous_cache_home


def _convert_block(block: Any, channel: str, state_channels: Mapping[str, int]) -> Recording:
    """Convert an Arrakis block to a recording. Masked strain samples become NaN, and masked state samples 0."""
    strain = block[channel]
    sample_rate = round(strain.sample_rate)
    masks = [
        decode_state_vector(block.time, block[name].sample_rate, np.ma.filled(block[name].data, 0), required_bits, name)
        for name, required_bits in state_channels.items()
    ]
    first = (block.time_ns * sample_rate + _NANOSECONDS_PER_SECOND // 2) // _NANOSECONDS_PER_SECOND  # nearest sample
    samples = np.ma.filled(strain.data.astype(float), np.nan)
    recording = make_memory_recording(channel, sample_rate, StrainSegment(first, samples, masks))
    check_sample_rate(recording)
    return recording

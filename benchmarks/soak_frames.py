"""Write the soak test's frames to a ring buffer directory, with random delivery failures."""

import itertools
from collections import defaultdict, deque
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path

import numpy as np

from muse_offline.simulation.frame_writer import write_gwf
from muse_offline.simulation.settings import START_GPS
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.strain import Block

FRAME_DURATION_S = 16
RETAINED_FRAME_COUNT = 1024 // FRAME_DURATION_S
MAX_LAG_FRAMES = 6  # within the daemon's default `max_lag`
CLOCK_OFFSETS_S = (-365 * 86400, -7200, -640, 640, 7200, 365 * 86400)


class FailureMode(Enum):
    MISSING = auto()
    NETWORK_OUTAGE = auto()
    DETECTOR_OUTAGE = auto()
    OUT_OF_ORDER = auto()
    DUPLICATE = auto()
    PARTIALLY_WRITTEN = auto()
    TRUNCATED = auto()
    CORRUPT = auto()
    NAN = auto()
    ZEROS = auto()
    LAG = auto()
    """A detector's frames are late by a constant time, and then on time again."""
    CATCH_UP = auto()
    """A detector stops for longer than `max_lag`, and then delivers its backlog at twice the rate."""
    WRONG_CLOCK = auto()


FILL_VALUES = {FailureMode.NAN: np.nan, FailureMode.ZEROS: 0}


class FrameProducer:
    def __init__(
        self, directory: Path, detectors: list[str], frame_count: int, failure_count: int, rng: np.random.Generator
    ) -> None:
        self.is_frame_valid = {name: np.ones(frame_count, bool) for name in detectors}
        """Whether each of a detector's frames is delivered whole, in time and with the correct time stamp."""
        self._directory = directory
        self._rng = rng
        self._file_modes: dict[tuple[str, int], FailureMode] = {}
        self._delays = {name: np.zeros(frame_count, int) for name in detectors}
        self._clock_offsets_s = {name: np.zeros(frame_count, int) for name in detectors}
        self._has_timing_failure = np.zeros(frame_count, bool)
        self._retained_files: deque[tuple[int, Path]] = deque()
        self._deferred_writes: defaultdict[int, list[tuple[Path, bytes]]] = defaultdict(list)
        failure_indices = rng.choice(np.arange(8, frame_count - 64), failure_count, replace=False)
        for frame_index, mode in zip(failure_indices, itertools.cycle(FailureMode)):
            self._plan_failure(mode, rng.choice(detectors), frame_index)
        for name in detectors:
            (directory / name).mkdir(parents=True)

    def write_frames(self, frame_index: int, blocks: Mapping[str, Block]) -> None:
        """Write each detector's frame and the delayed ones that are due, and delete expired files."""
        for name, block in blocks.items():
            mode = self._file_modes.get((name, frame_index))
            if mode != FailureMode.MISSING:
                self._write_frame(frame_index, name, block, mode)
        for path, content in self._deferred_writes.pop(frame_index, ()):
            path.write_bytes(content)
        while self._retained_files and self._retained_files[0][0] < frame_index - RETAINED_FRAME_COUNT:
            _, expired_path = self._retained_files.popleft()
            expired_path.unlink(missing_ok=True)

    def _plan_failure(self, mode: FailureMode, detector: str, start: int) -> None:
        length = int(self._rng.integers(2, 12))
        match mode:
            case FailureMode.NETWORK_OUTAGE | FailureMode.DETECTOR_OUTAGE:
                names = self.is_frame_valid if mode == FailureMode.NETWORK_OUTAGE else [detector]
                for name, index in itertools.product(names, range(start, start + length)):
                    self._plan_failure(FailureMode.MISSING, name, index)
            case FailureMode.LAG | FailureMode.CATCH_UP | FailureMode.WRONG_CLOCK:
                self._plan_timing_failure(mode, detector, start, length + 12)
            case FailureMode.OUT_OF_ORDER:
                self._delays[detector][start] = max(self._delays[detector][start], 1)
            case FailureMode.DUPLICATE | FailureMode.PARTIALLY_WRITTEN:
                self._file_modes.setdefault((detector, start), mode)
            case _:
                self._file_modes[detector, start] = mode
                self.is_frame_valid[detector][start] = False

    def _plan_timing_failure(self, mode: FailureMode, detector: str, start: int, length: int) -> None:
        """Plan nothing if it would overlap another, since at least one detector must keep the correct time."""
        frames = slice(start, start + 2 * length)
        if self._has_timing_failure[frames].any():
            return
        self._has_timing_failure[frames] = True
        if mode == FailureMode.LAG:
            self._delays[detector][frames] = self._rng.integers(1, MAX_LAG_FRAMES + 1)
            return
        self.is_frame_valid[detector][frames] = False
        if mode == FailureMode.CATCH_UP:
            self._delays[detector][frames] = np.arange(2 * length, 0, -1) // 2
        else:
            self._clock_offsets_s[detector][frames] = self._rng.choice(CLOCK_OFFSETS_S)

    def _write_frame(self, frame_index: int, detector: str, block: Block, mode: FailureMode | None) -> None:
        start_gps = START_GPS + frame_index * FRAME_DURATION_S + int(self._clock_offsets_s[detector][frame_index])
        path = self._directory / detector / f"E-{detector}_{frame_index}-{start_gps}-{FRAME_DURATION_S}.gwf"
        temporary_path = self._directory / ".frame.tmp"
        if mode in FILL_VALUES:
            offset = self._rng.integers(len(block.samples) // 2)
            block.samples[offset : offset + SAMPLE_RATE] = FILL_VALUES[mode]
        write_gwf(temporary_path, f"{detector}:STRAIN", start_gps, block)
        self._retained_files.append((frame_index, path))
        delay = self._delays[detector][frame_index]
        if not mode and not delay:
            temporary_path.rename(path)
            return

        content = bytearray(temporary_path.read_bytes())
        due_writes = self._deferred_writes[frame_index + delay]
        match mode:
            case FailureMode.PARTIALLY_WRITTEN:
                due_writes.append((path, content[: self._rng.integers(len(content))]))
                due_writes = self._deferred_writes[frame_index + delay + 1]
            case FailureMode.TRUNCATED:
                del content[self._rng.integers(len(content)) :]
            case FailureMode.CORRUPT:
                content[self._rng.integers(len(content))] ^= 0xFF
            case FailureMode.DUPLICATE:
                duplicate_path = path.with_name(f"again-{path.name}")
                due_writes.append((duplicate_path, content))
                self._retained_files.append((frame_index, duplicate_path))
        due_writes.append((path, content))

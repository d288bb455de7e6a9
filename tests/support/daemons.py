"""Run a daemon in this process, on strain in memory. Times are in seconds from `START_GPS`."""

import functools
import json
import math
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from muse_offline.simulation.injections import Injection
from muse_offline.simulation.stream import simulate_strides
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from muse_online.alerts.notices import receive_notice
from muse_online.config.settings import Settings
from muse_online.core.gps_time import seconds_to_samples
from muse_online.daemon.live import LiveScheduler
from muse_online.daemon.loop import Daemon
from muse_online.daemon.replay import run_replay
from muse_online.frames.recording import StrainSegment, make_memory_recording
from muse_online.inference.shipped import load_model
from muse_online.store.state import open_state
from support.strain import ET_DETECTORS, ET_NETWORK, SAMPLE_RATE

START_GPS = 1_600_000_000  # a multiple of the batch stride
DURATION_S = 64
SUPERNOVA_S = 30


def to_sample_index(time_s):
    return seconds_to_samples(START_GPS + time_s)


def to_relative_seconds(sample_index):
    return sample_index / SAMPLE_RATE - START_GPS


@functools.cache
def load_bundle():
    return load_model("et-2l-45")


@functools.cache
def simulate_strain():
    """Return one stride of `DURATION_S`, with a supernova of SNR 50 at `SUPERNOVA_S`."""
    rng = np.random.default_rng(0)
    injection = Injection.draw(draw_waveform(Family.SASI, rng), ET_NETWORK, to_sample_index(SUPERNOVA_S), rng, snr=50)
    (stride,) = simulate_strides(ET_NETWORK, rng, DURATION_S, [injection], gps_start=START_GPS, stride_s=DURATION_S)
    return stride


def make_strides(end_s, stride_s=1):
    for start_s in range(0, end_s, stride_s):
        yield simulate_strain().crop(to_sample_index(start_s), to_sample_index(min(start_s + stride_s, end_s)))


def make_frames(start_s, end_s, detectors=ET_DETECTORS, shift_s=0):
    """Return a recording of [start_s, end_s) for each detector, with `shift_s` added to its time stamp."""
    stride = simulate_strain().crop(to_sample_index(start_s), to_sample_index(end_s))
    start = to_sample_index(start_s + shift_s)
    return [
        make_memory_recording(f"{name}:STRAIN", SAMPLE_RATE, StrainSegment(start, stride.data[name].samples, []))
        for name in detectors
    ]


def make_frames_without_strain(start_s, end_s):
    bounds = {"first": to_sample_index(start_s), "stop": to_sample_index(end_s)}
    return [replace(recording, channel="", **bounds) for recording in make_frames(0, 1)]


class MemorySource:
    """A `LiveSource` whose next poll returns `pending_recordings`."""

    def __init__(self):
        self.on_data = lambda: None
        self.damaged_files = {}
        self.pending_recordings = []

    def poll(self, needed_from=0, /):
        recordings = self.pending_recordings
        self.pending_recordings = []
        return recordings

    def is_available(self, recording):
        return True

    def close(self):
        pass


class LiveDriver:
    """Delivers frames to a `LiveScheduler`, and runs its steps."""

    def __init__(self, daemon, initial_recordings):
        self.daemon = daemon
        self.state = daemon.state
        self.source = MemorySource()
        self.scheduler = LiveScheduler(daemon, self.source, load_bundle(), list(initial_recordings))

    def search_frames(self, recordings=()):
        """Deliver `recordings`, run steps until the scheduler is idle, and commit."""
        self.source.pending_recordings += recordings
        while self.scheduler.run_step():
            pass
        commit_state(self.state)

    def search_each_second(self, start_s, end_s):
        for time_s in range(start_s, end_s):
            self.search_frames(make_frames(time_s, time_s + 1))


@contextmanager
def open_daemon(state_directory, **settings):
    """Yield a daemon with no HTTP thread and, by default, no time slides."""
    with open_state(state_directory) as state:
        yield Daemon(Settings(**{"slides": 0, "device": "cpu"} | settings), state)


@contextmanager
def open_live_driver(state_directory, initial_recordings=(), **settings):
    with open_daemon(state_directory, **settings) as daemon:
        driver = LiveDriver(daemon, initial_recordings)
        yield driver
        driver.scheduler.close()


def replay_strain(daemon, end_s=DURATION_S, stride_s=1):
    run_replay(daemon, load_bundle(), make_strides(end_s, stride_s))


def commit_state(state):
    with state.transaction():
        pass


def submit_notice(state, time_s):
    return receive_notice(state, json.dumps({"trigger_time": START_GPS + time_s}).encode())


def read_timeline(state):
    segments = state.timeline.read_segments(-math.inf, math.inf, limit=1000)
    return [(to_relative_seconds(start), to_relative_seconds(end), label) for start, end, label in segments]


def get_label(state, time_s):
    """Return the timeline's label at `time_s`, or None if it has none."""
    return next((label for start_s, end_s, label in read_timeline(state) if start_s <= time_s < end_s), None)


def read_stored_scores(state):
    ((_, scores),) = state.scores.read_scores(0, 2**62)
    return scores

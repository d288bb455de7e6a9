"""Simulate strides, and search them in this process."""

from functools import cache
from typing import NamedTuple

import numpy as np

from muse_offline.simulation.artifacts import create_artifact_generators
from muse_offline.simulation.glitches import GLITCH_SAMPLES
from muse_offline.simulation.injections import Injection
from muse_offline.simulation.projection import compute_optimal_snrs
from muse_offline.simulation.settings import START_GPS
from muse_offline.simulation.stream import simulate_strides, split_at_lock_losses
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from muse_online.batch.search import StreamChunk, search_chunk
from muse_online.core.gps_time import seconds_to_samples
from muse_online.core.strain import Gap
from muse_online.core.trigger import Trigger
from muse_online.inference.classifier import open_classifier
from muse_online.inference.device import Device
from muse_online.inference.shipped import load_model
from muse_online.search.background import EVENT_DTYPE, SEGMENT_DTYPE, Background
from muse_online.search.output import SearchTotals
from muse_online.search.pipeline import SearchPipeline
from muse_online.search.scores import Scores, concatenate_scores
from muse_online.search.spec import SearchSpec
from support.strain import ET_NETWORK, SAMPLE_RATE


class ZeroLagSearch(NamedTuple):
    scores: Scores
    triggers: list[Trigger]
    totals: SearchTotals
    """With only the livetime segments."""

    @property
    def significant_triggers(self):
        return [trigger for trigger in self.triggers if trigger.significant]


@cache
def load_classifier(name):
    return open_classifier(load_model(name))


def search_strides(classifier, strides):
    """Search at zero lag, with the calibration's false-alarm rates."""
    pipeline = SearchPipeline(SearchSpec(classifier.bundle), classifier)
    scores = []
    triggers = []
    totals = SearchTotals()

    def collect_result(result):
        scores.append(result.scores)
        triggers.extend(spectrogram.trigger for spectrogram in result.triggers)
        totals.add_segments(result.livetime)

    for stride in strides:
        collect_result(pipeline.process_stride(stride))
    collect_result(pipeline.finish_stream())
    return ZeroLagSearch(concatenate_scores(scores), triggers, totals)


def search_with_slides(bundle, strides, slide_count):
    """Return the `SearchOutput` of one chunk."""
    return search_chunk(SearchSpec(bundle, slide_count), Device.AUTO, StreamChunk(lambda: strides))


def to_elapsed_s(sample_index):
    """Convert a sample index to seconds since the start of the simulation."""
    return sample_index / SAMPLE_RATE - START_GPS


def draw_supernova(seed, family=Family.SASI):
    return draw_waveform(family, np.random.default_rng(seed))


def make_injection(waveform, second, snr, network=ET_NETWORK, seed=0):
    return Injection.draw(
        waveform, network, seconds_to_samples(START_GPS + second), np.random.default_rng(seed), snr=snr
    )


def make_strides(duration_s, injections=(), stride_s=1, seed=0, network=ET_NETWORK):
    return simulate_strides(network, np.random.default_rng(seed), duration_s, injections, stride_s=stride_s)


def make_single_stride(duration_s, injections=(), network=ET_NETWORK):
    return next(make_strides(duration_s, injections, duration_s, network=network))


def make_strides_with_artifacts(duration_s, artifacts, injections=(), stride_s=None, network=ET_NETWORK):
    rng = np.random.default_rng(3)
    generators = create_artifact_generators(artifacts, network, rng)
    return split_at_lock_losses(
        simulate_strides(network, rng, duration_s, injections, stride_s=stride_s, artifact_generators=generators)
    )


def insert_gap(strides, detector, start_s=0, stop_s=np.inf):
    """Mark `detector` as missing in the strides that start in [start_s, stop_s)."""
    for stride in strides:
        if start_s <= to_elapsed_s(stride.start) < stop_s:
            stride.data[detector.name] = Gap.MISSING
        yield stride


def add_glitch(stride, detector, strain, second, snr):
    strain = strain * snr / compute_optimal_snrs(np.fft.rfft(strain)[np.newaxis], [detector])
    stride.data[detector.name].samples[round((second - 2) * SAMPLE_RATE) :][:GLITCH_SAMPLES] += strain


def make_background(start_gps, stop_gps, statistics=(), gps_times=None, slide_count=100, detector_count=2):
    """Return a background whose events have a shift of 20 s and, by default, are evenly spaced in time."""
    if gps_times is None:
        gps_times = np.linspace(start_gps, stop_gps, len(statistics), endpoint=False)
    events = np.zeros(len(statistics), EVENT_DTYPE)
    events["statistic"] = statistics
    events["weight"] = 1
    events["start"] = gps_times * SAMPLE_RATE
    events["shift"] = 20 * SAMPLE_RATE if detector_count > 1 else 0
    segments = np.array([(start_gps * SAMPLE_RATE, stop_gps * SAMPLE_RATE, slide_count)], SEGMENT_DTYPE)
    return Background(detector_count, events[events["statistic"].argsort(kind="stable")], segments)

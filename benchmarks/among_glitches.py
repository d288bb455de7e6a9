"""Detection of supernovae in noise with one glitch per minute. Each is ranked as if it were the only signal.

Requires the 3D waveforms of configs/catalog.toml in the directory `$MUSE_TEST_DATA/waveforms`.
"""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness import REPOSITORY_ROOT, report_metric, run_benchmark
from muse_offline.evaluation.false_alarms import NoiseRun
from muse_offline.simulation.artifacts import create_artifact_generators
from muse_offline.simulation.detectors import get_bundle_network
from muse_offline.simulation.injections import Injection
from muse_offline.simulation.settings import START_GPS, ArtifactSettings
from muse_offline.simulation.stream import simulate_strides
from muse_offline.waveforms.catalog import load_waveform_sources
from muse_online.batch.search import StreamChunk, search_chunk
from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.core.rates import ONE_PER_DAY_HZ, SECONDS_PER_DAY
from muse_online.inference.device import Device
from muse_online.inference.shipped import load_model
from muse_online.search.background import Background
from muse_online.search.output import SearchOutput
from muse_online.search.spec import SearchSpec
from muse_online.significance.far import estimate_fars_hierarchically
from muse_online.utils.arrays import FloatArray
from muse_online.utils.jobs import open_job

BUNDLE = load_model("et-2l-45")
NETWORK = get_bundle_network(BUNDLE)
BOTH_DETECTORS = 0b11
ARTIFACTS = ArtifactSettings(glitches=1)
SEED = 0x61
SLIDE_COUNT = 100
NOISE_DURATION_S = 2 * SECONDS_PER_DAY
INJECTION_COUNT = 700
INJECTION_SPACING_S = 80
MIN_DETECTOR_SNR = 8
GLITCH_MARGIN_S = 1
SIGNAL_WINDOW_RANGE_S = 8  # a window that starts this close to a signal's start can contain part of it


class InjectionResult(NamedTuple):
    waveform_name: str
    min_detector_snr: float
    is_glitch_free: bool
    """Whether there is no glitch within `GLITCH_MARGIN_S` of the signal."""
    significant_count: int


def draw_injections(snrs: FloatArray, rng: np.random.Generator) -> list[Injection]:
    """Draw one injection for each of `snrs`, cycling through the 3D waveforms."""
    waveform_directory = Path(os.environ["MUSE_TEST_DATA"]) / "waveforms"
    sources = load_waveform_sources([], REPOSITORY_ROOT / "configs/catalog.toml", waveform_directory)
    sources_3d = [source for source in sources if source.entry.dimensions == 3]
    injections = []
    for number, (snr, source) in enumerate(zip(snrs, itertools.cycle(sources_3d)), 1):
        waveform = source.draw(rng)
        start = seconds_to_samples(START_GPS + INJECTION_SPACING_S * number + rng.uniform())
        injections.append(Injection.draw(waveform, NETWORK, start, rng, snr=snr))
    return injections


def count_significant_triggers(injection: Injection, output: SearchOutput, noise_background: Background) -> int:
    """Rank the triggers near `injection` against `noise_background` plus the time-slide events that contain it."""
    events = output.totals.backgrounds[BOTH_DETECTORS].events
    window_offsets = np.array([events["start"], events["start"] - events["shift"]]) - injection.start
    has_signal = (np.abs(window_offsets) < SIGNAL_WINDOW_RANGE_S * SAMPLE_RATE).any(axis=0)
    background = noise_background.merge_with(Background(len(NETWORK), events[has_signal]))

    min_gps = injection.start / SAMPLE_RATE - 1
    max_gps = injection.end / SAMPLE_RATE + 10
    triggers = [trigger for trigger in output.triggers if min_gps < trigger.gps_time < max_gps]
    statistics = np.array([trigger.statistic for trigger in triggers])
    gps_times = np.array([trigger.gps_time for trigger in triggers])
    fars = estimate_fars_hierarchically(background, statistics, gps_times, ONE_PER_DAY_HZ)
    return int((fars.estimates.far_hz <= ONE_PER_DAY_HZ).sum())


def search_injections(snrs: FloatArray, noise_background: Background, seed: int) -> Iterator[InjectionResult]:
    rng, noise_rng = np.random.default_rng([SEED, seed]).spawn(2)
    injections = draw_injections(snrs, rng)
    generators = create_artifact_generators(ARTIFACTS, NETWORK, rng)
    duration_s = INJECTION_SPACING_S * (len(snrs) + 1)
    strides = simulate_strides(NETWORK, noise_rng, duration_s, injections, artifact_generators=generators)
    output = search_chunk(SearchSpec(BUNDLE, SLIDE_COUNT), Device.AUTO, StreamChunk(lambda: strides))
    for injection in injections:
        start_gps = injection.start / SAMPLE_RATE - GLITCH_MARGIN_S
        end_gps = injection.end / SAMPLE_RATE + GLITCH_MARGIN_S
        yield InjectionResult(
            waveform_name=injection.waveform_name,
            min_detector_snr=min(injection.snrs.values()),
            is_glitch_free=not any(generator.list_artifacts(start_gps, end_gps) for generator in generators),
            significant_count=count_significant_triggers(injection, output, noise_background),
        )


def report_campaign(name: str, results: list[InjectionResult]) -> None:
    waveform_names, min_snrs, is_glitch_free, trigger_counts = map(np.array, zip(*results, strict=True))
    single_trigger_fraction = np.mean(trigger_counts[is_glitch_free] == 1)
    report_metric(f"{name}: exactly one significant trigger", 100 * single_trigger_fraction, "%", minimum=90)

    is_detectable = is_glitch_free & (min_snrs >= MIN_DETECTOR_SNR)
    is_missed = is_detectable & (trigger_counts == 0)
    is_duplicated = is_detectable & (trigger_counts > 1)
    selection = f"{is_detectable.sum()} with SNR >= {MIN_DETECTOR_SNR} in each detector"
    report_metric(f"{name}: missed, of {selection}", is_missed.sum(), maximum=0)
    report_metric(f"{name}: duplicated, of {selection}", is_duplicated.sum(), maximum=0)
    for waveform_name, missed_count in zip(*np.unique(waveform_names[is_missed], return_counts=True), strict=True):
        report_metric(f"  missed injections of {waveform_name}", missed_count)


def main(work_directory: Path) -> None:
    with open_job(work_directory / "noise") as job:
        noise_run = NoiseRun([SEED], ARTIFACTS, SLIDE_COUNT, BUNDLE, NETWORK, Device.AUTO)
        noise_background = noise_run.measure_false_alarms(job, NOISE_DURATION_S, "").backgrounds[BOTH_DETECTORS]
    campaign_snrs = {
        "SNR 25": np.full(INJECTION_COUNT, 25),
        "SNR 25 to 10,000": np.geomspace(25, 10_000, INJECTION_COUNT // 2),
    }
    for seed, (name, snrs) in enumerate(campaign_snrs.items()):
        report_campaign(name, list(search_injections(snrs, noise_background, seed)))


if __name__ == "__main__":
    run_benchmark(main)

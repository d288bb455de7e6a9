"""Measure θ* and the table of false-alarm rates for each subset of a model's detectors."""

import logging
import math
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from muse_offline.calibration.noise_scores import NoiseScores
from muse_offline.calibration.scoring import ScoredChunk, score_frame_chunk, score_simulated_chunk
from muse_offline.simulation.detectors import get_bundle_network
from muse_online.config.model_selection import select_model_data
from muse_online.core.gps_time import SAMPLE_RATE, round_up
from muse_online.core.strain import BATCH_STRIDE_S
from muse_online.core.subsets import get_member_names
from muse_online.errors import MuseError
from muse_online.frames.chunks import split_into_chunks
from muse_online.frames.discovery import discover_frames
from muse_online.inference.bundle import SENSITIVITY_FILE, Bundle
from muse_online.inference.calibration import Calibration
from muse_online.inference.device import Device
from muse_online.search.livetime import LivetimeSummary
from muse_online.utils.jobs import Job

log = logging.getLogger(__name__)

_MIN_INDEPENDENT_EXCEEDANCES = 5
_SIMULATED_CHUNK_S = 10_000


def calibrate_bundles(
    bundles: Sequence[Bundle],
    job: Job,
    noise_paths: Sequence[Path],
    probability: float,
    duration_s: int,
    seed: int,
    device: Device,
) -> list[str]:
    """Write calibrated copies of `bundles`, and return their subdirectories: their names, or "" for a single bundle.

    The noise is the frames in `noise_paths` or, without any, `duration_s` of simulation. Conditioning it is most of the
    work, so several models share that, and each gets the calibration that it would get alone.
    """
    if not 0 < probability < 1:
        raise MuseError(f"the false-alarm probability must lie between 0 and 1, not {probability:g}")
    largest_bundle = _find_largest_bundle(bundles)
    accumulators = [_Accumulator(bundle, probability) for bundle in bundles]
    if not noise_paths:
        accumulators[0].require_duration(duration_s)
    for scored_chunks in _score_noise(bundles, largest_bundle, job, noise_paths, duration_s, seed, device):
        for accumulator, scored_chunk in zip(accumulators, scored_chunks, strict=True):
            accumulator.add_chunk(scored_chunk)
    job.discard_checkpoints()  # any later error needs other noise, so resuming would not help

    noise_description = "the user's frames" if noise_paths else f"simulated Gaussian noise, seed {seed}"
    subdirectories = [bundle.manifest.name for bundle in bundles] if len(bundles) > 1 else [""]
    for bundle, accumulator, subdirectory in zip(bundles, accumulators, subdirectories, strict=True):
        _write_bundle(bundle, accumulator.compute_calibrations(noise_description), job.staging_directory / subdirectory)
    return subdirectories


class _Accumulator:
    """One model's noise scores, for every subset."""

    def __init__(self, bundle: Bundle, probability: float) -> None:
        self._manifest = bundle.manifest
        self._probability = probability
        settings = bundle.manifest.conditioning
        self._scores = {subset: NoiseScores(settings, subset) for subset in bundle.manifest.subsets}
        self._livetime = LivetimeSummary()
        window_count = _MIN_INDEPENDENT_EXCEEDANCES / min(probability, 1 - probability)
        self._required_s = math.ceil(window_count * settings.window_span_samples / SAMPLE_RATE)
        self._requirement = (
            f"too little noise: a false-alarm probability of {probability:g} "
            f"needs {self._required_s:,} s of searched data"
        )

    def require_duration(self, duration_s: float) -> None:
        if duration_s < self._required_s:
            raise MuseError(f"{self._requirement}, and this gives {duration_s:,.0f} s")

    def add_chunk(self, chunk: ScoredChunk) -> None:
        self._livetime.add_segments(chunk.livetime)
        for subset, start, statistics in chunk.runs:
            self._scores[subset].add_run(start, statistics)

    def compute_calibrations(self, noise_description: str) -> list[Calibration]:
        self._livetime.require_livetime(self._manifest, self._manifest.detectors)
        self.require_duration(max(scores.livetime_s for scores in self._scores.values()))
        calibrations = []
        for subset in sorted(self._scores, key=int.bit_count, reverse=True):
            detectors = get_member_names(subset, self._manifest.detectors)
            scores = self._scores[subset]
            if scores.livetime_s >= self._required_s:
                calibrations.append(scores.compute_calibration(detectors, noise_description, self._probability))
            else:
                log.warning("The subset %s will not be searched: %s", ", ".join(detectors), self._requirement)
        return calibrations


def _score_noise(
    bundles: Sequence[Bundle],
    largest_bundle: Bundle,
    job: Job,
    noise_paths: Sequence[Path],
    duration_s: int,
    seed: int,
    device: Device,
) -> Iterator[list[ScoredChunk]]:
    manifest = largest_bundle.manifest
    lead_in_samples = round_up(manifest.conditioning.memory_samples, BATCH_STRIDE_S * SAMPLE_RATE)
    models_key = [bundle.manifest.model_dump_json() for bundle in bundles]
    if noise_paths:
        frame_index = discover_frames(noise_paths, worker_count=job.worker_count)
        frame_index = select_model_data(largest_bundle, frame_index, manifest.subsets)
        chunks = split_into_chunks(frame_index, lead_in_samples, job.worker_count, job.default_chunk_s)
        keyed_chunks = [(f"{models_key} {chunk.cache_key}", chunk) for chunk in chunks]
        score_frames = partial(score_frame_chunk, bundles, device)
        return job.map_chunks(score_frames, keyed_chunks, list[ScoredChunk], "Searching noise")
    offsets_s = range(0, duration_s, _SIMULATED_CHUNK_S)
    segments = [(offset_s, min(_SIMULATED_CHUNK_S, duration_s - offset_s)) for offset_s in offsets_s]
    keyed_segments = [(f"{models_key} {seed} {segment}", segment) for segment in segments]
    network = get_bundle_network(largest_bundle)
    score_simulation = partial(score_simulated_chunk, bundles, device, network, seed, lead_in_samples // SAMPLE_RATE)
    return job.map_chunks(score_simulation, keyed_segments, list[ScoredChunk], "Searching noise")


def _find_largest_bundle(bundles: Sequence[Bundle]) -> Bundle:
    """Return the bundle with the most detectors, after checking that its noise suits all the others."""
    largest = max(bundles, key=lambda bundle: len(bundle.manifest.detectors))
    largest_curves = [detector.psd for detector in get_bundle_network(largest)]
    for bundle in bundles:
        curves = [detector.psd for detector in get_bundle_network(bundle)]
        if bundle.manifest.conditioning != largest.manifest.conditioning or curves != largest_curves[: len(curves)]:
            raise MuseError(
                f"{bundle.path} and {largest.path} differ in conditioning or noise curves; calibrate them one at a time"
            )
    if len({bundle.manifest.name for bundle in bundles}) < len(bundles):
        raise MuseError("two of the models have the same name; calibrate them one at a time")
    return largest


def _write_bundle(bundle: Bundle, calibrations: Sequence[Calibration], output_directory: Path) -> None:
    output_directory.mkdir(exist_ok=True)
    for path in bundle.path.iterdir():
        if path.is_file() and path.name != SENSITIVITY_FILE:  # which was measured with the previous thresholds
            shutil.copyfile(path, output_directory / path.name)
    bundle.manifest.model_copy(update={"calibrations": tuple(calibrations)}).write(output_directory)

"""An injection campaign: evenly spaced signals in simulated noise, searched with the daemon's pipeline."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from muse_offline.evaluation.outcomes import (
    GLITCH_SEARCH_RADIUS_S,
    OUTCOME_DTYPE,
    Outcomes,
    record_triggers,
    record_windows,
)
from muse_offline.simulation.artifacts import ArtifactGenerator, create_artifact_generators
from muse_offline.simulation.detectors import Network
from muse_offline.simulation.injections import Injection
from muse_offline.simulation.settings import NO_ARTIFACTS, START_GPS, ArtifactSettings
from muse_offline.simulation.stream import simulate_strides, split_at_lock_losses
from muse_offline.waveforms.catalog import WaveformSource
from muse_offline.waveforms.waveform import Waveform
from muse_online.batch.search import StreamChunk, search_chunk
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.errors import MuseError
from muse_online.inference.bundle import Bundle
from muse_online.inference.device import Device
from muse_online.search.spec import SearchSpec
from muse_online.utils.arrays import FloatArray

INJECTION_SPACING_S = 16
_INJECTIONS_PER_CHUNK = 1000
_LEAD_IN_S = 64  # completes the PSD before the first injection


@dataclass(frozen=True, slots=True)
class Campaign:
    """The seed determines the waveforms, the sky positions and the noise, independently of the model."""

    sources: Sequence[WaveformSource]
    """Used in round-robin order."""
    distances_kpc: FloatArray
    """One for each injection."""
    seed: Sequence[int]
    snr: float | None = None
    """If set, replaces each distance with the one that gives this network SNR."""
    artifacts: ArtifactSettings = NO_ARTIFACTS

    def measure_outcomes(self, bundle: Bundle, network: Network, device: Device) -> Outcomes:
        """Simulate the injections and the noise in `network`, and search them with `bundle`."""
        noise_rng, signal_rng, window_rng, artifact_rng = np.random.default_rng(self.seed).spawn(4)
        generators = create_artifact_generators(self.artifacts, network, artifact_rng)
        injection_log = _InjectionLog(len(self.distances_kpc), generators)
        injections = injection_log.record_injections(
            self._draw_injections(network, bundle.manifest.conditioning, signal_rng)
        )
        duration_s = _LEAD_IN_S + len(self.distances_kpc) * INJECTION_SPACING_S
        strides = simulate_strides(network, noise_rng, duration_s, injections, artifact_generators=generators)

        spec = SearchSpec(bundle)
        output = search_chunk(spec, device, StreamChunk(lambda: split_at_lock_losses(strides)))
        record_windows(
            injection_log.outcomes, injection_log.starts, injection_log.ends, output.scores, spec, window_rng
        )
        record_triggers(
            injection_log.outcomes, injection_log.starts, injection_log.ends, output.triggers, bundle.manifest
        )
        return injection_log.outcomes

    def split_into_chunks(self) -> Iterator[Campaign]:
        """Yield smaller campaigns with independent noise, which can run in parallel."""
        for chunk_index, first_injection in enumerate(range(0, len(self.distances_kpc), _INJECTIONS_PER_CHUNK)):
            first_source = first_injection % len(self.sources)
            yield replace(
                self,
                sources=[*self.sources[first_source:], *self.sources[:first_source]],
                distances_kpc=self.distances_kpc[first_injection : first_injection + _INJECTIONS_PER_CHUNK],
                seed=[*self.seed, chunk_index],
            )

    @property
    def cache_key(self) -> str:
        """Changes whenever the injections or the noise would."""
        names = [source.name for source in self.sources]
        checksums = [zlib.crc32(source.draw(np.random.default_rng(0)).strain.tobytes()) for source in self.sources]
        return f"{names} {checksums} {self.distances_kpc.tolist()} {self.seed} {self.snr} {self.artifacts}"

    def _draw_injections(
        self, network: Network, conditioning: ConditioningSettings, rng: np.random.Generator
    ) -> Iterator[tuple[str, Injection]]:
        """Yield each waveform's name and its injection, lazily so that few are in memory."""
        for index, distance_kpc in enumerate(self.distances_kpc):
            waveform = self.sources[index % len(self.sources)].draw(rng)
            _check_duration(waveform, conditioning)
            start = seconds_to_samples(START_GPS + _LEAD_IN_S + index * INJECTION_SPACING_S + rng.uniform())
            yield waveform.name, Injection.draw(waveform, network, start, rng, distance_kpc=distance_kpc, snr=self.snr)


class _InjectionLog:
    """The parameters and sample indices of the injections, recorded as the simulation consumes them."""

    def __init__(self, injection_count: int, generators: Sequence[ArtifactGenerator]) -> None:
        self.outcomes = np.zeros(injection_count, OUTCOME_DTYPE)
        self.starts = np.zeros(injection_count, int)
        self.ends = np.zeros(injection_count, int)
        self._generators = generators

    def record_injections(self, named_injections: Iterable[tuple[str, Injection]]) -> Iterator[Injection]:
        """Record each injection, and yield it."""
        for index, (waveform_name, injection) in enumerate(named_injections):
            self.starts[index] = injection.start
            self.ends[index] = injection.end
            row = self.outcomes[index]
            row["waveform"] = waveform_name
            row["distance_kpc"] = injection.distance_kpc
            row["snr"] = injection.snr
            row["least_snr"] = min(injection.snrs.values())
            row["glitch_s"] = self._measure_time_to_glitch(injection)
            yield injection

    def _measure_time_to_glitch(self, injection: Injection) -> float:
        """Return the seconds between `injection` and the nearest glitch in any detector."""
        gps_start = injection.start / SAMPLE_RATE
        gps_end = injection.end / SAMPLE_RATE
        search_range = (gps_start - GLITCH_SEARCH_RADIUS_S, gps_end + GLITCH_SEARCH_RADIUS_S)
        artifacts = [artifact for generator in self._generators for artifact in generator.list_artifacts(*search_range)]
        glitch_times = [artifact.gps_start for artifact in artifacts if artifact.snr]  # only glitches have an SNR
        return min((max(gps_start - time, time - gps_end, 0) for time in glitch_times), default=np.inf)


def _check_duration(waveform: Waveform, conditioning: ConditioningSettings) -> None:
    """Require that some window contains `waveform`, wherever it starts."""
    max_samples = conditioning.window_span_samples - conditioning.step_samples
    if waveform.strain.shape[1] > max_samples:
        raise MuseError(
            f"waveform {waveform.name} lasts {waveform.duration_s:.2f} s, but must last at most "
            f"{max_samples / SAMPLE_RATE:g} s to fit in a window; set its `duration_s` in the catalog"
        )

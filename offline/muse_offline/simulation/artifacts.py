"""Noise artifacts: glitches, amplitude drift, drifting spectral lines and lock losses."""

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy import fft

from muse_offline.simulation.detectors import Detector, Network
from muse_offline.simulation.glitches import GLITCH_SAMPLES, TEST_GLITCHES, GlitchClass
from muse_offline.simulation.injections import add_at_offset
from muse_offline.simulation.projection import compute_optimal_snrs
from muse_offline.simulation.settings import ArtifactSettings
from muse_offline.waveforms.random_draws import draw_log_uniform
from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.utils.arrays import FloatArray

_MINUTE_S = 60
_HOUR_S = 3600
_GLITCH_HALF_DURATION_S = GLITCH_SAMPLES / SAMPLE_RATE / 2
_GLITCH_SNR_RANGE = (8, 1000)
_DRIFT_SINUSOID_COUNT = 6
_DRIFT_PERIOD_RANGE_S = (600, 7200)
_LINE_FREQUENCY_RANGE_HZ = (40, 1800)
_LINE_DRIFT_RMS_HZ = 1.0
_LINE_SNR_RANGE = (3, 30)
_MIN_LOCK_LOSS_S = 30
_MAX_LOCK_LOSS_S = 600


class Artifact(NamedTuple):
    """A row of `flaws.csv`. A glitch's start and end are both its central time."""

    detector: str
    kind: str
    gps_start: float
    gps_end: float
    snr: float | None = None


class _Drift(NamedTuple):
    """A smooth random function of GPS time with unit rms: a sum of sinusoids."""

    angular_frequencies: FloatArray
    phases: FloatArray

    @classmethod
    def draw(cls, rng: np.random.Generator) -> _Drift:
        periods_s = np.array([draw_log_uniform(rng, *_DRIFT_PERIOD_RANGE_S) for _ in range(_DRIFT_SINUSOID_COUNT)])
        return cls(2 * np.pi / periods_s, rng.uniform(0, 2 * np.pi, _DRIFT_SINUSOID_COUNT))

    def compute_values(self, times: FloatArray) -> FloatArray:
        values: FloatArray = np.cos(self._compute_phases(times)).sum(axis=1)
        return values * math.sqrt(2 / _DRIFT_SINUSOID_COUNT)

    def compute_antiderivative(self, times: FloatArray) -> FloatArray:
        values: FloatArray = np.sin(self._compute_phases(times)) @ (1 / self.angular_frequencies)
        return values * math.sqrt(2 / _DRIFT_SINUSOID_COUNT)

    def _compute_phases(self, times: FloatArray) -> FloatArray:
        return np.outer(times, self.angular_frequencies) + self.phases


class _SpectralLine(NamedTuple):
    frequency_hz: float
    snr: float
    """The optimal SNR of one second of the line."""
    frequency_drift: _Drift

    @classmethod
    def draw(cls, rng: np.random.Generator) -> _SpectralLine:
        return cls(
            frequency_hz=draw_log_uniform(rng, *_LINE_FREQUENCY_RANGE_HZ),
            snr=draw_log_uniform(rng, *_LINE_SNR_RANGE),
            frequency_drift=_Drift.draw(rng),
        )

    def compute_strain(self, detector: Detector, second_edges: FloatArray, sample_rate: int) -> FloatArray:
        """Compute the strain between consecutive whole GPS seconds, shape (second, sample)."""
        # An integer carrier frequency has the same phase at every whole second, so GPS times cost no precision.
        carrier_cycles = np.arange(sample_rate) * round(self.frequency_hz) / sample_rate
        drift_cycles = _LINE_DRIFT_RMS_HZ * self.frequency_drift.compute_antiderivative(second_edges)
        cycles = _interpolate_seconds(drift_cycles, sample_rate) + carrier_cycles
        amplitude = self.snr * np.sqrt(detector.curve(np.array(self.frequency_hz)))
        strain: FloatArray = amplitude * np.sin(2 * np.pi * cycles)
        return strain


class _Glitch(NamedTuple):
    gps_time: float
    glitch_class: GlitchClass
    snr: float
    rng: np.random.Generator

    def draw_strain(self, detector: Detector, upsampling_factor: int) -> FloatArray:
        """Draw the strain, centred on `gps_time` and scaled to `snr`, at `upsampling_factor` times 4096 Hz."""
        spectrum = fft.rfft(self.glitch_class(self.rng))
        spectrum *= self.snr / compute_optimal_snrs(spectrum[np.newaxis], (detector,))[0]
        return fft.irfft(spectrum, GLITCH_SAMPLES * upsampling_factor) * upsampling_factor


class ArtifactGenerator:
    """One detector's noise artifacts. They depend only on the seed and GPS time, not on the stride boundaries."""

    def __init__(self, settings: ArtifactSettings, detector: Detector, rng: np.random.Generator) -> None:
        self._settings = settings
        self._detector = detector
        self._seed = int(rng.integers(2**63))
        self._amplitude_drift = _Drift.draw(rng)
        self._lines = [_SpectralLine.draw(rng) for _ in range(settings.lines)]

    def list_artifacts(self, gps_start: float, gps_end: float) -> list[Artifact]:
        """List the glitches and lock losses in [`gps_start`, `gps_end`), sorted by start time."""
        name = self._detector.name
        artifacts = [
            Artifact(name, glitch.glitch_class.name, glitch.gps_time, glitch.gps_time, glitch.snr)
            for glitch in self._draw_glitches(gps_start, gps_end)
        ]
        artifacts += [Artifact(name, "lock_loss", *segment) for segment in self._draw_lock_losses(gps_start, gps_end)]
        return sorted(artifacts, key=attrgetter("gps_start"))

    def apply_artifacts(self, noise: FloatArray, gps_start: int, sample_rate: int) -> None:
        """Modify `noise`, whole seconds from `gps_start`, in place. Lock losses are NaN, as in GWOSC files."""
        gps_end = gps_start + len(noise) // sample_rate
        second_edges = np.arange(gps_start, gps_end + 1.0)
        noise_by_second = noise.reshape(-1, sample_rate)
        if self._settings.drift:
            gains = np.exp(self._settings.drift * self._amplitude_drift.compute_values(second_edges))
            noise_by_second *= _interpolate_seconds(gains, sample_rate)
        for line in self._lines:
            noise_by_second += line.compute_strain(self._detector, second_edges, sample_rate)
        upsampling_factor = sample_rate // SAMPLE_RATE
        for glitch in self._draw_glitches(gps_start - _GLITCH_HALF_DURATION_S, gps_end + _GLITCH_HALF_DURATION_S):
            offset = seconds_to_samples(glitch.gps_time - _GLITCH_HALF_DURATION_S - gps_start) * upsampling_factor
            add_at_offset(noise, glitch.draw_strain(self._detector, upsampling_factor), offset)
        for loss_start, loss_end in self._draw_lock_losses(gps_start, gps_end):
            noise_by_second[max(loss_start - gps_start, 0) : loss_end - gps_start] = np.nan

    def _draw_glitches(self, gps_start: float, gps_end: float) -> Iterator[_Glitch]:
        for gps_time, rng in self._draw_arrivals(self._settings.glitches, _MINUTE_S, gps_start, gps_end):
            glitch_class = TEST_GLITCHES[rng.integers(len(TEST_GLITCHES))]
            snr = draw_log_uniform(rng, *_GLITCH_SNR_RANGE)
            yield _Glitch(gps_time, glitch_class, snr, rng)

    def _draw_lock_losses(self, gps_start: float, gps_end: float) -> Iterator[tuple[int, int]]:
        """Yield the start and end, in whole GPS seconds, of each lock loss that overlaps the interval."""
        earliest_start = gps_start - _MAX_LOCK_LOSS_S
        for gps_time, rng in self._draw_arrivals(self._settings.lock_losses, _HOUR_S, earliest_start, gps_end):
            loss_end = int(gps_time + draw_log_uniform(rng, _MIN_LOCK_LOSS_S, _MAX_LOCK_LOSS_S))
            if loss_end > gps_start:
                yield int(gps_time), loss_end

    def _draw_arrivals(
        self, rate: float, period_s: int, gps_start: float, gps_end: float
    ) -> Iterator[tuple[float, np.random.Generator]]:
        """Yield the GPS times of a Poisson process of `rate` events per `period_s`, each with its own generator.

        Each GPS-aligned period is seeded separately, so that the events do not depend on the requested interval.
        """
        if not rate:
            return
        for period_index in range(max(int(gps_start // period_s), 0), int(gps_end // period_s) + 1):
            rng = np.random.default_rng([self._seed, period_s, period_index])
            event_count = rng.poisson(rate)
            offsets_s = rng.integers(period_s * SAMPLE_RATE, size=event_count) / SAMPLE_RATE
            gps_times = (period_index * period_s + offsets_s).tolist()
            for gps_time, event_rng in zip(gps_times, rng.spawn(event_count), strict=True):
                if gps_start <= gps_time < gps_end:
                    yield gps_time, event_rng


def _interpolate_seconds(values: FloatArray, sample_rate: int) -> FloatArray:
    """Interpolate `values` at consecutive whole seconds linearly, to shape (second, sample)."""
    return np.linspace(values[:-1], values[1:], sample_rate, endpoint=False, axis=1)


def create_artifact_generators(
    settings: ArtifactSettings, network: Network, rng: np.random.Generator
) -> list[ArtifactGenerator]:
    """Create one independently seeded generator per detector."""
    detector_rngs = zip(network, rng.spawn(len(network)), strict=True)
    return [ArtifactGenerator(settings, detector, detector_rng) for detector, detector_rng in detector_rngs]

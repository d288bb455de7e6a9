"""Run a report's injection campaigns, with the same injections for every model."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from muse_offline.evaluation.campaign import Campaign
from muse_offline.evaluation.false_alarms import FalseAlarms, NoiseRun
from muse_offline.evaluation.models import Model
from muse_offline.evaluation.outcomes import Outcomes
from muse_offline.simulation.detectors import Network
from muse_offline.simulation.injections import Injection
from muse_offline.simulation.settings import NO_ARTIFACTS, ArtifactSettings
from muse_offline.waveforms.catalog import WaveformSource
from muse_offline.waveforms.waveform import REFERENCE_KPC
from muse_online.core.rates import DEFAULT_SLIDE_COUNT
from muse_online.inference.device import Device
from muse_online.utils.arrays import FloatArray
from muse_online.utils.jobs import Job

LMC_DISTANCE_KPC = 50.0
_MIN_MEDIAN_SNR = 5  # at the maximum distance of a sensitive-distance campaign
_MAX_MEDIAN_SNR = 60  # at its minimum distance
_POPULATION_COUNT_MULTIPLIER = 2  # of `Study.injection_count`
_LMC_COUNT_DIVISOR = 5
_MEDIAN_SAMPLE_COUNT = 400
_SEED_NAMESPACE = 0xE7A1  # separates evaluation noise from training and calibration noise with the same seed


class CampaignKind(StrEnum):
    """The values are stored in injections.csv, and are part of each campaign's seed."""

    POPULATION = "population"
    """All sources of the test population, at uniformly distributed distances."""
    SENSITIVE_DISTANCE = "reach"
    """One source, at log-uniform distances around its D50."""
    LMC = "lmc"
    """One source, at the distance of the Large Magellanic Cloud."""


class CampaignId(NamedTuple):
    kind: CampaignKind
    source_name: str = ""
    """Empty for the population."""


class SourceMedians(NamedTuple):
    """A source's median amplitudes at `REFERENCE_KPC`."""

    h_rms: float
    snr: float


@dataclass(frozen=True, slots=True)
class Study:
    models: Sequence[Model]
    sources: Sequence[WaveformSource]
    injection_count: int
    """In each sensitive-distance campaign."""
    max_distance_kpc: float
    """Of the population."""
    seed: int
    artifacts: ArtifactSettings = NO_ARTIFACTS
    noise_duration_s: int = 0
    """Of noise without injections. If nonzero, the FARs come from its time slides instead of the calibration."""
    slide_count: int = DEFAULT_SLIDE_COUNT

    @property
    def population(self) -> list[WaveformSource]:
        """The paper's test set: the 3D simulations, or all sources if none is 3D."""
        sources_3d = [source for source in self.sources if source.entry and source.entry.dimensions == 3]
        return sources_3d or list(self.sources)

    def evaluate_models(self, job: Job, device: Device) -> StudyResults:
        medians = {source.name: _compute_medians(source, self.models[0].network) for source in self.sources}
        campaigns = self._create_campaigns(medians)
        outcomes = {}
        false_alarms = {}
        for model in self.models:
            outcomes[model.label] = _run_campaigns(campaigns, model, job, device)
            if self.noise_duration_s:
                false_alarms[model.label] = self._measure_false_alarms(model, job, device)
                for campaign_outcomes in outcomes[model.label].values():
                    false_alarms[model.label].apply_fars(campaign_outcomes)
        return StudyResults(self, medians, outcomes, false_alarms)

    def _measure_false_alarms(self, model: Model, job: Job, device: Device) -> FalseAlarms:
        seed = [_SEED_NAMESPACE, self.seed]
        noise_run = NoiseRun(seed, self.artifacts, self.slide_count, model.bundle, model.network, device)
        return noise_run.measure_false_alarms(job, self.noise_duration_s, model.cache_key)

    def _create_campaigns(self, medians: Mapping[str, SourceMedians]) -> dict[CampaignId, Campaign]:
        population_id = CampaignId(CampaignKind.POPULATION)
        campaign_sources = {population_id: self.population}
        for kind in CampaignKind.SENSITIVE_DISTANCE, CampaignKind.LMC:
            campaign_sources |= {CampaignId(kind, source.name): [source] for source in self.sources}
        campaigns = {}
        for campaign_id, sources in campaign_sources.items():
            seed = [_SEED_NAMESPACE, self.seed, zlib.crc32(f"{campaign_id.kind} {campaign_id.source_name}".encode())]
            distances_kpc = self._draw_distances(campaign_id, medians, np.random.default_rng(seed))
            campaigns[campaign_id] = Campaign(sources, distances_kpc, seed, artifacts=self.artifacts)
        return campaigns

    def _draw_distances(
        self, campaign_id: CampaignId, medians: Mapping[str, SourceMedians], rng: np.random.Generator
    ) -> FloatArray:
        """Return the distance of each injection, in kpc."""
        match campaign_id.kind:
            case CampaignKind.POPULATION:
                return self.max_distance_kpc * _draw_quantiles(_POPULATION_COUNT_MULTIPLIER * self.injection_count, rng)
            case CampaignKind.SENSITIVE_DISTANCE:
                max_kpc = REFERENCE_KPC * medians[campaign_id.source_name].snr / _MIN_MEDIAN_SNR
                return max_kpc * (_MIN_MEDIAN_SNR / _MAX_MEDIAN_SNR) ** _draw_quantiles(self.injection_count, rng)
            case CampaignKind.LMC:
                return np.full(self.injection_count // _LMC_COUNT_DIVISOR, LMC_DISTANCE_KPC)


@dataclass(frozen=True, slots=True)
class StudyResults:
    study: Study
    medians: dict[str, SourceMedians]
    """By source name. The SNRs are in the first model's network."""
    outcomes: dict[str, dict[CampaignId, Outcomes]]
    """By model label."""
    false_alarms: dict[str, FalseAlarms]
    """By model label. Empty if `study.noise_duration_s` is 0."""

    def get_outcomes(self, model: Model, kind: CampaignKind, source_name: str = "") -> Outcomes:
        return self.outcomes[model.label][CampaignId(kind, source_name)]


def _compute_medians(source: WaveformSource, network: Network) -> SourceMedians:
    rng = np.random.default_rng(0)
    waveforms = [source.draw(rng) for _ in range(_MEDIAN_SAMPLE_COUNT)]
    snrs = [Injection.draw(waveform, network, 0, rng).snr for waveform in waveforms]
    return SourceMedians(float(np.median([waveform.h_rms for waveform in waveforms])), float(np.median(snrs)))


def _draw_quantiles(count: int, rng: np.random.Generator) -> FloatArray:
    """Return the midpoints of `count` equal intervals of [0, 1], shuffled."""
    quantiles: FloatArray = rng.permutation(np.arange(count) + 0.5) / count
    return quantiles


def _run_campaigns(
    campaigns: Mapping[CampaignId, Campaign], model: Model, job: Job, device: Device
) -> dict[CampaignId, Outcomes]:
    """Search the chunks of all `campaigns` in parallel, and concatenate each campaign's outcomes."""
    chunks = [(campaign_id, chunk) for campaign_id in campaigns for chunk in campaigns[campaign_id].split_into_chunks()]
    keyed_chunks = [(f"{model.cache_key} {chunk.cache_key}", chunk) for _, chunk in chunks]
    measure_outcomes = partial(Campaign.measure_outcomes, bundle=model.bundle, network=model.network, device=device)
    chunk_outcomes = job.map_chunks(measure_outcomes, keyed_chunks, Outcomes, f"Injecting for {model.label}")
    grouped_outcomes: dict[CampaignId, list[Outcomes]] = {campaign_id: [] for campaign_id in campaigns}
    for (campaign_id, _), outcomes in zip(chunks, chunk_outcomes, strict=True):
        grouped_outcomes[campaign_id].append(outcomes)
    return {campaign_id: np.concatenate(group) for campaign_id, group in grouped_outcomes.items()}

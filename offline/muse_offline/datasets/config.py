"""The settings that determine a dataset's contents."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from muse_offline.simulation.detectors import Network
from muse_offline.waveforms.phenomenological import Family
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.core.gps_time import GpsSecond
from muse_online.frames.gwosc import GWOSC_HOST
from muse_online.utils.schema import AnyCase, ConfigPath, Schema

SnrFloor = Annotated[float, Field(ge=0)]


class DistanceDistribution(Schema):
    """The distribution of source distances."""

    law: Annotated[Literal["uniform", "exponential", "poisson"], AnyCase] = "uniform"
    scale_kpc: float = Field(10.0, gt=0, le=1e6)
    """The maximum of the uniform distribution, or the mean of the others."""

    def draw_distance_kpc(self, rng: np.random.Generator) -> float:
        """Draw one distance. It can be 0, which the caller must reject."""
        match self.law:
            case "uniform":
                return rng.uniform(0, self.scale_kpc)
            case "exponential":
                return rng.exponential(self.scale_kpc)
            case "poisson":
                return rng.poisson(self.scale_kpc)


class SignalConfig(Schema):
    """The population of simulated signals."""

    count: int = Field(50_000, ge=16, le=1_000_000)
    families: tuple[Annotated[Family, AnyCase], ...] = Field((Family.WIDE,), min_length=1)
    distance: DistanceDistribution = DistanceDistribution()
    snr_floor: SnrFloor = 0
    """Signals of lower network SNR are rejected and redrawn."""


class NoiseConfig(Schema):
    """Gaussian noise from the detectors' noise curves, unless `paths` or `gwosc` selects real strain."""

    duration: int = Field(24_000, ge=48, le=1_000_000)
    """Seconds of noise to store. Real strain may provide fewer."""
    varied: bool = True
    """Randomly perturb the noise curves and add spectral lines, independently in each simulated lock segment."""
    paths: tuple[ConfigPath, ...] = ()
    gwosc: tuple[GpsSecond, GpsSecond] | None = None
    """Start and end of the open data to download, in GPS seconds or UTC."""
    gwosc_host: str = GWOSC_HOST

    @model_validator(mode="after")
    def _check_single_source(self) -> Self:
        if self.paths and self.gwosc:
            raise ValueError("paths and gwosc are mutually exclusive")
        return self


class DatasetConfig(Schema):
    """The part of a training config that `make_dataset` reads, and stores in the dataset."""

    seed: int = Field(0, ge=0)
    network: Network
    conditioning: ConditioningSettings = ConditioningSettings()
    signals: SignalConfig = SignalConfig()
    noise: NoiseConfig = NoiseConfig()
    glitches: int = Field(10_000, ge=0, le=100_000)
    """The number of simulated glitches. Only the streaming recipe uses them."""

"""An immutable description of a search, for code that configures, ranks or reports it."""

from dataclasses import dataclass
from functools import cached_property

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.core.gps_time import SAMPLE_RATE, round_up
from muse_online.core.rates import ONE_PER_DAY_HZ
from muse_online.core.strain import BATCH_STRIDE_S
from muse_online.core.subsets import Subset
from muse_online.inference.bundle import Bundle, Manifest
from muse_online.inference.calibration import Calibration
from muse_online.search.clustering import CLUSTER_SETTLING_SAMPLES
from muse_online.search.lags import compute_max_lag


@dataclass(frozen=True)
class SearchSpec:
    bundle: Bundle
    slide_count: int = 0
    alert_far_hz: float = ONE_PER_DAY_HZ

    def __str__(self) -> str:
        theta_star = self.calibration.theta_star
        return f"model {self.manifest.name}, threshold {theta_star:.3f}, {self.slide_count} time slides"

    @property
    def manifest(self) -> Manifest:
        return self.bundle.manifest

    @property
    def conditioning(self) -> ConditioningSettings:
        return self.bundle.manifest.conditioning

    @cached_property
    def fingerprint(self) -> str:
        return self.bundle.fingerprint

    @cached_property
    def calibrations(self) -> dict[Subset, Calibration]:
        """For each subset of detectors that can be searched, largest first."""
        return self.bundle.calibrations

    @cached_property
    def calibration(self) -> Calibration:
        """The calibration of the largest subset."""
        return self.bundle.calibration

    @cached_property
    def thresholds(self) -> dict[Subset, float]:
        """The logit of θ* for each subset."""
        return {subset: calibration.threshold for subset, calibration in self.calibrations.items()}

    @cached_property
    def max_lag_samples(self) -> int:
        return compute_max_lag(self.slide_count, len(self.manifest.detectors))

    @cached_property
    def lead_in_samples(self) -> int:
        """The length of earlier data that a new pipeline must read to match an uninterrupted one."""
        memory_samples = self.conditioning.memory_samples + self.max_lag_samples + CLUSTER_SETTLING_SAMPLES
        return round_up(memory_samples, BATCH_STRIDE_S * SAMPLE_RATE)

"""A model's calibration: its threshold, and the false-alarm rate as a function of the ranking statistic."""

import math
from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from muse_online.utils.schema import Schema

MIN_FAR_HZ = 1e-20


def logit_to_theta(statistic: float) -> float:
    """Convert a logit to the network's output θ in [0, 1], without overflow."""
    return math.exp(-np.logaddexp(0, -statistic))


class Calibration(Schema):
    detectors: tuple[str, ...]
    noise: str
    """A description of the calibration noise."""
    livetime_s: PositiveFloat
    false_alarm_probability: float = Field(gt=0, lt=1)
    threshold: float
    """The logit of θ*. The fraction `false_alarm_probability` of noise windows exceeds it."""
    threshold_error: float | None = None
    """The standard error of `threshold` due to the finite livetime."""
    probability_error: float | None = None
    """The standard error of the false-alarm probability at `threshold`."""
    statistics: tuple[float, ...] = Field(min_length=1)
    rates_hz: tuple[PositiveFloat, ...]
    """The rate of noise triggers at or above each of `statistics`, which is sorted ascending."""
    tail_scale: PositiveFloat
    """The e-folding scale of the rate's exponential extrapolation above the last of `statistics`."""

    @model_validator(mode="after")
    def _validate_rate_table(self) -> Self:
        if len(self.statistics) != len(self.rates_hz):
            raise ValueError(
                f"statistics and rates_hz must match in length; got {len(self.statistics)} and {len(self.rates_hz)}"
            )
        if list(self.statistics) != sorted(self.statistics):
            raise ValueError("statistics must be sorted ascending")
        return self

    @property
    def theta_star(self) -> float:
        return logit_to_theta(self.threshold)

    def is_extrapolated(self, statistic: float) -> bool:
        return statistic > self.statistics[-1]

    def compute_far_hz(self, statistic: float) -> float:
        """Interpolate the logarithm of the rate at `statistic`. The result is at least `MIN_FAR_HZ`."""
        log_rate = np.interp(statistic, self.statistics, np.log(self.rates_hz))
        return max(math.exp(log_rate - max(statistic - self.statistics[-1], 0) / self.tail_scale), MIN_FAR_HZ)

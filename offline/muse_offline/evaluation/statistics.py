"""Detection efficiencies, 50% points and ROC curves, with their uncertainties."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from scipy.stats import binomtest

from muse_online.utils.arrays import BoolArray, FloatArray

_TARGET_EFFICIENCY = 0.5
_BOOTSTRAP_COUNT = 100
_ONE_SIGMA_CONFIDENCE = math.erf(1 / math.sqrt(2))
_ONE_SIGMA_PERCENTILES = (16, 84)
_MIN_INJECTIONS_PER_BIN = 10
_MIN_PROBABILITY = 1e-12  # keeps the log-likelihood finite


class Measurement(NamedTuple):
    """The field names are keys of results.json."""

    value: float
    error: float
    """One standard deviation."""


class Efficiency(NamedTuple):
    """A fraction and its 68% Wilson interval, which has a width even at 0 and 1. The field names are JSON keys."""

    value: float
    low: float
    high: float
    injections: int

    @classmethod
    def from_detections(cls, is_detected: BoolArray) -> Efficiency:
        result = binomtest(int(is_detected.sum()), len(is_detected))
        interval = result.proportion_ci(_ONE_SIGMA_CONFIDENCE, method="wilson")
        return cls(float(result.statistic), float(interval.low), float(interval.high), len(is_detected))


def compute_binned_efficiencies(
    values: FloatArray, is_detected: BoolArray, bin_edges: FloatArray
) -> list[tuple[float, Efficiency]]:
    """Return the median value and the efficiency of each bin that has enough injections."""
    bin_indices = np.digitize(values, bin_edges)
    bin_masks = [bin_indices == index for index in range(1, len(bin_edges))]
    return [
        (float(np.median(values[in_bin])), Efficiency.from_detections(is_detected[in_bin]))
        for in_bin in bin_masks
        if in_bin.sum() >= _MIN_INJECTIONS_PER_BIN
    ]


def fit_50_percent_point(values: FloatArray, is_detected: BoolArray, chance_efficiency: float) -> Measurement | None:
    """Fit a logistic curve in log(`values`), and return the value at 50% efficiency with its bootstrap error.

    Args:
        values: Each injection's distance or SNR.
        is_detected: Whether each injection was detected.
        chance_efficiency: The curve's lower asymptote, which is the fraction that noise alone would pass.

    Returns:
        None if the 50% point is outside the range of `values`.
    """
    if chance_efficiency >= _TARGET_EFFICIENCY or not 0 < is_detected.mean() < 1:
        return None
    log_values = np.log(values)
    log_mean = log_values.mean()
    centred_logs = log_values - log_mean
    log_point = log_mean + _fit_crossing(centred_logs, is_detected, chance_efficiency)
    if not log_values.min() < log_point < log_values.max():
        return None
    resamples = np.random.default_rng(0).integers(len(values), size=(_BOOTSTRAP_COUNT, len(values)))
    crossings = [_fit_crossing(centred_logs[indices], is_detected[indices], chance_efficiency) for indices in resamples]
    low, high = np.percentile(crossings, _ONE_SIGMA_PERCENTILES)
    point = np.exp(log_point)
    return Measurement(float(point), float(point * (high - low) / 2))


def compute_roc_curve(signal_statistics: FloatArray, noise_statistics: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the false-alarm probabilities and efficiencies at thresholds that descend through `noise_statistics`."""
    thresholds = np.append(np.sort(noise_statistics)[::-1], -np.inf)
    missed_counts = np.sort(signal_statistics).searchsorted(thresholds, side="right")
    return np.linspace(0, 1, len(thresholds)), 1 - missed_counts / len(signal_statistics)


def _fit_crossing(x: FloatArray, is_detected: BoolArray, chance_efficiency: float) -> float:
    """Return the `x` at which the maximum-likelihood logistic curve has 50% efficiency."""
    amplitude = 1 - chance_efficiency

    def compute_loss_and_gradient(parameters: FloatArray) -> tuple[float, FloatArray]:
        intercept, slope = parameters
        sigmoid = expit(intercept + slope * x)
        efficiency = (chance_efficiency + amplitude * sigmoid).clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        loss = -np.log(np.where(is_detected, efficiency, 1 - efficiency)).sum()
        efficiency_gradient = np.where(is_detected, -1 / efficiency, 1 / (1 - efficiency))
        logit_gradient = efficiency_gradient * amplitude * sigmoid * (1 - sigmoid)
        return loss, np.array([logit_gradient.sum(), logit_gradient @ x])

    intercept, slope = minimize(compute_loss_and_gradient, np.zeros(2), jac=True).x
    target_logit = logit((_TARGET_EFFICIENCY - chance_efficiency) / amplitude)
    return float((target_logit - intercept) / slope) if slope else np.inf

"""Random distributions that numpy does not provide."""

import math

import numpy as np

from muse_online.utils.arrays import FloatArray

_KNOT_STD = 1.2  # linear interpolation between the knots lowers the rms to about 1


def draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def draw_drift_curve(rng: np.random.Generator, positions: FloatArray, correlation_length: float) -> FloatArray:
    """Draw a piecewise-linear Gaussian curve of zero mean and about unit rms, sampled at ascending `positions`."""
    first_knot = positions[0] - rng.uniform(0, correlation_length)
    knots = np.arange(first_knot, positions[-1] + correlation_length, correlation_length)
    return np.interp(positions, knots, rng.normal(0, _KNOT_STD, len(knots)))

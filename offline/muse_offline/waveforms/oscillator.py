"""A damped oscillator of varying frequency, driven by white noise: one mode of a phenomenological waveform."""

import math
from dataclasses import dataclass

import numba
import numpy as np

from muse_online.utils.arrays import FloatArray

GENERATION_RATE = 16384
"""Frequency tracks exceed 2048 Hz, so generating at 4096 Hz would alias that power into the band."""
_TAPER_S = 0.01
_STEP_SAMPLES = 16  # the frequency is constant within a step

Knots = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class Oscillator:
    knot_times: Knots
    """In seconds after core bounce."""
    knot_frequencies: Knots
    """In Hz."""
    quality_factor: float
    relative_rms: float = 1.0
    """The square root of the expected h+² + hx²."""

    def compute_frequencies(self, times: FloatArray) -> FloatArray:
        """Compute the frequency in Hz at `times`, in seconds after core bounce.

        The track is the monotone cubic through the knots (scipy's PCHIP, at a tenth of its cost), and is linear after
        the last knot.
        """
        t0, t1, t2 = self.knot_times
        f0, f1, f2 = self.knot_frequencies
        # PCHIP's notation: interval widths h, secant slopes s, and derivatives d at the knots.
        h0, h1 = t1 - t0, t2 - t1
        s0, s1 = (f1 - f0) / h0, (f2 - f1) / h1
        d0 = max(0.0, s0 + (s0 - s1) * h0 / (h0 + h1))
        d1 = 3 * (h0 + h1) / ((2 * h1 + h0) / s0 + (h1 + 2 * h0) / s1) if s0 * s1 > 0 else 0.0
        d2 = max(0.0, s1 + (s1 - s0) * h1 / (h0 + h1))
        polynomials = np.array(
            [
                [t0, f0, d0, (3 * s0 - 2 * d0 - d1) / h0, (d0 + d1 - 2 * s0) / h0**2],
                [t1, f1, d1, (3 * s1 - 2 * d1 - d2) / h1, (d1 + d2 - 2 * s1) / h1**2],
                [t2, f2, d2, 0, 0],
            ]
        )
        origin, c0, c1, c2, c3 = polynomials[np.searchsorted((t1, t2), times)].T
        elapsed = times - origin
        frequencies: FloatArray = c0 + elapsed * (c1 + elapsed * (c2 + elapsed * c3))
        return frequencies

    def draw_strain(self, start_s: float, end_s: float, rng: np.random.Generator) -> FloatArray:
        """Draw h+ and hx, shape (2, sample), at 16384 Hz in float32, tapered at both ends."""
        step_count = round((end_s - start_s) * GENERATION_RATE / _STEP_SAMPLES)
        step_times = start_s + (np.arange(step_count) + 0.5) * _STEP_SAMPLES / GENERATION_RATE
        strain = np.zeros((2, step_count * _STEP_SAMPLES), np.float32)
        phase_increments = self.compute_frequencies(step_times) * (2 * np.pi / GENERATION_RATE)
        _add_oscillation(strain, phase_increments, self.quality_factor, self.relative_rms / math.sqrt(2), rng)
        taper = np.sin(np.linspace(0, np.pi / 2, round(_TAPER_S * GENERATION_RATE))) ** 2
        strain[:, : len(taper)] *= taper
        strain[:, -len(taper) :] *= taper[::-1]
        return strain


@numba.njit(cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _add_oscillation(
    strain: FloatArray, phase_increments: FloatArray, quality_factor: float, rms: float, rng: np.random.Generator
) -> None:
    """Add the velocity of an independent oscillator to each polarisation of `strain`.

    Each sample rotates the state by the step's phase increment, then damps the velocity and adds white noise to it.
    Both operations preserve unit variance, so the rms does not depend on the frequency track. The velocity is read
    half a sample later, where a constant force contributes none, so that the spectrum falls to zero at 0 Hz.
    """
    for polarisation in strain:
        position = rng.standard_normal()
        velocity = rng.standard_normal()
        for step, angle in enumerate(phase_increments):
            cos, sin = math.cos(angle), math.sin(angle)
            damping = math.exp(-angle / quality_factor)
            noise_std = math.sqrt(1 - damping * damping)
            velocity_weight = rms * math.cos(angle / 2)
            position_weight = rms * math.sin(angle / 2)
            for sample in range(step * _STEP_SAMPLES, (step + 1) * _STEP_SAMPLES):
                position, velocity = cos * position + sin * velocity, cos * velocity - sin * position
                velocity = damping * velocity + noise_std * rng.standard_normal()
                polarisation[sample] += velocity_weight * velocity - position_weight * position

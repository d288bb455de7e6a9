"""The wide prior: every emission mechanism expected from core collapse, with random relative amplitudes.

The parameter ranges are broad and physically motivated. None is fitted to a numerical waveform.
Times are in seconds after core bounce.
"""

import numpy as np

from muse_offline.waveforms.oscillator import GENERATION_RATE, Oscillator
from muse_offline.waveforms.random_draws import draw_drift_curve, draw_log_uniform
from muse_online.utils.arrays import FloatArray

_INFALL_S = 0.02  # before core bounce
_BOUNCE_DURATION_S = 0.15
_MIN_SASI_DURATION_S = 0.1
_END_MARGIN_SAMPLES = 32  # an oscillator's duration is rounded to whole steps
_ENVELOPE_STEP_SAMPLES = 16

_HAZE_PROBABILITY = 0.5
_SASI_PROBABILITY = 0.6
_PROMPT_CONVECTION_PROBABILITY = 0.3
_AXISYMMETRY_PROBABILITY = 0.15
_BOUNCE_PROBABILITY_AXISYMMETRIC = 0.5
_BOUNCE_PROBABILITY_OTHERWISE = 0.06


def draw_wide_strain(rng: np.random.Generator) -> FloatArray:
    """Draw h+ and hx, shape (2, sample), at 16384 Hz in float32 and in units of the dominant mode's typical rms."""
    end_s = draw_log_uniform(rng, 0.2, 2.0)
    strain = np.zeros((2, round((_INFALL_S + end_s) * GENERATION_RATE) + _END_MARGIN_SAMPLES), np.float32)

    onset_s = rng.uniform(0, min(0.2, end_s / 2))
    dominant_mode = _draw_dominant_mode(rng)
    _add_mode(strain, dominant_mode, onset_s, end_s, rng)
    if rng.random() < _HAZE_PROBABILITY:
        _add_mode(strain, _draw_haze_mode(dominant_mode, rng), onset_s, end_s, rng)
    if rng.random() < _SASI_PROBABILITY:
        _add_sasi(strain, onset_s, end_s, rng)
    if rng.random() < _PROMPT_CONVECTION_PROBABILITY:
        _add_prompt_convection(strain, rng)

    if rng.random() < _AXISYMMETRY_PROBABILITY:
        strain[1] = 0
        bounce_probability = _BOUNCE_PROBABILITY_AXISYMMETRIC
    else:
        strain[1] *= rng.uniform(0.5, 1)
        bounce_probability = _BOUNCE_PROBABILITY_OTHERWISE
    if rng.random() < bounce_probability:
        bounce = _draw_bounce(rng)
        relative_norm = draw_log_uniform(rng, 0.3, 30)
        strain[0, : len(bounce)] += bounce * np.linalg.norm(strain) * relative_norm
    return strain


def _add_mode(strain: FloatArray, mode: Oscillator, start_s: float, end_s: float, rng: np.random.Generator) -> None:
    mode_strain = mode.draw_strain(start_s, end_s, rng)
    sample_count = mode_strain.shape[1]
    offset = round((_INFALL_S + start_s) * GENERATION_RATE)
    strain[:, offset : offset + sample_count] += mode_strain * _draw_envelope(sample_count, rng)


def _draw_dominant_mode(rng: np.random.Generator) -> Oscillator:
    """Draw the proto-neutron star's mode, whose frequency rises as the star contracts."""
    initial_hz = rng.uniform(50, 300)
    middle_hz = float(np.clip(900 * rng.lognormal(0, 0.35), 400, 2500))
    final_hz = middle_hz + rng.uniform(0.3, 1.6) * (middle_hz - initial_hz)
    return Oscillator(
        knot_times=(0, 0.5, 1.5),
        knot_frequencies=(initial_hz, middle_hz, final_hz),
        quality_factor=draw_log_uniform(rng, 1.5, 20),
    )


def _draw_haze_mode(dominant_mode: Oscillator, rng: np.random.Generator) -> Oscillator:
    """Draw the broadband emission (the "haze") of other modes around the dominant one."""
    frequency_ratio = draw_log_uniform(rng, 0.6, 1.5)
    initial_hz, middle_hz, final_hz = np.multiply(dominant_mode.knot_frequencies, frequency_ratio)
    return Oscillator(
        knot_times=dominant_mode.knot_times,
        knot_frequencies=(initial_hz, middle_hz, final_hz),
        quality_factor=draw_log_uniform(rng, 0.7, 3),
        relative_rms=draw_log_uniform(rng, 0.2, 1.5),
    )


def _add_sasi(strain: FloatArray, onset_s: float, end_s: float, rng: np.random.Generator) -> None:
    """Add the SASI, or slow convection, during part of the interval from `onset_s` to `end_s`."""
    initial_hz = rng.uniform(50, 180)
    plateau_hz = initial_hz * rng.uniform(1, 1.8)
    start_s = rng.uniform(onset_s, min(0.4, end_s - _MIN_SASI_DURATION_S))
    mode = Oscillator(
        knot_times=(0, 0.5, 0.6),
        knot_frequencies=(initial_hz, plateau_hz, plateau_hz),
        quality_factor=draw_log_uniform(rng, 1.5, 20),
        relative_rms=draw_log_uniform(rng, 0.03, 1.5),
    )
    duration_s = draw_log_uniform(rng, _MIN_SASI_DURATION_S, 1)
    _add_mode(strain, mode, start_s, min(start_s + duration_s, end_s), rng)


def _add_prompt_convection(strain: FloatArray, rng: np.random.Generator) -> None:
    frequency_hz = draw_log_uniform(rng, 50, 300)
    mode = Oscillator(
        knot_times=(0, 1, 2),
        knot_frequencies=(frequency_hz, frequency_hz, frequency_hz),
        quality_factor=draw_log_uniform(rng, 1, 5),
        relative_rms=draw_log_uniform(rng, 0.1, 1.5),
    )
    duration_s = rng.uniform(0.025, 0.1)
    _add_mode(strain, mode, 0, duration_s, rng)


def _draw_envelope(sample_count: int, rng: np.random.Generator) -> FloatArray:
    """Draw an envelope of unit rms: a Gaussian with a random peak time, modulated as by accretion downflows."""
    times = np.arange(0, sample_count, _ENVELOPE_STEP_SAMPLES) / GENERATION_RATE
    curvature = rng.uniform(0, 4)
    peak_fraction = rng.uniform(0.1, 1)
    log_gaussian = -curvature * (times / times[-1] - peak_fraction) ** 2
    modulation_depth = rng.uniform(0, 0.6)
    correlation_time_s = draw_log_uniform(rng, 0.01, 0.2)
    envelope = np.exp(log_gaussian + modulation_depth * draw_drift_curve(rng, times, correlation_time_s))
    envelope /= np.sqrt(np.mean(envelope**2))
    return np.repeat(envelope.astype(np.float32), _ENVELOPE_STEP_SAMPLES)[:sample_count]


def _draw_bounce(rng: np.random.Generator) -> FloatArray:
    """Draw a rotating core's bounce signal, of unit norm: a fast rise, then a ringdown of a few cycles."""
    times = np.arange(round(_BOUNCE_DURATION_S * GENERATION_RATE)) / GENERATION_RATE - _INFALL_S
    frequency_hz = draw_log_uniform(rng, 200, 1000)
    rise_cycles = rng.uniform(0.2, 0.6)
    decay_cycles = draw_log_uniform(rng, 0.5, 5)
    phase = rng.uniform(0, 2 * np.pi)
    cycles = times * frequency_hz
    envelope = np.exp(-np.abs(cycles) / np.where(times < 0, rise_cycles, decay_cycles))
    bounce: FloatArray = envelope * np.cos(2 * np.pi * cycles + phase)
    return bounce / np.linalg.norm(bounce)

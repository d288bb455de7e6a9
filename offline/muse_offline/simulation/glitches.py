"""Instrumental transients, modelled on the most common Gravity Spy classes (Zevin et al. 2017).

Each `draw_*` function returns 4 s of strain at 4096 Hz, of arbitrary scale, with the glitch at its centre.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from muse_offline.waveforms.random_draws import draw_log_uniform
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import FloatArray

_DURATION_S = 4
GLITCH_SAMPLES = _DURATION_S * SAMPLE_RATE
_TIMES = np.arange(GLITCH_SAMPLES) / SAMPLE_RATE - _DURATION_S / 2
_FREQUENCIES = fft.rfftfreq(GLITCH_SAMPLES, 1 / SAMPLE_RATE).clip(1e-3)  # positive, so that the logarithm is finite
_SCATTERING_HARMONIC_RATIO = 0.3
_MAINS_HARMONIC_COUNT = 5


@dataclass(frozen=True, slots=True)
class GlitchClass:
    """A glitch morphology. Calling it draws one glitch."""

    name: str
    """Stored in the `kind` column of `flaws.csv`."""
    draw_strain: Callable[[np.random.Generator], FloatArray]

    def __call__(self, rng: np.random.Generator) -> FloatArray:
        return self.draw_strain(rng)


def _draw_pulse(centre_hz: float, log_bandwidth: float, rng: np.random.Generator) -> FloatArray:
    """Draw a pulse with one random phase at all frequencies, whose amplitude is Gaussian in log frequency."""
    amplitude = np.exp(-0.5 * (np.log(_FREQUENCIES / centre_hz) / log_bandwidth) ** 2)
    return np.roll(fft.irfft(amplitude * np.exp(2j * np.pi * rng.random())), GLITCH_SAMPLES // 2)


def _draw_sweep(frequencies: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Draw a sinusoid of random phase with these instantaneous frequencies, zeroed above the Nyquist frequency."""
    sinusoid: FloatArray = np.sin(2 * np.pi * (frequencies.cumsum() / SAMPLE_RATE + rng.random()))
    return sinusoid * (frequencies < SAMPLE_RATE / 2)


def _draw_tapered_sinusoid(frequency_hz: float, rng: np.random.Generator) -> FloatArray:
    return _draw_sweep(np.full(GLITCH_SAMPLES, frequency_hz), rng) * _compute_cosine_window(_DURATION_S)


def _compute_boxcar_window(duration_s: float) -> FloatArray:
    return np.where(np.abs(_TIMES) < duration_s / 2, 1.0, 0.0)


def _compute_cosine_window(duration_s: float) -> FloatArray:
    window: FloatArray = np.cos(np.pi * (_TIMES / duration_s).clip(-0.5, 0.5))
    return window


def draw_blip(rng: np.random.Generator) -> FloatArray:
    """Draw a short broadband pulse."""
    return _draw_pulse(
        centre_hz=draw_log_uniform(rng, 60, 600), log_bandwidth=draw_log_uniform(rng, 0.25, 1.2), rng=rng
    )


def draw_tomte(rng: np.random.Generator) -> FloatArray:
    """Draw a low-frequency pulse."""
    return _draw_pulse(centre_hz=draw_log_uniform(rng, 25, 70), log_bandwidth=draw_log_uniform(rng, 0.2, 0.6), rng=rng)


def draw_scattering(rng: np.random.Generator) -> FloatArray:
    """Draw light scattered from an oscillating surface: a series of arches, with harmonics."""
    peak_hz = draw_log_uniform(rng, 30, 90)
    arch_duration_s = draw_log_uniform(rng, 0.2, 4)
    harmonic_count = rng.integers(1, 4)
    frequencies = peak_hz * np.abs(np.cos(np.pi * _TIMES / arch_duration_s))
    harmonics = [
        _draw_sweep(order * frequencies, rng) * _SCATTERING_HARMONIC_RATIO**order
        for order in range(1, harmonic_count + 1)
    ]
    duration_s = rng.uniform(1, 4)
    strain: FloatArray = np.sum(harmonics, axis=0) * _compute_cosine_window(duration_s) ** 2
    return strain


def draw_whistle(rng: np.random.Generator) -> FloatArray:
    """Draw a radio-frequency beat note, whose frequency track is V- or W-shaped."""
    duration_s = draw_log_uniform(rng, 0.1, 2)
    vertex_position = rng.uniform(-1, 1)
    exponent = rng.uniform(1, 2)
    sweep_hz = draw_log_uniform(rng, 300, 4000)
    offset_hz = rng.uniform(-500, 1000)
    frequencies = np.abs(sweep_hz * np.abs(2 * _TIMES / duration_s - vertex_position) ** exponent + offset_hz)
    return _draw_sweep(frequencies, rng) * _compute_cosine_window(duration_s)


def draw_noise_burst(rng: np.random.Generator) -> FloatArray:
    """Draw windowed, band-limited white noise."""
    centre_hz = draw_log_uniform(rng, 40, 1800)
    half_bandwidth_hz = max(centre_hz * draw_log_uniform(rng, 0.03, 2), 2)
    is_in_band = np.abs(_FREQUENCIES - centre_hz) < half_bandwidth_hz
    noise = fft.irfft(fft.rfft(rng.standard_normal(GLITCH_SAMPLES)) * is_in_band)
    duration_s = draw_log_uniform(rng, 0.01, 2)
    window_exponent = rng.uniform(0.3, 3)
    strain: FloatArray = noise * _compute_cosine_window(duration_s) ** window_exponent
    return strain


def draw_ringing(rng: np.random.Generator) -> FloatArray:
    """Draw an excited resonance, with an envelope between a sine-Gaussian's and a ringdown's."""
    frequency_hz = draw_log_uniform(rng, 35, 1800)
    envelope_exponent = rng.uniform(1, 2)
    quality_factor = draw_log_uniform(rng, 1, 150)
    decay_s = quality_factor / (np.pi * frequency_hz)
    rise_s = decay_s * min(draw_log_uniform(rng, 1e-3, 5), 1)
    envelope: FloatArray = np.exp(-(np.maximum(_TIMES / decay_s, -_TIMES / rise_s) ** envelope_exponent))
    return _draw_tapered_sinusoid(frequency_hz, rng) * envelope


def draw_spike(rng: np.random.Generator) -> FloatArray:
    """Draw a Gaussian pulse, whose spectrum extends to the highest frequencies."""
    width_s = draw_log_uniform(rng, 1e-4, 4e-3)
    strain: FloatArray = np.exp(-0.5 * (_TIMES / width_s) ** 2)
    return strain


def draw_koi_fish(rng: np.random.Generator) -> FloatArray:
    """Draw a spike plus a damped low-frequency sinusoid."""
    frequency_hz = draw_log_uniform(rng, 35, 120)
    sinusoid = _draw_tapered_sinusoid(frequency_hz, rng)
    decay_s = draw_log_uniform(rng, 0.02, 0.15)
    damped_sinusoid: FloatArray = sinusoid * np.exp(-np.abs(_TIMES) / decay_s)
    spike = draw_spike(rng)
    relative_amplitude = draw_log_uniform(rng, 0.02, 0.5)
    return spike + relative_amplitude * damped_sinusoid


def draw_helix(rng: np.random.Generator) -> FloatArray:
    """Draw two to five evenly spaced copies of one short pulse."""
    pulse = np.gradient(draw_spike(rng))
    spacing_samples = round(draw_log_uniform(rng, 0.02, 0.2) * SAMPLE_RATE)
    pulse_count = rng.integers(2, 6)
    pulses = [np.roll(pulse, index * spacing_samples) * rng.uniform(0.3, 1) for index in range(pulse_count)]
    strain: FloatArray = np.sum(pulses, axis=0)
    return strain


def draw_chirp(rng: np.random.Generator) -> FloatArray:
    """Draw a rising or falling exponential chirp, which resembles a supernova's frequency track."""
    duration_s = draw_log_uniform(rng, 0.05, 1)
    initial_hz = draw_log_uniform(rng, 40, 1500)
    final_hz = draw_log_uniform(rng, 40, 1500)
    elapsed_fraction = (_TIMES / duration_s + 0.5).clip(0, 1)
    frequencies = initial_hz * (final_hz / initial_hz) ** elapsed_fraction
    return _draw_sweep(frequencies, rng) * _compute_cosine_window(duration_s)


def draw_mains(rng: np.random.Generator) -> FloatArray:
    """Draw a burst at the power line frequency and its harmonics."""
    mains_hz = int(rng.choice([50, 60]))
    harmonic_ratio = rng.uniform(0.1, 0.8)
    harmonics = [
        _draw_tapered_sinusoid(order * mains_hz, rng) * harmonic_ratio**order
        for order in range(1, _MAINS_HARMONIC_COUNT + 1)
    ]
    duration_s = draw_log_uniform(rng, 0.06, 1)
    strain: FloatArray = np.sum(harmonics, axis=0) * _compute_boxcar_window(duration_s)
    return strain


def draw_crackle(rng: np.random.Generator) -> FloatArray:
    """Draw three to twelve low-passed impulses, as from an electrical discharge."""
    impulse_count = rng.integers(3, 13)
    duration_s = draw_log_uniform(rng, 0.01, 0.5)
    amplitudes = rng.standard_normal(impulse_count)
    impulse_times = rng.uniform(-duration_s / 2, duration_s / 2, impulse_count)
    cutoff_hz = draw_log_uniform(rng, 50, 1000)
    impulses = np.zeros(GLITCH_SAMPLES)
    impulses[_TIMES.searchsorted(impulse_times)] = amplitudes
    return fft.irfft(fft.rfft(impulses) / (1 + 1j * _FREQUENCIES / cutoff_hz))


def draw_offset(rng: np.random.Generator) -> FloatArray:
    """Draw a temporary DC offset, as from a malfunctioning data converter."""
    return _compute_boxcar_window(duration_s=draw_log_uniform(rng, 2e-3, 0.6))


# Classes are selected by index, so reordering them changes the data that a seed produces.
TRAINING_GLITCHES = (
    GlitchClass("blip", draw_blip),
    GlitchClass("tomte", draw_tomte),
    GlitchClass("scattering", draw_scattering),
    GlitchClass("whistle", draw_whistle),
    GlitchClass("noise_burst", draw_noise_burst),
    GlitchClass("ringing", draw_ringing),
)
TEST_GLITCHES = (
    GlitchClass("spike", draw_spike),
    GlitchClass("koi_fish", draw_koi_fish),
    GlitchClass("helix", draw_helix),
    GlitchClass("chirp", draw_chirp),
    GlitchClass("mains", draw_mains),
    GlitchClass("crackle", draw_crackle),
    GlitchClass("offset", draw_offset),
)
"""Held out from training, so that simulated data tests a model on unseen glitches, as a real detector does."""

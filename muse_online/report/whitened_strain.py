"""A trigger's whitened strain for display: broadband, and in the octave where it is loudest."""

import numpy as np

from muse_online.conditioning.filters import compute_smoothstep
from muse_online.conditioning.fourier import irfft, rfft
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.trigger import Trigger
from muse_online.store.previews import WhitenedExcerpt
from muse_online.utils.arrays import FloatArray
from muse_online.utils.schema import Schema

_OCTAVE_STARTS_HZ = (35, 50, 70, 100, 140, 200, 280, 400, 560, 800, 1000)
_MIN_DURATION_S = 1 / 32


class WhitenedStrain(Schema):
    gps_start: float
    sample_rate: int
    whitened: dict[str, list[float]]
    """By detector, in standard deviations of the noise, accurate to 0.4% of the peak."""
    in_band: dict[str, list[float]]
    """The same, band-passed to `band_hz`."""
    band_hz: tuple[float, float]
    """The octave in which the trigger's excess power is most significant."""


def describe_whitened_strain(trigger: Trigger, excerpt: WhitenedExcerpt) -> WhitenedStrain:
    sample_count = excerpt.samples.shape[1]
    frequencies = np.fft.rfftfreq(sample_count, 1 / SAMPLE_RATE)
    spectra = rfft(excerpt.samples)
    offsets = np.arange(sample_count) - sample_count // 2
    is_on_source = np.abs(offsets) < max(trigger.duration, _MIN_DURATION_S) * SAMPLE_RATE
    octaves = {}
    significances = {}
    for low_hz in _OCTAVE_STARTS_HZ:
        gain = _compute_octave_gain(frequencies, low_hz)
        octaves[low_hz] = irfft(spectra * gain)
        noise_power = np.mean(gain**2)
        significances[low_hz] = (np.mean(octaves[low_hz][:, is_on_source] ** 2) - noise_power) / np.sqrt(noise_power)
    best_hz = max(significances, key=significances.__getitem__)
    return WhitenedStrain(
        gps_start=excerpt.start / SAMPLE_RATE,
        sample_rate=SAMPLE_RATE,
        whitened=_map_to_detectors(trigger, excerpt.samples),
        in_band=_map_to_detectors(trigger, octaves[best_hz]),
        band_hz=(best_hz, 2 * best_hz),
    )


def _compute_octave_gain(frequencies: FloatArray, low_hz: float) -> FloatArray:
    rising_edge = compute_smoothstep(frequencies, 0.8 * low_hz, 1.1 * low_hz)
    return rising_edge - compute_smoothstep(frequencies, 1.9 * low_hz, 2.2 * low_hz)


def _map_to_detectors(trigger: Trigger, samples: FloatArray) -> dict[str, list[float]]:
    return dict(zip(trigger.detectors, samples.round(2).tolist(), strict=False))

"""Projection of a waveform onto a detector network, and its optimal SNR."""

from dataclasses import dataclass

import erfa
import numpy as np
from scipy import fft

from muse_offline.simulation.detectors import Network
from muse_offline.waveforms.waveform import Waveform
from muse_online.core.antenna import compute_antenna_patterns, compute_arrival_delays
from muse_online.core.gps_time import SAMPLE_RATE, gps_to_julian_date, round_up
from muse_online.utils.arrays import ComplexArray, FloatArray

PADDING_SAMPLES = 128
"""Padding before and after a projected waveform. It exceeds the light travel time from the geocentre to a detector."""
SNR_LOW_HZ = 32.0
_FFT_LENGTH_MULTIPLE = 128
_SNR_FFT_SAMPLES = 4 * SAMPLE_RATE  # a 0.25 Hz grid resolves the noise curves' lines, however short the signal


@dataclass(frozen=True, slots=True)
class SkyPosition:
    """The Earth-fixed direction of a source, and its polarisation angle, in radians."""

    longitude: float
    latitude: float
    polarisation: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> SkyPosition:
        """Draw an isotropic direction and a uniform polarisation angle."""
        return cls(
            longitude=rng.uniform(0, 2 * np.pi),
            latitude=np.arcsin(rng.uniform(-1, 1)),
            polarisation=rng.uniform(0, np.pi),
        )

    def compute_right_ascension(self, gps: float) -> float:
        """Compute the right ascension in radians at GPS time `gps`."""
        return float((self.longitude + erfa.gmst82(*gps_to_julian_date(gps))) % (2 * np.pi))

    def compute_response(self, network: Network) -> tuple[FloatArray, FloatArray]:
        """Compute F+ and Fx, shape (detector, 2), and the delays from the geocentre in seconds, shape (detector,)."""
        tensors = np.array([detector.tensor for detector in network])
        positions = np.array([detector.position for detector in network])
        patterns = compute_antenna_patterns(self.longitude, self.latitude, self.polarisation, tensors)
        delays_s = compute_arrival_delays(self.longitude, self.latitude, positions)
        return np.array(patterns).T, delays_s


def project_waveform(waveform: Waveform, sky: SkyPosition, network: Network) -> ComplexArray:
    """Compute each detector's strain from a source at 10 kpc.

    Returns:
        The unnormalised rfft of the strain at 4096 Hz, shape (detector, frequency). The time series starts
        `PADDING_SAMPLES` before the waveform reaches the geocentre.
    """
    padded_samples = round_up(waveform.strain.shape[1] + 2 * PADDING_SAMPLES, _FFT_LENGTH_MULTIPLE)
    fft_length = _FFT_LENGTH_MULTIPLE * fft.next_fast_len(padded_samples // _FFT_LENGTH_MULTIPLE, real=True)
    patterns, delays_s = sky.compute_response(network)
    spectra: ComplexArray = fft.rfft(patterns @ waveform.strain, fft_length)
    # A time shift is a phase ramp, built as a cumulative product to avoid one complex exponential per bin.
    shift_samples = PADDING_SAMPLES + delays_s[:, np.newaxis] * SAMPLE_RATE
    phase_steps = np.empty_like(spectra)
    phase_steps[:] = np.exp(-2j * np.pi * shift_samples / fft_length)
    phase_steps[:, 0] = 1
    spectra *= phase_steps.cumprod(axis=1, out=phase_steps)
    return spectra


def compute_optimal_snrs(spectra: ComplexArray, network: Network) -> FloatArray:
    """Compute each detector's optimal SNR, sqrt(4 ∫ |h|²/S df) from 32 to 2048 Hz.

    Args:
        spectra: The unnormalised rfft of an even number of strain samples at 4096 Hz, shape (detector, frequency).
        network: The detectors, whose noise curves give the one-sided PSD S.

    Returns:
        SNRs, shape (detector,).
    """
    strain = fft.irfft(spectra)
    fft_length = round_up(strain.shape[1], _SNR_FFT_SAMPLES)
    frequencies = fft.rfftfreq(fft_length, 1 / SAMPLE_RATE)
    is_in_band = frequencies >= SNR_LOW_HZ
    power = np.abs(fft.rfft(strain, fft_length)[:, is_in_band]) ** 2
    psds = np.array([detector.curve(frequencies[is_in_band]) for detector in network])
    snrs: FloatArray = np.sqrt(4 / SAMPLE_RATE / fft_length * (power / psds).sum(axis=1))
    return snrs

"""Injections: waveforms with a sky position, a distance and an arrival time."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from muse_offline.simulation.detectors import Network
from muse_offline.simulation.projection import PADDING_SAMPLES, SkyPosition, compute_optimal_snrs, project_waveform
from muse_offline.waveforms.waveform import REFERENCE_KPC, Waveform
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import ComplexArray, FloatArray


@dataclass(frozen=True, slots=True, kw_only=True)
class Injection:
    waveform_name: str
    """The waveform's name."""
    start: int
    """The sample index at which the signal reaches the geocentre."""
    end: int
    sky: SkyPosition
    distance_kpc: float
    snrs: dict[str, float]
    """The optimal SNR by detector name."""
    spectra: ComplexArray
    """The result of `project_waveform`, scaled to `distance_kpc`."""

    @classmethod
    def draw(
        cls,
        waveform: Waveform,
        network: Network,
        start: int,
        rng: np.random.Generator,
        *,
        distance_kpc: float = REFERENCE_KPC,
        snr: float | None = None,
    ) -> Injection:
        """Draw a sky position, and scale `waveform` to the network SNR `snr` if set, otherwise to `distance_kpc`."""
        sky = SkyPosition.draw(rng)
        spectra = project_waveform(waveform, sky, network)
        snrs = compute_optimal_snrs(spectra, network)
        scale = REFERENCE_KPC / distance_kpc if snr is None else snr / float(np.linalg.norm(snrs))
        return cls(
            waveform_name=waveform.name,
            start=start,
            end=start + waveform.strain.shape[1],
            sky=sky,
            distance_kpc=REFERENCE_KPC / scale,
            snrs={detector.name: float(value * scale) for detector, value in zip(network, snrs, strict=True)},
            spectra=spectra * scale,
        )

    @property
    def snr(self) -> float:
        """The optimal network SNR."""
        return float(np.linalg.norm(list(self.snrs.values())))

    @property
    def padded_range(self) -> range:
        """The sample indices of the projected signal, including its padding."""
        padded_start = self.start - PADDING_SAMPLES
        fft_length = 2 * (self.spectra.shape[1] - 1)
        return range(padded_start, padded_start + fft_length)

    def add_signal(self, strain: FloatArray, strain_start: int, sample_rate: int) -> None:
        """Add the signal in place to `strain`, shape (detector, sample), starting at sample index `strain_start`."""
        upsampling_factor = sample_rate // SAMPLE_RATE
        signal = fft.irfft(self.spectra, len(self.padded_range) * upsampling_factor) * upsampling_factor
        add_at_offset(strain, signal, (self.padded_range.start - strain_start) * upsampling_factor)

    def get_table_row(self) -> list[str | float]:
        """Return a row of `injections.csv`, in the order of `get_injection_columns`."""
        gps_start = self.start / SAMPLE_RATE
        gps_end = self.end / SAMPLE_RATE
        angles = self.sky.compute_right_ascension(gps_start), self.sky.latitude, self.sky.polarisation
        return [self.waveform_name, gps_start, gps_end, self.distance_kpc, *angles, self.snr, *self.snrs.values()]


def get_injection_columns(network: Network) -> list[str]:
    """Return the header of `injections.csv`."""
    columns = ["waveform", "gps_start", "gps_end", "distance_kpc", "right_ascension", "declination", "polarisation"]
    return [*columns, "snr", *(f"snr_{detector.name}" for detector in network)]


def add_at_offset(strain: FloatArray, signal: FloatArray, offset: int) -> None:
    """Add `signal` to `strain` in place from index `offset` of the last axis, dropping what falls outside."""
    start = max(offset, 0)
    end = min(offset + signal.shape[-1], strain.shape[-1])
    if start < end:
        strain[..., start:end] += signal[..., start - offset : end - offset]

import numpy as np
import pycbc.psd
import pytest
from scipy.interpolate import PchipInterpolator

from muse_offline.waveforms.oscillator import Oscillator
from muse_offline.waveforms.phenomenological import Family, Supernova


@pytest.fixture(scope="module")
def supernovae():
    rng = np.random.default_rng(0)
    return [Supernova.draw(Family.SASI, rng) for _ in range(400)]


@pytest.mark.parametrize(
    ("family", "expected_snrs", "expected_energy_fractions"),
    [
        (Family.NO_SASI, [5.3, 8.2, 11.4], [0.012, 0.247, 0.447]),
        (Family.SASI, [7.1, 10.0, 13.2], [0.094, 0.236, 0.404]),
        (Family.SHORT, [6.9, 8.2, 10.2], [0.159, 0.619, 0.189]),
    ],
)
def test_statistics_match_ccphen(family, expected_snrs, expected_energy_fractions):
    """Compare percentiles 10, 50 and 90 of the sky-averaged ET-D SNR at h_rms = 1e-23, and three bands' energies."""
    psd = pycbc.psd.from_string("EinsteinTelescopeP1600143", 4097, 0.5, 10).numpy()
    rng = np.random.default_rng(0)
    snrs = []
    energy_fractions = []
    for _ in range(1000):
        strain = Supernova.draw(family, rng).draw_strain(rng).astype(float) * 1e-23
        energy = (np.abs(np.fft.rfft(strain, 32768) / 16384) ** 2).sum(axis=0)
        snrs.append(np.sqrt(4 * 0.5 * (energy[64:4096] / psd[64:4096]).sum() / 5))
        energy_fractions.append(np.add.reduceat(energy, [64, 500, 2000, 4096])[:3] / energy.sum())
    assert np.percentile(snrs, [50, 90]) == pytest.approx(expected_snrs[1:], rel=0.08)
    assert np.percentile(snrs, 10) == pytest.approx(expected_snrs[0], rel=0.18)  # see docs/reproduction.md
    assert np.mean(energy_fractions, axis=0) == pytest.approx(expected_energy_fractions, abs=0.025)


def test_emission_interval_ranges(supernovae):
    for supernova in supernovae:
        assert 0 <= supernova.start_s <= 0.25
        assert supernova.start_s + 0.4 <= supernova.end_s <= 1.5


def test_frequency_tracks_match_scipy_pchip(supernovae):
    times = np.linspace(0, 1.5, 31)
    for supernova in supernovae:
        for oscillator in supernova.oscillators:
            pchip = PchipInterpolator(oscillator.knot_times, oscillator.knot_frequencies)
            np.testing.assert_allclose(oscillator.compute_frequencies(times), pchip(times))


def test_h_rms_distribution(supernovae):
    log_amplitudes = np.log10([supernova.h_rms for supernova in supernovae])
    assert (log_amplitudes.mean(), log_amplitudes.std()) == pytest.approx((-23, 0.4), abs=0.06)


def test_power_above_nyquist_is_not_aliased():
    supernova = Supernova(Family.NO_SASI, 0, 1, 1e-23, (Oscillator((0, 1, 2), (3500,) * 3, 10),))
    assert supernova.draw_waveform(np.random.default_rng(0)).h_rms < 0.2e-23  # aliasing would give 1e-23

import numpy as np
import pytest
from scipy import signal

from muse_offline.waveforms.oscillator import Oscillator

RISING_OSCILLATOR = Oscillator((0, 0.5, 1.5), (100, 2000, 4000), 5)
STATIONARY_PARAMETERS = pytest.mark.parametrize(("centre_hz", "quality_factor"), [(120, 8), (900, 2)])


def draw_stationary_strain(centre_hz, quality_factor):
    return Oscillator((0, 1, 2), (centre_hz,) * 3, quality_factor).draw_strain(0, 100, np.random.default_rng(0))


@pytest.fixture(scope="module")
def mean_power():
    """The mean of h+² and hx² along a rising frequency track, shape (2, sample)."""
    rng = np.random.default_rng(0)
    return np.mean([RISING_OSCILLATOR.draw_strain(0, 1.5, rng) ** 2 for _ in range(300)], axis=0)


@STATIONARY_PARAMETERS
def test_psd_has_two_pole_shape(centre_hz, quality_factor):
    frequencies, psd = signal.welch(draw_stationary_strain(centre_hz, quality_factor), 16384, nperseg=8192)
    denominator = (centre_hz**2 - frequencies**2) ** 2 + (frequencies * centre_hz / quality_factor) ** 2
    expected = 2 * centre_hz / (np.pi * quality_factor) * frequencies**2 / denominator
    band_ratios = (psd.sum(axis=0)[16:1016] / expected[16:1016]).reshape(-1, 20).mean(axis=1)
    np.testing.assert_allclose(band_ratios, 1, atol=0.12)


@STATIONARY_PARAMETERS
def test_polarisations_are_uncorrelated(centre_hz, quality_factor):
    np.testing.assert_allclose(np.cov(draw_stationary_strain(centre_hz, quality_factor)), np.eye(2) / 2, atol=0.02)


def test_rms_is_constant_along_rising_track(mean_power):
    np.testing.assert_allclose(mean_power.sum(axis=0).reshape(6, -1).mean(axis=1), 1, atol=0.06)


def test_strain_is_tapered_to_zero(mean_power):
    assert mean_power[:, [0, -1]].max() == 0

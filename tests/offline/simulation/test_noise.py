import numpy as np
import pycbc.noise
import pytest
from scipy import signal

from muse_offline.simulation.noise import ColouredNoise
from support.pycbc_reference import DETECTORS_BY_NAME, create_pycbc_psd
from support.strain import ET_NETWORK, SAMPLE_RATE, make_coloured_noise


@pytest.mark.parametrize("name", [ET_NETWORK[0].name, "H1", "V1"])
def test_psd_matches_pycbc_noise(name):
    detector = DETECTORS_BY_NAME[name]
    pycbc_noise = pycbc.noise.noise_from_psd(512 * SAMPLE_RATE, 1 / SAMPLE_RATE, create_pycbc_psd(detector, 64), seed=1)
    noises = np.array([make_coloured_noise(512, detector), pycbc_noise.numpy()])
    _, (actual_psd, expected_psd) = signal.welch(noises, SAMPLE_RATE, nperseg=2 * SAMPLE_RATE)
    band_ratios = np.exp(np.log(actual_psd / expected_psd)[64:-1].reshape(-1, 32).mean(axis=1))
    assert band_ratios.mean() == pytest.approx(1, abs=0.005)
    np.testing.assert_allclose(band_ratios, 1, atol=0.08)


def test_samples_are_independent_of_chunk_length():
    noise = ColouredNoise(ET_NETWORK[0].curve, SAMPLE_RATE, np.random.default_rng(0))
    chunks = [noise.fill_samples(np.empty(7 * SAMPLE_RATE)) for _ in range(9)]
    np.testing.assert_array_equal(np.concatenate(chunks), make_coloured_noise(63))

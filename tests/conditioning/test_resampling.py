import numpy as np
import pytest

from muse_online.conditioning.resampling import Resampler
from support.strain import SAMPLE_RATE


@pytest.mark.parametrize(("frequency_hz", "expected_gain"), [(100, 1), (1900, 1), (2400, 0), (7000, 0)])
def test_passband_and_stopband_gain(frequency_hz, expected_gain):
    sinusoid = np.sin(2 * np.pi * frequency_hz * np.arange(2 * 16384) / 16384)
    decimated = Resampler(16384).resample_strain(sinusoid)
    assert np.sqrt(2) * decimated[-SAMPLE_RATE:].std() == pytest.approx(expected_gain, abs=1e-4)


@pytest.mark.parametrize("rate", [1024, 2048])
def test_interpolation_preserves_sinusoid_without_image(rate):
    sinusoid = np.sin(2 * np.pi * 400 * np.arange(2 * rate) / rate)
    amplitudes = np.abs(np.fft.rfft(Resampler(rate).resample_strain(sinusoid)[-SAMPLE_RATE:])) * 2 / SAMPLE_RATE
    np.testing.assert_allclose(amplitudes, np.arange(len(amplitudes)) == 400, atol=1e-3)

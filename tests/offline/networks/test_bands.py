import numpy as np
import pytest
import torch

from muse_offline.networks.bands import BandPower
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import compute_spectrogram


@pytest.mark.parametrize("brief_length", [0, 64])
def test_band_power_of_noise_has_zero_mean_and_unit_variance(brief_length):
    settings = ConditioningSettings(brief_length=brief_length)
    noise = np.random.default_rng(0).standard_normal(300 * 4096, np.float32)
    band_power = BandPower(settings)(torch.from_numpy(compute_spectrogram(noise, settings))).numpy()
    np.testing.assert_allclose(band_power.mean(axis=0), 0, atol=0.15)
    np.testing.assert_allclose(band_power.std(axis=0), 1, atol=0.15)

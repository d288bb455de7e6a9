import numpy as np
import pytest
from scipy import signal

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import compute_spectrogram
from support.strain import SAMPLE_RATE


@pytest.mark.parametrize(("window_name", "hann_exponent"), [("hann", 1), ("sine", 0.5)])
def test_main_and_short_stfts_agree_with_scipy(window_name, hann_exponent):
    def compute_expected_power(samples, length):
        window = signal.get_window("hann", length) ** hann_exponent
        _, _, psd = signal.spectrogram(samples, SAMPLE_RATE, window, noverlap=length // 2, detrend=False)
        return psd.T * SAMPLE_RATE / 2

    settings = ConditioningSettings(stft_window=window_name)
    samples = np.random.default_rng(0).normal(size=settings.window_input_samples).astype("f4")
    power = compute_spectrogram(samples, settings) ** 2
    assert power.shape == (129, 129 + 4 * 33)
    assert not power[:, :2].any()
    np.testing.assert_allclose(power[:, 2:128], compute_expected_power(samples, 256)[:, 2:-1], atol=1e-4)
    short_power = power[:, 129:].reshape(-1, 33)
    expected_short_power = compute_expected_power(samples[48:], 64)[: len(short_power)]
    np.testing.assert_allclose(short_power[:, 1:-1], expected_short_power[:, 1:-1], atol=1e-4)

import numpy as np
import pytest
from scipy import signal

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.whitening import Whitener
from muse_online.core.strain import Block
from support.strain import GPS_START, SAMPLE_RATE, make_coloured_noise


def whiten_strain(whitener, strain, start_gps=GPS_START):
    return whitener.whiten_block(start_gps * SAMPLE_RATE, Block(strain, SAMPLE_RATE))


def estimate_log_psd(strain):
    """Return the estimate from all of `strain`. Updates every second include the last one, whatever the duration."""
    return whiten_strain(Whitener(ConditioningSettings(psd_update=1)), strain).filters[-1].log_psd


def test_psd_agrees_with_welch():
    strain = make_coloured_noise(50)
    _, welch_psd = signal.welch(strain, SAMPLE_RATE, nperseg=4 * SAMPLE_RATE, noverlap=3 * SAMPLE_RATE)
    band_ratios = (welch_psd / np.exp(estimate_log_psd(strain)))[128:-1].reshape(-1, 128).mean(axis=1)
    assert band_ratios.mean() == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(band_ratios, 1, atol=0.1)


@pytest.mark.parametrize("duration_s", [20, 50])
@pytest.mark.parametrize("amplitude", [1e-20, 1e-15])
def test_psd_is_robust_to_glitch(duration_s, amplitude):
    strain = make_coloured_noise(duration_s)
    with_glitch = strain.copy()
    with_glitch[12 * SAMPLE_RATE : 12 * SAMPLE_RATE + 400] += amplitude * np.random.default_rng(1).normal(size=400)
    log_ratios = (estimate_log_psd(with_glitch) - estimate_log_psd(strain))[128:]
    assert abs(log_ratios.mean()) < 0.01
    assert np.median(np.abs(log_ratios)) < 0.03


@pytest.mark.parametrize(("gap_s", "warm_up_s"), [(10, 4), (11, 8)])
def test_psd_is_retained_only_up_to_max_gap(gap_s, warm_up_s):
    whitener = Whitener(ConditioningSettings())
    whiten_strain(whitener, make_coloured_noise(60))
    whitened = whiten_strain(whitener, make_coloured_noise(20, seed=1), GPS_START + 60 + gap_s)
    assert len(whitened.samples) == (20 - warm_up_s) * SAMPLE_RATE

import numpy as np
import pytest
from scipy import signal

from muse_online.conditioning.band_limit import FULL_BAND_HZ, generate_fill_noise
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import compute_spectrogram
from muse_online.conditioning.whitening import Whitener
from muse_online.core.strain import Block
from support.resampling import BAND_LIMITED_FORMS, limit_band
from support.strain import GPS_START, SAMPLE_RATE, make_coloured_noise

SETTINGS = ConditioningSettings()
START = GPS_START * SAMPLE_RATE


def whiten_block(block):
    return Whitener(SETTINGS).whiten_block(START, block)


def get_band_edges(strain):
    return {item.band_edge_hz for item in whiten_block(Block(strain, SAMPLE_RATE)).filters}


@pytest.fixture(scope="module")
def noise():
    return make_coloured_noise(24)


@pytest.mark.parametrize("rate", [1024, 2048])
@pytest.mark.parametrize("form", BAND_LIMITED_FORMS)
def test_whitened_noise_is_white_across_band_edge(noise, form, rate):
    whitened = whiten_block(limit_band(noise, rate, form))
    assert all(0.9 * rate / 2 < item.band_edge_hz <= rate / 2 for item in whitened.filters)
    power = compute_spectrogram(whitened.samples, SETTINGS)[:, 4:128] ** 2
    np.testing.assert_allclose(power.mean(axis=0).reshape(-1, 4).mean(axis=1), 1, atol=0.12)


def test_low_passed_strain_is_band_limited(noise):
    lowpass = signal.butter(16, 1200, fs=SAMPLE_RATE, output="sos")
    assert all(1200 < edge_hz < 1400 for edge_hz in get_band_edges(signal.sosfilt(lowpass, noise[: 12 * SAMPLE_RATE])))


@pytest.mark.parametrize(
    "sections",
    [
        signal.cheby1(8, 0.05, 1638, fs=SAMPLE_RATE, output="sos"),
        signal.butter(8, (450, 550), "bandstop", fs=SAMPLE_RATE, output="sos"),
        signal.butter(8, 100, "highpass", fs=SAMPLE_RATE, output="sos"),
    ],
    ids=["anti_aliasing", "notch", "highpass"],
)
def test_ordinary_filters_leave_full_band(noise, sections):
    assert get_band_edges(signal.sosfilt(sections, noise[: 12 * SAMPLE_RATE])) == {FULL_BAND_HZ}


def test_output_is_independent_of_block_boundaries(noise):
    block = limit_band(noise[: 12 * SAMPLE_RATE], 1024, "native")
    whitener = Whitener(SETTINGS)
    stride_samples = 3 * SAMPLE_RATE // 16
    parts = [
        whitener.whiten_block(START + offset, Block(block.get_samples(offset, offset + stride_samples), 1024)).samples
        for offset in range(0, 12 * SAMPLE_RATE, stride_samples)
    ]
    np.testing.assert_allclose(np.concatenate(parts), whiten_block(block).samples, atol=1e-4)


def test_fill_noise_is_independent_between_detectors_and_seconds():
    noises = [generate_fill_noise(START, START + 4 * SAMPLE_RATE, 512, index) for index in range(3)]
    correlations = np.corrcoef(np.reshape(noises, (-1, SAMPLE_RATE)))
    np.testing.assert_allclose(correlations, np.eye(12), atol=0.08)

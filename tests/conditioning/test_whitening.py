from functools import cache

import numpy as np
import pycbc.filter
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycbc.types import FrequencySeries, TimeSeries
from scipy import signal

from muse_offline.simulation.detectors import NETWORKS
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import StreamingSpectrogram, compute_spectrogram
from muse_online.conditioning.whitening import Whitener
from muse_online.core.strain import Block
from support.strain import ET_NETWORK, GPS_START, SAMPLE_RATE, make_coloured_noise

SETTINGS = ConditioningSettings()
HANFORD = NETWORKS["ligo-hl"][0]


def whiten_strain(strain, rate=SAMPLE_RATE, start_gps=GPS_START):
    return Whitener(SETTINGS).whiten_block(start_gps * SAMPLE_RATE, Block(strain, rate)).samples


def compute_pixel_power(whitened, settings=SETTINGS):
    """Return the main STFT's power (column, row), in the rows above the highpass."""
    return compute_spectrogram(whitened, settings)[:, 3 : settings.row_count] ** 2


@pytest.fixture(scope="module")
def get_whitened_noise():
    """A cached function that returns noise and its whitened samples."""

    @cache
    def get_whitened_noise(duration_s, detector, rate):
        noise = make_coloured_noise(duration_s, detector, rate)
        return noise, whiten_strain(noise, rate)

    return get_whitened_noise


@pytest.mark.parametrize("rate", [4096, 16384])
def test_noise_has_unit_variance_in_every_row(rate):
    power = compute_pixel_power(whiten_strain(make_coloured_noise(600, rate=rate), rate))
    np.testing.assert_allclose(power.mean(axis=0), 1, atol=0.05)


def test_incomplete_psd_lowers_variance_by_one_percent():
    hann_settings = ConditioningSettings(stft_window="hann")
    power = [
        compute_pixel_power(whiten_strain(make_coloured_noise(12, seed=seed)), hann_settings) for seed in range(40)
    ]
    row_power = np.mean(power, axis=(0, 1))
    assert row_power.mean() == pytest.approx(0.99, abs=0.007)
    np.testing.assert_allclose(row_power, 1, atol=0.1)


def test_strong_lines_leave_no_excess_in_any_row_or_update_phase():
    times = np.arange(600 * SAMPLE_RATE) / SAMPLE_RATE
    lines = sum(1e-20 * np.sin(2 * np.pi * frequency * times) for frequency in (7.3, 36.7, 60, 501.13, 1003.88))
    power = compute_pixel_power(whiten_strain(make_coloured_noise(600) + lines))[48 * 32 :]
    assert power.mean(axis=0).max() < 1.05
    phase_power = power[: len(power) // 256 * 256].reshape(-1, 256, power.shape[1]).mean(axis=(0, 2))
    assert phase_power.max() < 1.05 * phase_power.mean()


@pytest.mark.parametrize(("detector", "rate"), [(ET_NETWORK[0], 4096), (ET_NETWORK[0], 16384), (HANFORD, 4096)])
@pytest.mark.parametrize("family", list(Family))
def test_whitened_snr_agrees_with_pycbc(get_whitened_noise, detector, rate, family):
    waveform = np.pad(draw_waveform(family, np.random.default_rng(3)).strain[0], (512, 0))
    waveform = np.pad(waveform, (0, 8 * SAMPLE_RATE - len(waveform)))
    psd = FrequencySeries(detector.curve(np.arange(4 * SAMPLE_RATE + 1) / 8), 1 / 8)
    waveform *= 30 / pycbc.filter.sigma(TimeSeries(waveform, 1 / SAMPLE_RATE), psd, low_frequency_cutoff=32)
    noise, whitened_noise = get_whitened_noise(64, detector, rate)
    strain = noise + np.pad(signal.resample(waveform, 8 * rate), (56 * rate, 0))
    assert np.linalg.norm(whiten_strain(strain, rate) - whitened_noise) == pytest.approx(30, rel=0.03)


def test_impulse_response_is_causal_with_low_latency():
    strain = make_coloured_noise(20)
    with_impulse = strain.copy()
    with_impulse[15 * SAMPLE_RATE + 100] += 1e-21
    energy = (whiten_strain(with_impulse) - whiten_strain(strain))[: 8 * SAMPLE_RATE] ** 2
    impulse_index = 7 * SAMPLE_RATE + 100  # the output starts after 8 s of warm-up
    assert energy[:impulse_index].sum() < 1e-9 * energy.sum()
    assert energy[impulse_index:][:20].sum() > 0.9 * energy.sum()


@given(boundaries=st.lists(st.integers(1, 16 * 60 - 1), max_size=12, unique=True), rate=st.sampled_from([4096, 16384]))
def test_columns_are_independent_of_block_boundaries(get_whitened_noise, boundaries, rate):
    strain, expected_whitened = get_whitened_noise(60, ET_NETWORK[0], rate)
    whitener = Whitener(SETTINGS)
    spectrogram = StreamingSpectrogram(SETTINGS)
    columns = []
    sample_index = GPS_START * SAMPLE_RATE
    for samples in np.split(strain, sorted(boundary * rate // 16 for boundary in boundaries)):
        whitened = whitener.whiten_block(sample_index, Block(samples, rate))
        sample_index += len(samples) * SAMPLE_RATE // rate
        columns.append(spectrogram.compute_columns(sample_index, whitened.samples))
    np.testing.assert_allclose(np.concatenate(columns), compute_spectrogram(expected_whitened, SETTINGS), atol=1e-4)


def test_output_depends_only_on_last_minute():
    strain = make_coloured_noise(120)
    from_late_start = whiten_strain(strain[37 * SAMPLE_RATE :], start_gps=GPS_START + 37)
    compared = slice(-24 * SAMPLE_RATE, None)
    np.testing.assert_allclose(from_late_start[compared], whiten_strain(strain)[compared], atol=1e-4)

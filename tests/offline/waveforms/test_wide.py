import numpy as np
import pytest

from muse_offline.waveforms.phenomenological import Family, draw_waveform


@pytest.fixture(scope="module")
def waveforms():
    rng = np.random.default_rng(0)
    return [draw_waveform(Family.WIDE, rng) for _ in range(400)]


def classify_morphology(waveform):
    power = (waveform.strain**2).sum(axis=0)
    spectrum = (abs(np.fft.rfft(waveform.strain, 16384)) ** 2).sum(axis=0)
    fraction_below_250_hz = spectrum[: 4 * 250].sum() / spectrum.sum()
    fraction_in_first_40_ms = power[:164].sum() / power.sum()
    return {
        "short": waveform.duration_s < 0.3,
        "long": waveform.duration_s > 1.5,
        "low_frequency": fraction_below_250_hz > 0.5,
        "high_frequency": fraction_below_250_hz < 0.05,
        "bounce_dominated": fraction_in_first_40_ms > 0.8,
        "linearly_polarised": not waveform.strain[1].any(),
    }


def test_waveforms_start_and_end_near_zero(waveforms):
    for waveform in waveforms:
        power = (waveform.strain**2).sum(axis=0)
        assert power[[0, -1]].max() < 1e-2 * power.max()


def test_prior_covers_all_morphologies(waveforms):
    classifications = [classify_morphology(waveform) for waveform in waveforms]
    for morphology in classifications[0]:
        assert np.mean([classification[morphology] for classification in classifications]) > 0.03, morphology

import numpy as np
import pycbc.filter
import pytest
from pycbc.types import FrequencySeries, TimeSeries
from scipy.signal import periodogram

from muse_offline.simulation.artifacts import ArtifactGenerator
from muse_offline.simulation.glitches import TRAINING_GLITCHES
from muse_offline.simulation.settings import ArtifactSettings
from support.strain import ET_NETWORK, GPS_START, SAMPLE_RATE


def create_generator(**settings):
    return ArtifactGenerator(ArtifactSettings(**settings), ET_NETWORK[0], np.random.default_rng(0))


def generate_strain(generator, duration_s, gps_start=GPS_START, baseline=0.0, sample_rate=SAMPLE_RATE):
    """Apply the artifacts to a constant `baseline`."""
    strain = np.full(duration_s * sample_rate, baseline)
    generator.apply_artifacts(strain, gps_start, sample_rate)
    return strain


@pytest.fixture(scope="module")
def glitches():
    """One day of glitches, at one per minute."""
    return create_generator(glitches=1).list_artifacts(GPS_START, GPS_START + 86400)


def test_artifacts_are_independent_of_stride_boundaries():
    generator = create_generator(glitches=20, drift=0.1, lines=2, lock_losses=8)
    chunks = [generate_strain(generator, 3, GPS_START + second, 1e-22) for second in range(0, 300, 3)]
    expected = generate_strain(generator, 300, baseline=1e-22)
    np.testing.assert_allclose(np.concatenate(chunks), expected, atol=1e-30)
    assert 0 < np.isnan(expected).mean() < 1


def test_glitch_rate(glitches):
    assert len(glitches) == pytest.approx(1440, abs=110)


def test_glitch_kinds_are_held_out_from_training(glitches):
    kinds = {glitch.kind for glitch in glitches}
    assert kinds == {"spike", "koi_fish", "helix", "chirp", "mains", "crackle", "offset"}
    assert kinds.isdisjoint(glitch_class.name for glitch_class in TRAINING_GLITCHES)


def test_glitch_snrs_are_log_uniform(glitches):
    assert np.quantile([glitch.snr for glitch in glitches], [0, 0.5, 1]) == pytest.approx([8, 89, 1000], rel=0.2)


@pytest.mark.parametrize("sample_rate", [4096, 16384])
def test_glitch_snr_matches_pycbc(sample_rate):
    generator = create_generator(glitches=0.1)
    psd = FrequencySeries(ET_NETWORK[0].curve(np.arange(4 * sample_rate + 1) / 8).clip(1e-60), 1 / 8)
    for glitch in generator.list_artifacts(GPS_START, GPS_START + 6000):
        strain = generate_strain(generator, 8, int(glitch.gps_start) - 4, sample_rate=sample_rate)
        snr = pycbc.filter.sigma(TimeSeries(strain, 1 / sample_rate), psd, 32, 2048)
        assert snr == pytest.approx(glitch.snr, rel=0.03)


def test_amplitude_drift_rms():
    generator = create_generator(drift=0.1)
    gains = [generate_strain(generator, 1, GPS_START + second, 1.0)[0] for second in range(0, 200_000, 199)]
    assert np.std(np.log(gains)) == pytest.approx(0.1, rel=0.15)


def test_line_drifts_and_stays_narrow():
    generator = create_generator(lines=1)
    peaks_hz = []
    for second in range(0, 6000, 300):
        frequencies, power = periodogram(generate_strain(generator, 8, GPS_START + second), SAMPLE_RATE, "hann")
        peak_hz = frequencies[power.argmax()]
        assert power[np.abs(frequencies - peak_hz) < 0.5].sum() > 0.999 * power.sum()
        peaks_hz.append(peak_hz)
    assert 0.4 < np.std(peaks_hz) < 2

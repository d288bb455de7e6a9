import lal
import numpy as np
import pytest
from pycbc.types import TimeSeries

from muse_offline.simulation.detectors import NETWORKS
from muse_offline.simulation.projection import PADDING_SAMPLES, SkyPosition, project_waveform
from muse_offline.waveforms.waveform import Waveform
from support.pycbc_reference import DETECTORS_BY_NAME, create_pycbc_detector
from support.strain import GPS_START, SAMPLE_RATE


@pytest.mark.parametrize("name", DETECTORS_BY_NAME)
def test_response_matches_pycbc(name):
    detector = DETECTORS_BY_NAME[name]
    reference = create_pycbc_detector(detector)
    rng = np.random.default_rng(0)
    for _ in range(10):
        sky = SkyPosition.draw(rng)
        direction = sky.compute_right_ascension(GPS_START), sky.latitude
        (patterns,), (delay_s,) = sky.compute_response([detector])
        assert patterns == pytest.approx(reference.antenna_pattern(*direction, sky.polarisation, GPS_START), abs=2e-3)
        assert delay_s == pytest.approx(reference.time_delay_from_earth_center(*direction, GPS_START), abs=2e-6)


def test_projected_waveform_matches_pycbc():
    times = np.arange(SAMPLE_RATE) / SAMPLE_RATE - 0.5
    strain = np.exp(-((times / 0.02) ** 2)) * np.array([np.cos(2000 * times), 0.5 * np.sin(1500 * times)])
    polarisations = [TimeSeries(samples, 1 / SAMPLE_RATE, epoch=lal.LIGOTimeGPS(GPS_START)) for samples in strain]
    sky = SkyPosition(1.0, -0.4, 0.7)
    angles = sky.compute_right_ascension(GPS_START + 0.5), sky.latitude, sky.polarisation
    network = NETWORKS["ligo-virgo"]
    projections = np.fft.irfft(project_waveform(Waveform("", strain), sky, network))
    for detector, actual in zip(network, projections, strict=True):
        expected = create_pycbc_detector(detector).project_wave(*polarisations, *angles)
        offset = round(float(GPS_START - expected.start_time) * SAMPLE_RATE)
        np.testing.assert_allclose(
            actual[PADDING_SAMPLES + 1000 :][:2000], expected.numpy()[offset + 1000 :][:2000], atol=5e-3
        )

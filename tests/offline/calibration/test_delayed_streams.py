import numpy as np
import pytest

from muse_offline.calibration.delayed_streams import condition_simulated_noise
from muse_offline.simulation.detectors import NETWORKS
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.core.gps_time import SAMPLE_RATE

SETTINGS = ConditioningSettings()


@pytest.fixture(scope="module")
def strides():
    return list(condition_simulated_noise(NETWORKS["et-triangle"], SETTINGS, np.random.default_rng(0), 240))


@pytest.fixture(scope="module")
def delay_columns(strides):
    """The delay between each detector and the next."""
    return np.diff([detector.first_valid_column for detector in strides[-1].detectors.values()])


def test_delays_exceed_psd_memory(delay_columns):
    min_delay_s = delay_columns.min() * SETTINGS.stft_hop / SAMPLE_RATE
    assert min_delay_s > SETTINGS.psd_duration + SETTINGS.psd_update + 6


def test_detectors_are_delayed_copies_of_one_stream(strides, delay_columns):
    magnitudes = np.hstack([stride.magnitudes for stride in strides])
    for index, delay in enumerate(delay_columns):
        np.testing.assert_array_equal(magnitudes[index + 1, delay:], magnitudes[index, :-delay])

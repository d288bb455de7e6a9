"""Convert simulated detectors to PyCBC's types, for comparisons with PyCBC."""

import numpy as np
import pycbc.detector
from pycbc.types import FrequencySeries

from muse_offline.simulation.detectors import NETWORKS
from support.strain import SAMPLE_RATE

DETECTORS_BY_NAME = {detector.name: detector for network in NETWORKS.values() for detector in network}


def create_pycbc_detector(detector):
    """Use LAL's geometry for LIGO and Virgo, and register any other detector's."""
    if detector.name not in ("H1", "L1", "V1"):
        x_azimuth, y_azimuth = np.radians(detector.arms)
        longitude, latitude = np.radians([detector.longitude, detector.latitude])
        pycbc.detector.add_detector_on_earth(detector.name, longitude, latitude, yangle=y_azimuth, xangle=x_azimuth)
    return pycbc.detector.Detector(detector.name, reference_time=None)


def create_pycbc_psd(detector, duration_s):
    """Sample the noise curve above 5 Hz, at the frequency resolution of `duration_s`."""
    frequencies = np.arange(duration_s * SAMPLE_RATE // 2 + 1) / duration_s
    return FrequencySeries(detector.curve(frequencies) * (frequencies > 5), 1 / duration_s)

import lal
import numpy as np
import pytest

from muse_online.core.antenna import compute_antenna_patterns, compute_arrival_delays, compute_local_frame

GPS_TIME = lal.LIGOTimeGPS(1_300_000_000)
GMST = lal.GreenwichMeanSiderealTime(GPS_TIME)
LAL_DETECTORS = [lal.cached_detector_by_prefix[name] for name in ("H1", "L1", "V1", "E1")]


@pytest.fixture(scope="module")
def directions():
    """Longitudes, latitudes and polarisation angles of 50 sources, two of them at the poles."""
    rng = np.random.default_rng(0)
    latitudes = np.arcsin([-1, 1, *rng.uniform(-1, 1, 48)])
    return rng.uniform(0, 2 * np.pi, 50), latitudes, rng.uniform(0, np.pi, 50)


def test_antenna_patterns_match_lal(directions):
    tensors = np.array([detector.response for detector in LAL_DETECTORS], dtype=float)
    expected = [
        [lal.ComputeDetAMResponse(detector.response, longitude + GMST, *angles, GMST) for detector in LAL_DETECTORS]
        for longitude, *angles in zip(*directions, strict=True)
    ]
    patterns = np.stack(compute_antenna_patterns(*directions, tensors), axis=-1)
    np.testing.assert_allclose(patterns, np.array(expected), rtol=0, atol=1e-9, strict=True)


def test_arrival_delays_match_lal(directions):
    longitudes, latitudes, _ = directions
    locations_m = np.array([detector.location for detector in LAL_DETECTORS])
    expected = [
        [lal.TimeDelayFromEarthCenter(location, longitude + GMST, latitude, GPS_TIME) for location in locations_m]
        for longitude, latitude in zip(longitudes, latitudes, strict=True)
    ]
    delays_s = compute_arrival_delays(longitudes, latitudes, locations_m / lal.C_SI)
    np.testing.assert_allclose(delays_s, np.array(expected), rtol=0, atol=1e-11, strict=True)


def test_local_frame_at_zero_latitude_and_longitude():
    np.testing.assert_array_equal(compute_local_frame(0.0, 0.0), [[1, 0, 0], [0, 0, 1], [0, 1, 0]])


def test_batched_local_frame_matches_scalar(directions):
    longitudes, latitudes, _ = directions
    expected = np.stack([compute_local_frame(*angles) for angles in zip(longitudes, latitudes, strict=True)], axis=1)
    np.testing.assert_allclose(compute_local_frame(longitudes, latitudes), expected, atol=1e-15, strict=True)

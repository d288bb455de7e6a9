import lal
import numpy as np
import pytest

from muse_online.core.detectors import KNOWN_SITES, DetectorGeometry
from muse_online.errors import MuseError

LAL_NAMES = ["H1", "L1", "V1"]


@pytest.mark.parametrize("name", LAL_NAMES)
def test_position_matches_lal(name):
    error_m = np.linalg.norm(KNOWN_SITES[name].position * lal.C_SI - lal.cached_detector_by_prefix[name].location)
    elevation_m = lal.cached_detector_by_prefix[name].frDetector.vertexElevation  # which the geometry omits
    assert error_m == pytest.approx(abs(elevation_m), abs=0.5)


@pytest.mark.parametrize("name", LAL_NAMES)
def test_tensor_matches_lal(name):
    """LAL includes the tilt of the arms, which is under 1 mrad."""
    np.testing.assert_allclose(KNOWN_SITES[name].tensor, lal.cached_detector_by_prefix[name].response, atol=1e-3)


def test_triangle_has_null_stream():
    tensors = [KNOWN_SITES[name].tensor for name in ("ET1_SARD", "ET2_SARD", "ET3_SARD")]
    np.testing.assert_allclose(np.sum(tensors, axis=0), 0, atol=2e-3)


def test_equality_ignores_computed_arrays():
    first, second = (DetectorGeometry(**KNOWN_SITES["H1"].model_dump()) for _ in range(2))
    np.testing.assert_array_equal(first.tensor, second.tensor)
    np.testing.assert_array_equal(first.position, second.position)
    assert first == second


@pytest.mark.parametrize(("key", "value"), [("name", "hanford"), ("latitude", 91), ("arms", [0])])
def test_invalid_geometry_is_rejected(key, value):
    with pytest.raises(MuseError, match=f"site.toml: {key}"):
        DetectorGeometry.from_values(KNOWN_SITES["H1"].model_dump() | {key: value}, "site.toml")

"""Detector geometry, and the table of known sites."""

from functools import lru_cache

import erfa
import numpy as np
from pydantic import Field

from muse_online.core.antenna import compute_local_frame
from muse_online.utils.arrays import FloatArray
from muse_online.utils.schema import Schema

SPEED_OF_LIGHT_M_S = 299_792_458.0
_ERFA_WGS84 = 1


class DetectorGeometry(Schema):
    """The location and orientation of an interferometer with horizontal arms, at zero elevation."""

    name: str = Field(pattern=r"^[A-Z][A-Z0-9_]*[0-9][A-Z0-9_]*$", max_length=64)
    """Detector name, which is the prefix of its channel names."""
    latitude: float = Field(ge=-90, le=90)
    """Geodetic latitude of the vertex, in degrees north."""
    longitude: float = Field(ge=-360, le=360)
    """Longitude of the vertex, in degrees east."""
    arms: tuple[float, float]
    """Azimuths of the x and y arms, in degrees clockwise from North."""

    @property
    def position(self) -> FloatArray:
        """The Earth-fixed position of the vertex on the WGS 84 ellipsoid, in light seconds, shape (3,)."""
        return _compute_position(self.longitude, self.latitude)

    @property
    def tensor(self) -> FloatArray:
        """The Earth-fixed response tensor (x⊗x - y⊗y) / 2 of the arms' unit vectors, shape (3, 3)."""
        return _compute_tensor(self.longitude, self.latitude, self.arms)


# Arrays are cached outside the model: pydantic's `==` compares `__dict__`, and raises if that holds an array.
@lru_cache
def _compute_position(longitude_deg: float, latitude_deg: float) -> FloatArray:
    position_m = erfa.gd2gc(_ERFA_WGS84, np.radians(longitude_deg), np.radians(latitude_deg), 0)
    position: FloatArray = position_m / SPEED_OF_LIGHT_M_S
    position.flags.writeable = False
    return position


@lru_cache
def _compute_tensor(longitude_deg: float, latitude_deg: float, azimuths_deg: tuple[float, float]) -> FloatArray:
    _, north, east = compute_local_frame(np.radians(longitude_deg), np.radians(latitude_deg))
    x_arm, y_arm = (np.cos(azimuth) * north + np.sin(azimuth) * east for azimuth in np.radians(azimuths_deg))
    tensor: FloatArray = (np.outer(x_arm, x_arm) - np.outer(y_arm, y_arm)) / 2
    tensor.flags.writeable = False
    return tensor


# The Einstein Telescope's names and geometry are from gwmock; LIGO's and Virgo's are from LAL.
KNOWN_SITES = {
    name: DetectorGeometry(name=name, latitude=latitude, longitude=longitude, arms=arms)
    for name, latitude, longitude, arms in [
        ("H1", 46.455147, -119.407657, (324.0006, 234.0006)),
        ("L1", 30.562894, -90.774240, (252.2835, 162.2835)),
        ("V1", 43.631414, 10.504497, (19.4326, 289.4326)),
        ("ET1_2L_MISALIGNED_SARD", 40.516667, 9.416667, (19.4326, 109.4326)),
        ("ET2_2L_MISALIGNED_EMR", 50.723056, 5.920556, (64.4326, 154.4326)),
        ("ET1_2L_ALIGNED_SARD", 40.516667, 9.416667, (19.4326, 109.4326)),
        ("ET2_2L_ALIGNED_EMR", 50.723056, 5.920556, (19.4326, 109.4326)),
        ("ET1_SARD", 40.516667, 9.416667, (19.4326, 319.4326)),
        ("ET2_SARD", 40.601582, 9.455974, (259.4582, 199.4582)),
        ("ET3_SARD", 40.585049, 9.339850, (139.3827, 79.3826)),
    ]
}
"""Geometry by detector name."""

"""Antenna patterns and arrival-time delays, batched over sky directions and detectors.

Vectors are Earth-fixed: x points to latitude 0 and longitude 0, and z to the North Pole. Angles may also be scalars,
in which case the results have no direction axis.
"""

import numpy as np

from muse_online.utils.arrays import FloatArray

type Angles = float | FloatArray


def compute_local_frame(longitude: Angles, latitude: Angles) -> FloatArray:
    """Compute the Earth-fixed unit vectors that point up, north and east.

    Args:
        longitude: Earth-fixed longitude in radians, shape (direction,).
        latitude: Latitude in radians, shape (direction,).

    Returns:
        Up, north and east along the first axis, shape (3, direction, 3).
    """
    cos_longitude, sin_longitude = np.cos(longitude), np.sin(longitude)
    cos_latitude, sin_latitude = np.cos(latitude), np.sin(latitude)
    up = [cos_latitude * cos_longitude, cos_latitude * sin_longitude, sin_latitude]
    north = [-sin_latitude * cos_longitude, -sin_latitude * sin_longitude, cos_latitude]
    east = [-sin_longitude, cos_longitude, 0 * cos_longitude]
    return np.array([up, north, east]).swapaxes(1, -1)


def compute_antenna_patterns(
    longitude: Angles, latitude: Angles, polarisation_angle: Angles, detector_tensors: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Compute F+ and Fx in the long-wavelength approximation, with LAL's sign convention.

    Args:
        longitude: Earth-fixed longitude (right ascension minus GMST) in radians, shape (direction,).
        latitude: Latitude (declination) in radians, shape (direction,).
        polarisation_angle: Polarisation angle in radians, shape (direction,).
        detector_tensors: Each detector's `DetectorGeometry.tensor`, shape (detector, 3, 3).

    Returns:
        F+ and Fx, each of shape (direction, detector).
    """
    frame = compute_local_frame(longitude, latitude)
    north, east = frame[1], frame[2]
    # With m = X + iY, where X and Y are the axes of the wave frame, F+ + iFx = m·D·m.
    wave_axes = (1j * north - east) * np.exp(-1j * polarisation_angle)[..., np.newaxis]
    rows = wave_axes[..., np.newaxis, np.newaxis, :]
    patterns = (rows @ detector_tensors @ rows.mT)[..., 0, 0]
    return patterns.real, patterns.imag


def compute_arrival_delays(longitude: Angles, latitude: Angles, detector_positions: FloatArray) -> FloatArray:
    """Compute a plane wave's arrival time at each detector minus its arrival time at the geocentre.

    Args:
        longitude: Earth-fixed longitude (right ascension minus GMST) in radians, shape (direction,).
        latitude: Latitude (declination) in radians, shape (direction,).
        detector_positions: Each detector's `DetectorGeometry.position` in light seconds, shape (detector, 3).

    Returns:
        Delays in seconds, shape (direction, detector). A delay is negative where the detector faces the source.
    """
    source_directions = compute_local_frame(longitude, latitude)[0]
    delays_s: FloatArray = -np.vecdot(source_directions[..., np.newaxis, :], detector_positions)
    return delays_s

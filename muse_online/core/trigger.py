"""A trigger: the same JSON object in files, in the database and over HTTP."""

from enum import StrEnum
from typing import Literal

from muse_online.utils.schema import Schema


class Flag(StrEnum):
    HARDWARE_INJECTION = "hardware_injection"
    SHORT_PSD = "short_psd"
    BAND_LIMITED = "band_limited"
    FAR_EXTRAPOLATED = "far_extrapolated"
    BACKGROUND_LIMITED = "background_limited"
    UNSTORED = "unstored"
    SUPERSEDED = "superseded"


class Trigger(Schema):
    id: str
    """Deterministic: the GPS milliseconds of the cluster's first window, and the model's fingerprint."""
    gps_time: float
    """The peak time of the excess power in the best window."""
    utc: str
    statistic: float
    """The logit of the cluster's best window."""
    theta: float
    far_hz: float
    """The false-alarm rate: the rate of noise triggers at least this loud. Never 0."""
    far_source: Literal["timeslides", "history", "calibration"]
    background_s: float | None = None
    """The background livetime, summed over all slides; null if the rate comes from the calibration."""
    significant: bool
    """Whether `far_hz` is at or below the alert threshold."""
    detectors: tuple[str, ...]
    snr: float
    """Estimated network SNR."""
    duration: float
    """The interval, in seconds, that contains the central 90% of the excess power."""
    central_frequency: float
    bandwidth: float
    """The band, in Hz, that contains the central 90% of the excess power."""
    model: str
    final: bool
    """False while the cluster can still grow."""
    flags: tuple[Flag, ...]

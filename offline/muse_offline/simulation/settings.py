"""Simulation settings. Field names are command-line flags, and attribute docstrings are their help.

The command line imports this module to build its options, so it loads no scipy, numba or h5py.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from muse_online.core.gps_time import GpsSecond, get_current_gps_time
from muse_online.utils.schema import AnyCase, Schema

START_GPS = 1_577_491_218
"""2030-01-01 00:00:00 UTC, the start of the Einstein Telescope mock data."""
DEFAULT_INJECTION_SNR = 30.0
LEAD_IN_S = 16
"""Free of injections, for the search's PSD warm-up."""
LEAD_OUT_S = 8
"""Free of injections, for the search's last window."""
MIN_INJECTION_SPACING_S = 8


class SimulationSettings(Schema):
    """The time span, file layout and injections of simulated frames."""

    duration: int = Field(256, ge=1, le=366 * 86400)
    """Duration of the simulated data, in seconds."""
    start: GpsSecond = Field(START_GPS, ge=0, le=2**31 - 1)
    """Start time, in GPS seconds or UTC; if unset with --speed, the current time."""
    sample_rate: Literal[4096, 8192, 16384] = 4096
    """Sample rate in Hz: 4096, 8192 or 16384."""
    format: Annotated[Literal["gwf", "hdf5"], AnyCase] = "gwf"
    """Frame file format: gwf or hdf5."""
    file_duration: int = Field(64, ge=1, le=4096)
    """Duration of each frame file, in seconds; if unset with --speed, 1."""
    injections: int = Field(0, ge=0)
    """Number of supernova signals to inject, evenly spaced in time."""
    snr: PositiveFloat | None = None
    """Optimal network SNR of each injection. Default: 30, unless --distance is set."""
    distance: PositiveFloat | None = None
    """Distance of each injection, in kpc. Default: the distance that gives --snr."""
    seed: int = Field(0, ge=0)
    """Random seed for the noise, injections and noise artifacts."""
    speed: PositiveFloat | None = None
    """Write frames live, as an observatory does, at this multiple of real time. Default: unthrottled."""
    ring: int | None = Field(None, ge=1)
    """Delete frames older than this many seconds of data. Default: keep all frames."""

    @classmethod
    def from_flags(cls, **flags: Any) -> Self:
        """Create settings from flags named after the fields, where None means unset.

        With `speed`, the defaults are those of a live observatory: 1 s files from the current time.
        """
        defaults = cls()
        if flags.get("speed"):
            defaults = cls(start=int(get_current_gps_time()), file_duration=1)
        return defaults.with_overrides(**flags)

    @model_validator(mode="after")
    def _validate_injections(self) -> Self:
        if self.snr and self.distance:
            raise ValueError(f"set --snr or --distance, not both; got {self.snr:g} and {self.distance:g}")
        min_duration_s = LEAD_IN_S + LEAD_OUT_S + (self.injections - 1) * MIN_INJECTION_SPACING_S
        if self.injections and self.duration < min_duration_s:
            raise ValueError(
                f"--injections {self.injections} requires a --duration of at least {min_duration_s} s; "
                f"got {self.duration}"
            )
        return self


class ArtifactSettings(Schema):
    """Non-Gaussian and non-stationary noise, drawn independently for each detector. False if all are zero."""

    glitches: float = Field(0.0, ge=0, le=60)
    """Glitch rate per detector, in glitches per minute; SNRs are log-uniform from 8 to 1,000."""
    drift: float = Field(0.0, ge=0, le=0.5)
    """RMS drift of the noise amplitude, as a fraction of its mean, such as 0.05."""
    lines: int = Field(0, ge=0, le=20)
    """Number of spectral lines per detector, from 40 to 1,800 Hz; each drifts by 1 Hz rms."""
    lock_losses: float = Field(0.0, ge=0, le=60)
    """Lock loss rate per detector, in lock losses per hour; durations are log-uniform from 30 to 600 s."""

    def __bool__(self) -> bool:
        return any(self.model_dump().values())


NO_ARTIFACTS = ArtifactSettings()

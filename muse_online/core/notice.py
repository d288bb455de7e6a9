"""A neutrino notice, which is the same JSON object in the database and over HTTP, and the health of their feed."""

import time
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from muse_online.utils.schema import Schema

HEARTBEAT_TIMEOUT_S = 60
"""Above the 45 s for which a broker keeps a killed consumer in its group."""

_OptionalNumber = Annotated[float | None, Field(exclude_if=lambda value: value is None)]


class Notice(Schema):
    """The direction and distance fields are absent unless the sender gives them."""

    id: str
    """A hash of the notice's content, so that a repeated notice has the same id."""
    name: str
    """The sender's identifier: an IVORN or an id."""
    gps_time: float | None
    """The event's time. Only a retraction can lack it."""
    test: bool
    retraction: bool
    ra_deg: _OptionalNumber = None
    """The J2000 right ascension."""
    dec_deg: _OptionalNumber = None
    """The J2000 declination."""
    error_radius_deg: _OptionalNumber = None
    """The radius of the error circle, or the semi-major axis of the error ellipse."""
    containment_probability: _OptionalNumber = None
    """The probability that the source is within `error_radius_deg`."""
    distance_kpc: _OptionalNumber = None
    distance_error_kpc: _OptionalNumber = None


class FeedStatus(Schema):
    state: Literal["connecting", "up", "down"]
    heartbeat_age_s: float
    """The time since the latest heartbeat, or since the daemon started."""
    error: str | None
    """The latest error since that heartbeat."""


class FeedHealth(NamedTuple):
    """What the Kafka thread has observed. Times are of `time.monotonic`."""

    start_time: float
    heartbeat_time: float | None = None
    error: str | None = None

    def get_status(self) -> FeedStatus:
        """Evaluate the state now, so that a hung Kafka thread also counts as `down`."""
        age_s = time.monotonic() - (self.heartbeat_time or self.start_time)
        if self.error or age_s > HEARTBEAT_TIMEOUT_S:
            error = self.error or f"no heartbeat for over {HEARTBEAT_TIMEOUT_S} s"
            return FeedStatus(state="down", heartbeat_age_s=age_s, error=error)
        return FeedStatus(state="up" if self.heartbeat_time else "connecting", heartbeat_age_s=age_s, error=None)

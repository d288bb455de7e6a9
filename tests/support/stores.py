"""Build triggers, and store them in a `State`."""

import math

from muse_online.core.trigger import Trigger

FINGERPRINT = "abc123"
TRIGGER_GPS = 1_300_000_000.0


def make_trigger(gps_time=TRIGGER_GPS, **overrides):
    """Return a final, insignificant trigger whose id is derived from `gps_time`."""
    fields = {
        "id": f"{round(gps_time * 1000)}-{FINGERPRINT}",
        "gps_time": gps_time,
        "utc": "2021-03-17T07:06:22.000Z",
        "statistic": 8.0,
        "theta": 0.9997,
        "far_hz": 1e-3,
        "far_source": "calibration",
        "significant": False,
        "detectors": ("H1", "L1"),
        "snr": 20.0,
        "duration": 0.5,
        "central_frequency": 400.0,
        "bandwidth": 600.0,
        "model": "ligo-hl",
        "final": True,
        "flags": (),
    }
    return Trigger(**fields | overrides)


def store_triggers(state, *triggers, is_revision=False):
    """Commit each trigger in its own transaction."""
    for trigger in triggers:
        with state.transaction():
            state.triggers.put_trigger(trigger, is_revision=is_revision)


def read_all_triggers(state):
    return state.triggers.read_triggers(0, math.inf)


def record_changes(state):
    """Return a list to which every announced `TriggerChange` is appended."""
    changes = []
    state.add_listener(changes.extend)
    return changes

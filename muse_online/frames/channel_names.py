"""Naming conventions of strain channels and detectors."""

import re
from pathlib import Path

from muse_online.frames.recording import STRAIN_CHANNEL_PATTERN

_GEO_STRAIN_PATTERN = re.compile(r"DER_DATA_HD?(_CLEAN)?$")
_GATED_PATTERN = re.compile(r"(?<![A-Z])GATED", re.IGNORECASE)
# The parts of a name that mark noise subtraction, most preferred first. The last is GEO's `DER_DATA_HD`.
_VARIANT_PATTERNS = [re.compile(pattern) for pattern in ("_CLEAN", "[-_]SUB60HZ", "_NOLINES", "(?<=DER_DATA_H)D")]
_DETECTOR_PATTERN = re.compile(r"(?<![A-Z0-9])(?:[EGHKLV][1-3]|ET[1-3](?:_2L_[A-Z]+)?_(?:SARD|EMR))(?![A-Z0-9])")


def is_strain_name(channel: str) -> bool:
    return bool(STRAIN_CHANNEL_PATTERN.search(channel) or _GEO_STRAIN_PATTERN.search(channel))


def is_gated(channel: str) -> bool:
    """Return whether `channel` has had loud transients, which include nearby supernovae, set to zero."""
    return bool(_GATED_PATTERN.search(channel))


def parse_variant(channel: str) -> tuple[str, list[bool]]:
    """Return `channel` without its marks of noise subtraction, and a sort key that is greatest for the best variant."""
    preference = []
    for pattern in _VARIANT_PATTERNS:
        channel, match_count = pattern.subn("", channel)
        preference.append(match_count > 0)
    return channel, preference


def qualify_channel(name: str, detector: str) -> str:
    """Return `name` with a detector prefix."""
    return name if ":" in name else f"{detector}:{name}"


def infer_detector(series_name: str, path: Path) -> str:
    """Find the detector in the name of the series, or else of the file or its directory."""
    for name in series_name, path.name, path.absolute().parent.name:
        if len(detectors := set(_DETECTOR_PATTERN.findall(name.upper()))) == 1:
            return str(detectors.pop())
    raise ValueError(f"the detector is not specified; add it to the file name, as in H1_strain{path.suffix}")

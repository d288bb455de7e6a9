"""Parse neutrino notices in VOEvent XML or JSON. An invalid direction or distance is omitted, and rejects nothing."""

import codecs
import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from muse_online.core.gps_time import parse_time
from muse_online.core.notice import Notice

MAX_NOTICE_BYTES = 1 << 18
_MAX_NAME_LENGTH = 256
_KPC_PER_MPC = 1000
_MAX_DISTANCE_KPC = 1e9
_FULL_SKY_RADIUS_DEG = 180
_DEFAULT_CONTAINMENT_PROBABILITY = 0.9  # of GCN's JSON schema
_SUPER_K_CONTAINMENT_PROBABILITY = 0.68  # of the `Src_Error68` parameter

type _SourceFields = dict[str, float | None]


class _NoticeFields(NamedTuple):
    name: str
    gps_time: float | None
    is_test: bool
    is_retraction: bool
    source: _SourceFields


def parse_notice(content: bytes) -> Notice:
    """Parse `content`, or raise `ValueError` with the reason."""
    if len(content) > MAX_NOTICE_BYTES:
        raise ValueError(f"the notice has {len(content)} bytes, above the limit of {MAX_NOTICE_BYTES}")
    is_json = content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
    try:
        fields = _parse_json(content) if is_json else _parse_voevent(content)
    except (SyntaxError, RecursionError, LookupError) as error:
        raise ValueError(f"neither a VOEvent nor a JSON notice: {error}") from None
    if fields.gps_time is None and not fields.is_retraction:
        raise ValueError("the notice has no time: a VOEvent needs ISOTime, and JSON trigger_time or event_times_utc")
    return Notice(
        id=f"notice-{hashlib.sha256(content).hexdigest()[:16]}",
        name=fields.name[:_MAX_NAME_LENGTH].encode(errors="replace").decode(),
        gps_time=fields.gps_time,
        test=fields.is_test,
        retraction=fields.is_retraction,
        **fields.source,
    )


def _parse_json(content: bytes) -> _NoticeFields:
    document: dict[str, Any] = json.loads(content)
    times = _to_list(document.get("trigger_time") or document.get("event_times_utc"))
    direction = _parse_direction(
        document.get("ra"),
        document.get("dec"),
        next(iter(_to_list(document.get("ra_dec_error"))), None),  # an ellipse starts with its semi-major axis
        document.get("containment_probability", _DEFAULT_CONTAINMENT_PROBABILITY),
    )
    return _NoticeFields(
        name=" ".join(map(str, _to_list(document.get("id")))),
        gps_time=min((parse_time(str(time)) for time in times if time), default=None),
        is_test=str(document.get("alert_tense")).lower() in ("test", "injection"),
        is_retraction=str(document.get("alert_type")).lower() == "retraction",
        source=direction | _parse_json_distance(document),
    )


def _parse_json_distance(document: Mapping[str, Any]) -> _SourceFields:
    """Convert from Mpc. Of an asymmetric error, use the larger side."""
    max_mpc = _MAX_DISTANCE_KPC / _KPC_PER_MPC
    distance_mpc = _parse_number(document.get("luminosity_distance"), 0, max_mpc)
    if not distance_mpc:
        return {}
    errors = [_parse_number(error, -max_mpc, max_mpc) for error in _to_list(document.get("luminosity_distance_error"))]
    return {
        "distance_kpc": distance_mpc * _KPC_PER_MPC,
        "distance_error_kpc": max((abs(error) * _KPC_PER_MPC for error in errors if error), default=None),
    }


def _parse_voevent(content: bytes) -> _NoticeFields:
    root = ElementTree.fromstring(content, forbid_dtd=True)
    if root.tag.rpartition("}")[2] != "VOEvent":
        raise ValueError("the root element is not VOEvent")
    parameters = {
        str(element.get("name")).lower(): str(element.get("value")).lower() for element in root.iterfind(".//{*}Param")
    }
    cites_retraction = any(element.get("cite") == "retraction" for element in root.iterfind(".//{*}EventIVORN"))
    time = root.findtext("{*}WhereWhen//{*}ISOTime", "").strip()
    return _NoticeFields(
        name=root.get("ivorn", ""),
        gps_time=parse_time(time) if time else None,
        is_test=root.get("role") == "test",
        is_retraction=cites_retraction or parameters.get("retraction") in ("true", "1"),
        source=_parse_voevent_direction(root, parameters) | _parse_voevent_distance(parameters),
    )


def _parse_voevent_direction(root: Element, parameters: Mapping[str, str]) -> _SourceFields:
    if parameters.get("radec_valid") in ("false", "0"):
        return {}
    ra, dec, radius = (root.findtext(f"{{*}}WhereWhen//{{*}}{tag}") for tag in ("C1", "C2", "Error2Radius"))
    if "src_error68" in parameters:  # Super-Kamiokande leaves Error2Radius at 0
        return _parse_direction(ra, dec, parameters["src_error68"], _SUPER_K_CONTAINMENT_PROBABILITY)
    return _parse_direction(ra, dec, radius, None)


def _parse_voevent_distance(parameters: Mapping[str, str]) -> _SourceFields:
    """Convert Super-Kamiokande's range in kpc to its centre and half-width."""
    min_kpc = _parse_number(parameters.get("min_distance"), 0, _MAX_DISTANCE_KPC)
    max_kpc = _parse_number(parameters.get("max_distance"), 0, _MAX_DISTANCE_KPC)
    if min_kpc is None or not max_kpc:
        return {}
    return {"distance_kpc": (min_kpc + max_kpc) / 2, "distance_error_kpc": abs(max_kpc - min_kpc) / 2}


def _parse_direction(ra: Any, dec: Any, radius: Any, containment_probability: Any) -> _SourceFields:
    """Return no fields for the placeholder of a notice with no direction, whose error circle is the full sky."""
    ra_deg = _parse_number(ra, -360, 360)
    dec_deg = _parse_number(dec, -90, 90)
    radius_deg = _parse_number(radius, 0, math.inf)
    if ra_deg is None or dec_deg is None or (radius_deg or 0) >= _FULL_SKY_RADIUS_DEG:
        return {}
    fields: _SourceFields = {"ra_deg": ra_deg % 360, "dec_deg": dec_deg}
    if radius_deg:
        fields["error_radius_deg"] = radius_deg
        fields["containment_probability"] = _parse_number(containment_probability, 0, 1)
    return fields


def _parse_number(value: Any, min_value: float, max_value: float) -> float | None:
    """Return None unless `value` is a number within the limits."""
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        return None
    return number if min_value <= number <= max_value else None


def _to_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []

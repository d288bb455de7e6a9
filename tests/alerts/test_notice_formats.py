import codecs
import json

import pytest

from muse_online.alerts.notice_formats import MAX_NOTICE_BYTES, parse_notice
from muse_online.core.gps_time import gps_to_utc
from support.alerts import make_voevent
from support.strain import SIMULATION_GPS_START

UTC = "2030-01-01T00:01:24.5"
EXPECTED_GPS = SIMULATION_GPS_START + 84.5


def encode_json(**fields):
    return json.dumps(fields).encode()


@pytest.mark.parametrize(("role", "is_test"), [("observation", False), ("test", True)])
def test_voevent_fields(role, is_test):
    notice = parse_notice(make_voevent(role, UTC).encode())
    expected_fields = {"name": "ivo://example/SNEWS#1", "gps_time": EXPECTED_GPS, "test": is_test, "retraction": False}
    assert notice.model_dump(exclude={"id"}) == expected_fields


@pytest.mark.parametrize(("tense", "is_test"), [("current", False), ("test", True), ("Injection", True)])
def test_json_fields(tense, is_test):
    notice = parse_notice(encode_json(id=["SK", 1], trigger_time=f"{UTC}Z", alert_tense=tense))
    expected_fields = {"name": "SK 1", "gps_time": EXPECTED_GPS, "test": is_test, "retraction": False}
    assert notice.model_dump(exclude={"id"}) == expected_fields


def test_json_after_byte_order_mark_and_whitespace():
    assert parse_notice(codecs.BOM_UTF8 + b"\n " + encode_json(trigger_time=UTC)).gps_time == EXPECTED_GPS


@pytest.mark.parametrize(
    "content",
    [
        b'{"alert_type": "Retraction"}',
        b'<VOEvent><Citations><EventIVORN cite="retraction">ivo://example</EventIVORN></Citations></VOEvent>',
        b'<VOEvent><What><Param name="Retraction" value="true"/></What></VOEvent>',
    ],
    ids=["json", "citation", "parameter"],
)
def test_retraction_needs_no_time(content):
    notice = parse_notice(content)
    assert notice.retraction
    assert notice.gps_time is None


def test_id_matches_the_release():
    assert parse_notice(b'{"id":"n1","trigger_time":"2015-09-14T09:50:45Z"}').id == "notice-68400ffd771083f5"


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        pytest.param(b"", "neither a VOEvent nor", id="empty"),
        pytest.param(b"<html/>", "root element is not VOEvent", id="other XML"),
        pytest.param(b"<!DOCTYPE x><VOEvent/>", "DTDForbidden", id="DTD"),
        pytest.param(b"<VOEvent><Who><Date>2030-01-01</Date></Who></VOEvent>", "has no time", id="no time"),
        pytest.param(b'{"trigger_time": "soon"}', "neither GPS seconds nor", id="invalid time"),
        pytest.param(b" " * (MAX_NOTICE_BYTES + 1), f"limit of {MAX_NOTICE_BYTES}", id="too large"),
    ],
)
def test_invalid_notice_is_rejected(content, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        parse_notice(content)


def get_source_fields(content):
    return parse_notice(content).model_dump(exclude={"id", "name", "gps_time", "test", "retraction"})


def make_located_voevent(radius, **parameters):
    position = f"<Position2D><Value2><C1>213.26</C1><C2>15.24</C2></Value2><Error2Radius>{radius}</Error2Radius>"
    what = "".join(f'<Param name="{name}" value="{value}"/>' for name, value in parameters.items())
    voevent = make_voevent("observation", UTC).replace("</Time>", f"</Time>{position}</Position2D>")
    return voevent.replace("</Who>", f"</Who><What>{what}</What>").encode()


def test_snews2_time_is_the_earliest_event_time():
    event_times = ["2030-01-01T00:01:24.503Z", f"{UTC}Z"]
    assert parse_notice(encode_json(event_times_utc=event_times)).gps_time == EXPECTED_GPS
    assert parse_notice(encode_json(event_times_utc=event_times, trigger_time=None)).gps_time == EXPECTED_GPS
    assert parse_notice(encode_json(event_times_utc=["2030-01-01"], trigger_time=UTC)).gps_time == EXPECTED_GPS


def test_json_error_ellipse_and_asymmetric_distance():
    source = {"ra_dec_error": [3, 2, 40], "luminosity_distance": 0.01, "luminosity_distance_error": [0.001, 0.002]}
    assert get_source_fields(encode_json(trigger_time=UTC, ra=0, dec=-29, **source)) == {
        "ra_deg": 0,
        "dec_deg": -29,
        "error_radius_deg": 3,
        "containment_probability": 0.9,
        "distance_kpc": 10,
        "distance_error_kpc": 2,
    }


def test_super_k_voevent_direction_and_distance():
    assert get_source_fields(make_located_voevent(0, Src_Error68=70.7, Min_Distance=150, Max_Distance=240)) == {
        "ra_deg": 213.26,
        "dec_deg": 15.24,
        "error_radius_deg": 70.7,
        "containment_probability": 0.68,
        "distance_kpc": 195,
        "distance_error_kpc": 45,
    }


def test_voevent_error_radius():
    assert get_source_fields(make_located_voevent(5)) == {"ra_deg": 213.26, "dec_deg": 15.24, "error_radius_deg": 5}


@pytest.mark.parametrize("content", [make_located_voevent(360), make_located_voevent(5, RADec_valid="false")])
def test_placeholder_direction_is_omitted(content):
    assert get_source_fields(content) == {}


@pytest.mark.parametrize("value", [None, "unknown", float("nan"), float("inf"), -999, 10**400, [], {}])
def test_invalid_direction_and_distance_do_not_reject_the_notice(value):
    assert get_source_fields(encode_json(trigger_time=UTC, ra=1, dec=value, luminosity_distance=value)) == {}


SUPER_K_SOURCE = {
    "ra_deg": 270.82,
    "dec_deg": 31.46,
    "error_radius_deg": 0.91,
    "containment_probability": 0.68,
    "distance_kpc": 2.5,
    "distance_error_kpc": 0.4,
}


@pytest.mark.parametrize(
    ("file_name", "expected_utc", "is_test", "expected_source"),
    [
        ("snews_gcn.xml", "2018-09-18T16:00:01.000Z", False, {}),
        ("snews_gcn_test.xml", "2018-09-18T16:00:01.000Z", True, {}),
        ("snews2-coincidence.real_alert_no_triangulation.json", "2026-06-18T16:21:07.312Z", False, {}),
        ("snews2-coincidence.real_alert_triangulation.json", "2026-06-18T16:21:07.312Z", False, {}),
        ("snews2-coincidence.test_alert.json", "2026-04-03T16:21:07.312Z", True, {}),
        ("superk-sn_alert.real.json", "2023-08-01T00:00:01.000Z", False, SUPER_K_SOURCE),
        ("superk-sn_alert.test.json", "2023-08-01T00:00:01.000Z", True, SUPER_K_SOURCE),
    ],
)
def test_gcn_sample(public_data, file_name, expected_utc, is_test, expected_source):
    content = (public_data / "notices" / file_name).read_bytes()
    notice = parse_notice(content)
    assert (gps_to_utc(notice.gps_time), notice.test, notice.retraction) == (expected_utc, is_test, False)
    assert get_source_fields(content) == pytest.approx(expected_source)

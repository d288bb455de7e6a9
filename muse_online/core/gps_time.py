"""Conversions among GPS seconds, UTC and sample indices, which count 4096 Hz samples since the GPS epoch."""

import re
from datetime import UTC, datetime
from typing import Annotated

from erfa import ufunc as erfa
from pydantic import BeforeValidator

from muse_online.core.rates import SECONDS_PER_DAY

SAMPLE_RATE = 4096
_GPS_EPOCH_JULIAN_DATE = 2444244.5
_TAI_MINUS_GPS_S = 19
_MAX_GPS_S = 1e11

# dateutil guesses missing fields and the order of day and month, so it receives only these complete, unambiguous forms.
_GAP = r"[ _]+"
_COMMA_GAP = r"(?:,[ _]*|[ _]+)"
_WEEKDAY = rf"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*{_COMMA_GAP})?"
_MONTH = r"(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*\.?"
_DAY = r"\d\d?(?:ST|ND|RD|TH)?"
_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d{8}(?=T)"
    rf"|{_DAY}(?:-|{_GAP}){_MONTH}(?:-|{_COMMA_GAP})\d{{4}}"
    rf"|{_MONTH}{_GAP}{_DAY}{_COMMA_GAP}\d{{4}})"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:[ _]*[AP]M)?"
_BASIC_CLOCK = r"\d\d(?:\d\d(?:\d\d(?:\.\d+)?)?)?"
_ZONE = r"(?:[ _]*(?:(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?|UTC?|GMT|Z))?"
_CALENDAR_TIME = (
    rf"{_WEEKDAY}(?:{_DATE}(?:(?:T|{_COMMA_GAP}){_CLOCK}{_ZONE}|T{_BASIC_CLOCK}{_ZONE}|{_GAP}UTC)?"
    rf"|{_MONTH}{_GAP}{_DAY}{_GAP}{_CLOCK}{_ZONE}{_GAP}\d{{4}})"  # as `date` and `lal_tconvert` print
)
_GPS_PREFIX = r"GPS(?:[ _]+TIME)?[ _:=]*"
_DAY_DIGITS = r"(?:0[1-9]|[12]\d|3[01])"
_YEAR_DIGITS = r"(?:19|20)\d\d"
_AMBIGUOUS_DATE = (
    rf"(?:{_YEAR_DIGITS}(?:0[1-9]|1[0-2]){_DAY_DIGITS}|{_DAY_DIGITS}{{2}}{_YEAR_DIGITS})$"
    r"|\d\d?[-/.]\d\d?[-/.]\d"
)
TIME_PATTERN = rf"(?i)(?<![\w.])(?:{_CALENDAR_TIME}|(?:{_GPS_PREFIX}\d+|\d{{6,}})(?:\.\d+)?)"
"""Finds the extent of a time, which may contain spaces and commas, in a longer text."""
TIME_EXAMPLES = "'2030-01-01 00:20:00 UTC' or 'GPS 1577492418'"


def seconds_to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def round_up(value: int, step: int) -> int:
    """Return the smallest multiple of `step` that is at least `value`."""
    return value + -value % step


def gps_to_julian_date(gps_time: float) -> tuple[float, float]:
    """Convert GPS seconds to UTC as ERFA's two-part Julian date."""
    days, seconds = divmod(gps_time + _TAI_MINUS_GPS_S, SECONDS_PER_DAY)
    julian_day, day_fraction, _ = erfa.taiutc(_GPS_EPOCH_JULIAN_DATE + days, seconds / SECONDS_PER_DAY)
    return julian_day, day_fraction


def gps_to_utc(gps_time: float) -> str:
    """Format GPS seconds as ISO 8601 UTC with millisecond precision. A leap second is 23:59:60."""
    year, month, day, (hour, minute, second, millisecond), _ = erfa.d2dtf("UTC", 3, *gps_to_julian_date(gps_time))
    return f"{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{millisecond:03}Z"


def get_current_gps_time() -> float:
    return _datetime_to_gps(datetime.now(UTC))


def parse_time(text: str) -> float:
    """Parse GPS seconds, or a date with an optional time of day and UTC offset, to GPS seconds.

    Underscores count as spaces. Raise `ValueError` if `text` is incomplete or ambiguous.
    """
    normalised_text = " ".join(text.upper().split())
    if re.match(_AMBIGUOUS_DATE, normalised_text):
        raise ValueError(f"time {text!r} is ambiguous; write it as in {TIME_EXAMPLES}")
    try:
        gps_time = float(re.sub(f"^{_GPS_PREFIX}", "", normalised_text))
    except ValueError:
        try:
            gps_time = _parse_calendar_time(normalised_text)
        except ValueError, OverflowError:
            raise ValueError(
                f"{text!r} is neither GPS seconds nor a complete, valid date and time in UTC or with an offset "
                f"(+01:00); write it as in {TIME_EXAMPLES}"
            ) from None
    if not abs(gps_time) < _MAX_GPS_S:
        raise ValueError(f"time {text!r} must be finite and within {_MAX_GPS_S:g} s of the GPS epoch")
    return gps_time


GpsSecond = Annotated[int, BeforeValidator(lambda value: parse_time(str(value)))]
"""An integer GPS time, validated from a number, a TOML date-time or any text that `parse_time` reads."""


def _parse_calendar_time(text: str) -> float:
    from dateutil import parser  # imported lazily, since most commands parse no date

    text = re.sub(r"(?<=:\d\d:\d\d),(?=\d)", ".", text)  # ISO 8601 allows a decimal comma
    if not re.fullmatch(_CALENDAR_TIME, text):
        raise ValueError(f"{text!r} has no supported form")
    text = re.sub(r"(UTC|GMT)(?=[-+])|[_,]", " ", text)  # dateutil would read UTC+2 as POSIX does, as -02:00
    # datetime rejects second 60, so parse it as 59 and add the leap second afterwards.
    text, leap_seconds = re.subn(r"(?<=\d:\d\d:)60", "59", text)
    timestamp = parser.parse(text, tzinfos=lambda _, offset_s: offset_s or 0)
    return round(_datetime_to_gps(timestamp.astimezone(UTC)) + leap_seconds, 6)


def _datetime_to_gps(timestamp: datetime) -> float:
    """Convert `timestamp`, which must be in UTC, to GPS seconds."""
    *utc_julian_date, _ = erfa.dtf2d("UTC", *timestamp.timetuple()[:5], timestamp.second + timestamp.microsecond / 1e6)
    julian_day, day_fraction, _ = erfa.utctai(*utc_julian_date)
    tai_seconds = (julian_day - _GPS_EPOCH_JULIAN_DATE) * SECONDS_PER_DAY + day_fraction * SECONDS_PER_DAY
    return float(tai_seconds - _TAI_MINUS_GPS_S)

"""Read segment lists: the GPS spans to search."""

import re
from pathlib import Path

import numpy as np

from muse_online.core.gps_time import TIME_EXAMPLES, TIME_PATTERN, parse_time
from muse_online.errors import MuseError
from muse_online.utils.arrays import FloatArray
from muse_online.utils.text_tables import Table, read_table

_MIN_DATE_SERIAL = 29_221  # spreadsheets store 1980-01-01 as this day count
_MAX_DATE_SERIAL = 73_051  # and 2100-01-01 as this
_ROUNDED_GPS_TIME = re.compile(r"\d\.\d{1,8}E\+0[89]", re.IGNORECASE)


def read_segment_list(path: Path) -> list[tuple[float, float]]:
    """Read rows of `[index] start end [duration]`. GWOSC writes the duration, and segwizard all four columns."""
    table = read_table(path, _parse_field, min_row_count=1, value_pattern=TIME_PATTERN)
    row_count, column_count = table.values.shape
    if column_count > 4:
        raise MuseError(f"{path}, line {table.line_numbers[0]}: {column_count} columns; expected a start and an end")
    columns = table.values.T
    has_index_column = column_count == 4 or (column_count == 3 and (columns[0] <= row_count).all())
    starts, ends, *duration_columns = columns[1:] if has_index_column else columns
    _reject_date_serials(table, starts)
    table.require_rows(starts < ends, "the end must come after the start")
    for durations in duration_columns:
        table.require_rows(np.abs(ends - starts - durations) < 1, "the last column is not the end minus the start")
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def _parse_field(field: str) -> float:
    if _ROUNDED_GPS_TIME.fullmatch(field):
        raise ValueError(f"time {field!r} has too few digits for a GPS second; write it as in {TIME_EXAMPLES}")
    return parse_time(field)


def _reject_date_serials(table: Table, starts: FloatArray) -> None:
    """Check only the earliest start, since a simulation from GPS 0 has later segments in the range of date serials."""
    line_number = table.line_numbers[starts.argmin()]
    if _MIN_DATE_SERIAL <= starts.min() < _MAX_DATE_SERIAL and "GPS" not in table.lines[line_number - 1].upper():
        raise MuseError(
            f"{table.path}, line {line_number}: start {starts.min():.10g} looks like a spreadsheet date serial or a "
            f"modified Julian date; write it as in {TIME_EXAMPLES}"
        )

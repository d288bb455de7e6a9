"""A tolerant parser for numeric text tables, including spreadsheet exports and Fortran output."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from muse_online.errors import MuseError
from muse_online.utils.arrays import BoolArray, FloatArray
from muse_online.utils.schema import read_text

MAX_TABLE_BYTES = 256 << 20
_COMMENT = re.compile(r"[#%!].*")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|(?:DIV/0|VALUE|REF|NUM|NAME|NULL)(?=[!?]))[!?]?")
_DATA_VALUE = re.compile(r"[-+]?\d*\.\d|\d{6}")  # excludes small integers, which occur in titles
_SINGLE_VALUE_ROW = re.compile(r'[-+]?\d*\.\d\S*|"?[-+]?\d+"?\s*[,;][,;\s]*')  # an integer alone may be a row count
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])(?:[dD]|(?=[-+]\d{3}\b))")


@dataclass(frozen=True, slots=True)
class Table:
    path: Path
    lines: list[str]
    """Every line of the file."""
    values: FloatArray
    """Shape (row, column)."""
    line_numbers: list[int]
    """The 1-based line number of each row."""

    @property
    def header(self) -> str:
        """The text before the first data row."""
        return "\n".join(self.lines[: self.line_numbers[0] - 1])

    def require_rows(self, is_valid: BoolArray, error_message: str) -> None:
        """Raise `MuseError` with the line number of the first row for which `is_valid` is false."""
        if not is_valid.all():
            raise MuseError(f"{self.path}, line {self.line_numbers[is_valid.argmin()]}: {error_message}")


def read_table(
    path: Path,
    parse_field: Callable[[str], float] | None = None,
    min_row_count: int = 2,
    *,
    value_pattern: str | None = None,
    require_finite: bool = True,
) -> Table:
    """Read a table delimited by whitespace, commas or semicolons, skipping titles, comments and empty rows.

    Args:
        path: A UTF-8 text file.
        parse_field: Converts a field to a number or raises `ValueError`. The default parses floats.
        min_row_count: The minimum row count.
        value_pattern: A regular expression for values that may contain spaces and commas, which `parse_field`
            receives as underscores. A line that starts with such a value is a data row, never a title.
        require_finite: Whether NaN and infinity are errors.
    """
    parse_field = parse_field or _parse_number
    lines = read_text(path, MAX_TABLE_BYTES).splitlines()
    last_header_line_number = 0
    rows: list[list[float]] = []
    line_numbers: list[int] = []
    for line_number, line in enumerate(lines, 1):
        fields = _split_fields(line, value_pattern)
        if not fields:
            continue
        if not rows and not _is_data_row(fields, value_pattern):
            last_header_line_number = line_number
            continue
        try:
            rows.append([parse_field(field) for field in fields])
        except ValueError as error:
            raise MuseError(f"{path}, line {line_number}: {error}") from None
        if len(fields) == 1:
            raise MuseError(f"{path}, line {line_number}: a value is missing; expected at least 2 columns, got 1")
        if len(fields) != len(rows[0]):
            raise MuseError(
                f"{path}, line {line_number}: {len(fields)} columns, but line {line_numbers[0]} has {len(rows[0])}"
            )
        line_numbers.append(line_number)
    if len(rows) < min_row_count:
        raise MuseError(
            f"{path}: too few rows of two or more numbers; expected at least {min_row_count}, got {len(rows)}"
        )
    if last_header_line_number and _is_corrupt_data_row(
        lines[last_header_line_number - 1], len(rows[0]), value_pattern
    ):
        raise MuseError(
            f"{path}, line {last_header_line_number}: looks like a data row, but has a missing or non-numeric value"
        )
    table = Table(path, lines, np.array(rows), line_numbers)
    if require_finite:
        table.require_rows(np.all(np.isfinite(table.values), axis=1), "a value is not finite")
    return table


def _split_fields(line: str, value_pattern: str | None) -> list[str]:
    if "#" in line:
        line = _SPREADSHEET_ERROR.sub(r"\1", line)  # so that #DIV/0! is an invalid field instead of a comment
    line = _COMMENT.sub("", line)
    line = line.replace('"', "").replace("\N{MINUS SIGN}", "-").strip().rstrip(",; \t")
    if value_pattern:
        line = re.sub(value_pattern, lambda match: re.sub("[ ,]+", "_", match[0]), " ".join(line.split()))
    if ";" in line or ("," in line and "." not in line and re.search(r"\d\s+[-+\d]", line)):
        line = line.replace(",", ".")  # with another delimiter, a comma is the decimal separator
    return re.split(r"\s*[,;]\s*|\s+", line) if line else []


def _is_data_row(fields: list[str], value_pattern: str | None) -> bool:
    """Match only the start of two fields, so that a malformed number is reported instead of skipped as a title."""
    if _matches_pattern(fields[0], value_pattern):
        return True
    return len(fields) > 1 and all(
        re.match(r"[-+.]*\d|[-+]?(nan|inf)$", field, re.I) or _matches_pattern(field, value_pattern)
        for field in fields[:2]
    )


def _is_corrupt_data_row(line: str, column_count: int, value_pattern: str | None) -> bool:
    """Detect a data row with only one value, or in which one word replaces or precedes a value."""
    fields = _split_fields(line, value_pattern)
    if len(fields) == 1:
        return bool(_SINGLE_VALUE_ROW.fullmatch(line.strip()))
    value_count = sum(bool(_DATA_VALUE.match(field)) or _matches_pattern(field, value_pattern) for field in fields)
    return len(fields) - column_count in (0, 1) and value_count == len(fields) - 1


def _matches_pattern(field: str, value_pattern: str | None) -> bool:
    return bool(value_pattern and re.match(value_pattern, field))


def _parse_number(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        try:
            return float(_FORTRAN_EXPONENT.sub("e", field))
        except ValueError:
            raise ValueError(f"{field[:40]!r} is not a number") from None

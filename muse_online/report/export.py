"""Export of triggers as a text table, JSON, CSV, HDF5, LIGO_LW XML or GraceDB burst events."""

import csv
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from muse_online.core.trigger import Trigger
from muse_online.errors import MuseError
from muse_online.utils.atomic_files import create_directory_atomically, create_file_atomically

_FORMATS_BY_SUFFIX = {
    ".txt": "table",
    ".json": "json",
    ".csv": "csv",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".xml": "ligolw",
}
_NUMERIC_DTYPES: dict[Any, str] = {float: "f8", float | None: "f8", bool: "?"}
_COLUMN_TYPES = {name: field.annotation for name, field in Trigger.model_fields.items()} | {"time": float}
"""The columns of CSV and HDF5. `time` repeats `gps_time` under the name that gwpy's `event_rate()` requires."""
_FORMULA_PREFIXES = tuple("=+-@\t\r")
_SNGL_BURST_COLUMNS = (
    "event_id",
    "ifo",
    "search",
    "peak_time",
    "peak_time_ns",
    "start_time",
    "start_time_ns",
    "duration",
    "central_freq",
    "bandwidth",
    "snr",
    "confidence",
    "param_one_name",
    "param_one_value",
    "param_two_name",
)


def export_triggers(triggers: Iterable[Trigger], format_name: str | None, output_path: Path | None) -> None:
    """Write `triggers` to the new file or directory `output_path`, or to stdout if it is None.

    The default `format_name` is inferred from the suffix of `output_path`, and is `table` for stdout.
    """
    format_name = format_name or _infer_format(output_path)
    if output_path is None:
        if format_name == "hdf5":
            raise MuseError("--format hdf5 requires --output")
        _TEXT_WRITERS[format_name](triggers, sys.stdout)
    elif format_name == "gracedb":
        with create_directory_atomically(output_path) as staging_directory:
            for trigger in triggers:
                (staging_directory / f"{quote(trigger.id, safe='')}.json").write_text(_format_gracedb_event(trigger))
    elif format_name == "hdf5":
        with create_file_atomically(output_path) as temporary_path:
            _write_hdf5(triggers, temporary_path)
    else:
        with (
            create_file_atomically(output_path) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="") as file,
        ):
            _TEXT_WRITERS[format_name](triggers, file)


def _infer_format(output_path: Path | None) -> str:
    if output_path is None:
        return "table"
    if format_name := _FORMATS_BY_SUFFIX.get(output_path.suffix.lower()):
        return format_name
    raise MuseError(
        f"{output_path}: cannot infer the format; specify --format or use a suffix from {', '.join(_FORMATS_BY_SUFFIX)}"
    )


def _flatten_trigger(trigger: Trigger) -> dict[str, Any]:
    """Return the columns of `trigger` as scalars: tuples are joined with commas, and None becomes NaN."""
    return dict(trigger) | {
        "detectors": ",".join(trigger.detectors),
        "flags": ",".join(trigger.flags),
        "background_s": math.nan if trigger.background_s is None else trigger.background_s,
        "time": trigger.gps_time,
    }


def _write_table(triggers: Iterable[Trigger], file: TextIO) -> None:
    print(
        f"{'id':<21}{'utc':<25}{'statistic':>10}{'far_hz':>10}{'snr':>8}{'Hz':>6}  significant  detectors, flags",
        file=file,
    )
    for trigger in triggers:
        line = (
            f"{trigger.id:<20} {trigger.utc:<25}{trigger.statistic:>10.2f}{trigger.far_hz:>10.1e}"
            f"{trigger.snr:>8.1f}{trigger.central_frequency:>6.0f}  {'YES' if trigger.significant else 'no':<11}  "
            f"{' '.join([*trigger.detectors, *trigger.flags])}"
        )
        print(repr(line)[1:-1], file=file)  # repr() escapes terminal control characters


def _write_json(triggers: Iterable[Trigger], file: TextIO) -> None:
    file.write("[")
    for index, trigger in enumerate(triggers):
        file.write(",\n" if index else "\n")
        file.write(trigger.model_dump_json())
    file.write("\n]\n")


def _write_csv(triggers: Iterable[Trigger], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(_COLUMN_TYPES)
    writer.writerows(map(_escape_formula, _flatten_trigger(trigger).values()) for trigger in triggers)


def _escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_PREFIXES) else value


def _write_hdf5(triggers: Iterable[Trigger], path: Path) -> None:
    import h5py
    import numpy as np

    rows = [
        tuple(value.encode() if isinstance(value, str) else value for value in _flatten_trigger(trigger).values())
        for trigger in triggers
    ]
    column_dtypes = []
    for index, (name, column_type) in enumerate(_COLUMN_TYPES.items()):
        dtype = _NUMERIC_DTYPES.get(column_type)
        if dtype is None:
            max_length = max((len(row[index]) for row in rows), default=0)
            dtype = f"S{max(max_length, 1)}"
        column_dtypes.append((name, dtype))
    with h5py.File(path, "w") as file:
        file["triggers"] = np.array(rows, column_dtypes)


def _write_ligolw(triggers: Iterable[Trigger], file: TextIO) -> None:
    from igwn_ligolw import ligolw, lsctables

    table = lsctables.SnglBurstTable.new(_SNGL_BURST_COLUMNS)
    for event_id, trigger in enumerate(triggers):
        peak_time, peak_time_ns = _split_gps_time(trigger.gps_time)
        start_time, start_time_ns = _split_gps_time(trigger.gps_time - trigger.duration / 2)
        row = table.RowType(
            event_id=event_id,
            ifo=_remove_unprintable(",".join(trigger.detectors)),
            search="muse",
            peak_time=peak_time,
            peak_time_ns=peak_time_ns,
            start_time=start_time,
            start_time_ns=start_time_ns,
            duration=trigger.duration,
            central_freq=trigger.central_frequency,
            bandwidth=trigger.bandwidth,
            snr=trigger.snr,
            confidence=trigger.statistic,
            param_one_name="far_hz",
            param_one_value=trigger.far_hz,
            param_two_name=_remove_unprintable(trigger.id),
        )
        table.append(row)
    document = ligolw.Document()
    document.appendChild(ligolw.LIGO_LW()).appendChild(table)
    with _use_exact_float_formats():
        document.write(file)


def _split_gps_time(gps_time: float) -> tuple[int, int]:
    """Split `gps_time` into seconds and nanoseconds, rounded to the millisecond."""
    seconds, milliseconds = divmod(round(gps_time * 1000), 1000)
    return seconds, milliseconds * 1_000_000


def _remove_unprintable(text: str) -> str:
    """Remove unprintable characters. XML 1.0 forbids most control characters, but igwn-ligolw writes them."""
    return "".join(filter(str.isprintable, text))


@contextmanager
def _use_exact_float_formats() -> Iterator[None]:
    """Make igwn-ligolw write floats that round-trip. Its defaults keep 8 or 16 digits, and a float64 needs 17."""
    from igwn_ligolw.types import FormatFunc

    default_formats = FormatFunc.copy()
    FormatFunc.update(real_4=repr, real_8=repr)
    try:
        yield
    finally:
        FormatFunc.update(default_formats)


def _write_gracedb_lines(triggers: Iterable[Trigger], file: TextIO) -> None:
    file.writelines(map(_format_gracedb_event, triggers))


def _format_gracedb_event(trigger: Trigger) -> str:
    event = {
        "gpstime": trigger.gps_time,
        "far": trigger.far_hz,
        "ifos": ",".join(trigger.detectors),
        "central_freq": trigger.central_frequency,
        "central_time": trigger.gps_time,
        "bandwidth": trigger.bandwidth,
        "duration": trigger.duration,
        "SNR": trigger.snr,
    }
    return json.dumps(event) + "\n"


_TEXT_WRITERS: dict[str, Callable[[Iterable[Trigger], TextIO], None]] = {
    "table": _write_table,
    "json": _write_json,
    "csv": _write_csv,
    "ligolw": _write_ligolw,
    "gracedb": _write_gracedb_lines,
}

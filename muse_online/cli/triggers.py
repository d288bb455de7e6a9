from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class ExportFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    HDF5 = "hdf5"
    LIGOLW = "ligolw"
    GRACEDB = "gracedb"


_FORMAT_HELP = f"{', '.join(ExportFormat)}. Default: inferred from the output's suffix, or table."


def list_triggers(
    source: Annotated[
        str, Argument(help="A daemon's URL, a state directory, or a scan's output directory.")
    ] = "http://127.0.0.1:8000",
    start: Annotated[str | None, Option(help="The start time, in GPS seconds or UTC; inclusive.")] = None,
    end: Annotated[str | None, Option(help="The end time, in GPS seconds or UTC; exclusive.")] = None,
    max_far: Annotated[float | None, Option(min=0, help="The maximum false-alarm rate, in Hz.")] = None,
    significant: Annotated[bool, Option("--significant", help="List only significant triggers.")] = False,
    format: Annotated[ExportFormat | None, Option(case_sensitive=False, help=_FORMAT_HELP)] = None,
    output: Annotated[
        Path | None, Option(help="A new file or, for gracedb, a new directory. Default: standard output.")
    ] = None,
) -> None:
    """Query triggers, and print or export them. Nothing is uploaded."""
    from muse_online.report.export import export_triggers
    from muse_online.report.trigger_query import query_triggers

    triggers = query_triggers(source, start, end, max_far)
    export_triggers((trigger for trigger in triggers if trigger.significant or not significant), format, output)

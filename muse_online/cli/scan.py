from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from muse_online.cli.flags import ConfigOption, add_flags, create_settings_flags
from muse_online.cli.run import SEARCH_FIELDS


@add_flags(partial(create_settings_flags, *SEARCH_FIELDS, "workers", "scheduler", "chunk_s"))
def scan_frames(
    output: Annotated[Path, Option(help="A new directory for the triggers, scores and report.html.")],
    config: ConfigOption = None,
    **flags: Any,
) -> None:
    """Search frames as a batch job. Repeating the command resumes an interrupted scan."""
    from muse_online.batch.scan import run_scan
    from muse_online.config.settings import Settings

    summary = run_scan(Settings.from_flags(config, **flags), output)
    print(f"{summary}. The report is {output / 'report.html'}")

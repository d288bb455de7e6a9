"""The `muse` command. Each subcommand imports its heavy libraries only when it is invoked."""

import logging
import os
import sys
import time
from collections.abc import Callable, Collection
from importlib.metadata import entry_points
from typing import Annotated

import typer

from muse_online import __version__
from muse_online.cli.flags import SettingsCommand
from muse_online.cli.models import describe_models
from muse_online.cli.run import run_daemon
from muse_online.cli.scan import scan_frames
from muse_online.cli.triggers import list_triggers
from muse_online.errors import MuseError
from muse_online.utils.signals import exit_on_termination_signals


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"muse {__version__}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def create_app(arguments: Collection[str] = ()) -> typer.Typer:
    """Create the application. Given `arguments`, generate settings flags only for a command named among them."""
    app = typer.Typer(
        help="Search gravitational-wave strain for core-collapse supernovae.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_declare_global_options)
    commands: dict[str, SettingsCommand | Callable[..., None]] = {
        "run": run_daemon,
        "scan": scan_frames,
        "triggers": list_triggers,
        "models": describe_models,
    }
    commands |= {entry_point.name: entry_point.load() for entry_point in entry_points(group="muse.commands")}
    for name, command in commands.items():
        if isinstance(command, SettingsCommand):
            command = command.build_callback(include_flags=not arguments or name in arguments)
        app.command(name)(command)
    return app


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and idle threads spin
    # Freeing a block this large raises glibc's mmap threshold, so that arrays reuse memory instead of page-faulting.
    bytes(30 << 20)
    logging.Formatter.converter = time.gmtime  # in UTC, so that a log line's time can be a query's bound
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    for package in "muse_online", "muse_offline":
        logging.getLogger(package).setLevel(logging.INFO)
    exit_on_termination_signals()
    try:
        create_app(sys.argv[1:])()
    except MuseError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")

"""Generate the pages in reference/ from the code. `make docs` runs this, and a test fails if they are out of date."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer.main
from pydantic_core import to_json

from muse_online import cli
from muse_online.config.settings import SearchSettings, Settings
from muse_online.daemon.loop import Daemon
from muse_online.server.app import create_app
from muse_online.server.metrics import create_registry
from muse_online.store.state import open_state

REFERENCE_DIRECTORY = Path(__file__).with_name("reference")
_HEADER_COMMENT = "<!-- Generated from the code by `make docs`. -->"
_METRIC_SUFFIXES = {"counter": "_total", "info": "_info"}

Row = Sequence[str | None]


def _format_row(cells: Row) -> str:
    return "| " + " | ".join(" ".join((cell or "").replace("|", r"\|").split()) for cell in cells) + " |"


def _format_table(headings: Sequence[str], rows: Iterable[Row]) -> str:
    return "\n".join([_format_row(headings), "|---" * len(headings) + "|", *map(_format_row, rows)])


def _get_commands() -> dict[str, Any]:
    return typer.main.get_command(cli.create_app()).commands


def _describe_parameter(parameter: Any) -> Row:
    if parameter.param_type_name == "option":
        name = parameter.opts[0]
    else:
        name = (parameter.metavar or parameter.name).upper().replace("[", "").replace("]", "")
    description = parameter.help
    if parameter.required:
        description += " [required]"
    elif parameter.default is not None and parameter.default is not False:
        description += f" [default: {parameter.default}]"
    return f"`{name}`", description


def _generate_commands_page() -> Iterator[str]:
    yield "# Commands"
    yield "`muse --version` prints the version, and `muse --install-completion` adds completion to your shell."
    for name, command in _get_commands().items():
        yield f"## muse {name}"
        yield command.help
        yield _format_table(["Argument", "Description"], map(_describe_parameter, command.params))


def _describe_setting(name: str, flag: str | None) -> Row:
    field = Settings.model_fields[name]
    default = f"{field.default:g}" if isinstance(field.default, float) else to_json(field.default).decode()
    default_cell = "" if default in ("null", "[]", "{}") else f"`{default}`"
    return f"`{field.alias or name}`", flag and f"`{flag}`", default_cell, field.description


def _generate_settings_page() -> Iterator[str]:
    commands = _get_commands()
    scan_flags = {parameter.name: parameter.opts[0] for parameter in commands["scan"].params}
    run_flags = {parameter.name: parameter.opts[0] for parameter in commands["run"].params}
    flags = run_flags | scan_flags | {"paths": "PATH..."}
    other_names = [name for name in Settings.model_fields if name not in SearchSettings.model_fields]
    sections = {
        "muse run and muse scan": list(SearchSettings.model_fields),
        "muse scan": [name for name in other_names if name in scan_flags],
        "muse run": [name for name in other_names if name not in scan_flags],
    }
    yield "# Settings"
    yield (
        "These are the keys of the TOML file that `--config` names; [configs/](../../configs) has examples. Flags\n"
        "override the file, and its relative paths are resolved from its directory. Secrets come from the\n"
        "environment: `MUSE_TOKEN`, `MUSE_WEBHOOK_SECRET`, `MUSE_GCN_CLIENT_ID` and `MUSE_GCN_CLIENT_SECRET`.\n"
        "Training has [its own config](../training.md#training-config)."
    )
    for title, names in sections.items():
        yield f"## {title}"
        rows = (_describe_setting(name, flags.get(name)) for name in names)
        yield _format_table(["Key", "Flag", "Default", "Description"], rows)


def _describe_query_parameters(route_name: str, route: dict[str, Any]) -> Iterator[Row]:
    for parameter in route.get("parameters", []):
        if parameter["in"] == "query":
            default = "required" if parameter["required"] else str(parameter["schema"].get("default", ""))
            yield route_name, f"`{parameter['name']}`", default, parameter["description"]


def _generate_http_page(daemon: Daemon) -> Iterator[str]:
    document = create_app(daemon.state, daemon.get_snapshot, token="").openapi()
    routes = {
        f"`{method.upper()} {path}`": route
        for path, routes_by_method in document["paths"].items()
        for method, route in routes_by_method.items()
    }
    yield "# HTTP"
    yield (
        "The daemon also serves this reference, with every response's fields, at `/docs` and `/openapi.json`. See\n"
        "[trigger fields](../triggers.md#fields) and [authentication](../deployment.md#authentication). Times are\n"
        "[GPS seconds or UTC](../first-search.md#searching-a-time-range).\n"
        "An invalid value gets a 422 response that names it."
    )
    yield _format_table(["Route", "Response"], ((name, route["description"]) for name, route in routes.items()))
    yield "## Query parameters"
    rows = (row for name, route in routes.items() for row in _describe_query_parameters(name, route))
    yield _format_table(["Route", "Parameter", "Default", "Description"], rows)
    for schema_name in "Status", "Segments":
        schema = document["components"]["schemas"][schema_name]
        yield f"## /{schema_name.lower()}"
        yield schema["description"]
        fields = ((f"`{name}`", field.get("description")) for name, field in schema["properties"].items())
        yield _format_table(["Field", "Description"], fields)


def _generate_metrics_page(daemon: Daemon) -> Iterator[str]:
    families = [family for family in create_registry(daemon.get_snapshot).collect() if family.name.startswith("muse_")]
    rows = ((f"`{family.name}{_METRIC_SUFFIXES.get(family.type, '')}`", family.documentation) for family in families)
    yield "# Metrics"
    yield "`/metrics` has these, and the standard `process_` metrics. [Deployment](../deployment.md) has alert rules."
    yield _format_table(["Metric", "Description"], rows)


def generate_pages() -> dict[Path, str]:
    with tempfile.TemporaryDirectory() as state_directory, open_state(Path(state_directory)) as state:
        daemon = Daemon(Settings(), state)
        pages = {
            "commands.md": _generate_commands_page(),
            "settings.md": _generate_settings_page(),
            "http.md": _generate_http_page(daemon),
            "metrics.md": _generate_metrics_page(daemon),
        }
        return {
            REFERENCE_DIRECTORY / name: "\n\n".join([_HEADER_COMMENT, *blocks]) + "\n" for name, blocks in pages.items()
        }


if __name__ == "__main__":
    for path, text in generate_pages().items():
        path.write_text(text)

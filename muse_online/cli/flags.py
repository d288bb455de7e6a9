"""Generate command-line flags from settings models, so that each type, default and help text is written once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_args, get_origin

from typer import Argument, Option

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic.fields import FieldInfo

ConfigOption = Annotated[Path | None, Option(help="A TOML file of settings, which flags override.")]

_REPEATED_FLAG_NAMES = {"channels": "--channel", "state_channels": "--state-channel", "webhooks": "--webhook"}
_METAVARS = {"gwosc": "EVENT | START END", "start": "TIME"}
_TIME_FIELD = "start"
_POSITIONAL_FIELD = "paths"


@dataclass(frozen=True, slots=True)
class SettingsCommand:
    """A command whose `**flags` are generated lazily, since importing the settings would slow `muse --help`."""

    function: Callable[..., None]
    create_flags: Callable[[], list[Parameter]]

    def build_callback(self, *, include_flags: bool) -> Callable[..., None]:
        """Return a function with the signature that Typer needs."""
        parameters = [
            parameter.replace(kind=Parameter.KEYWORD_ONLY)
            for parameter in signature(self.function).parameters.values()
            if parameter.kind != Parameter.VAR_KEYWORD
        ]
        if include_flags:
            parameters += self.create_flags()

        def run_command(**arguments: Any) -> None:
            self.function(**arguments)

        run_command.__doc__ = self.function.__doc__
        run_command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run_command


def add_flags(create_flags: Callable[[], list[Parameter]]) -> Callable[[Callable[..., None]], SettingsCommand]:
    """Decorate a command that takes `**flags`. A flag that is not given has the value None."""
    return lambda function: SettingsCommand(function, create_flags)


def create_model_flags(model: type[BaseModel], field_names: Iterable[str] = ()) -> list[Parameter]:
    """Return a flag for each of `field_names`, or for every field of `model`."""
    return [_create_flag(name, model.model_fields[name]) for name in field_names or model.model_fields]


def create_settings_flags(*field_names: str) -> list[Parameter]:
    """Return flags for these fields of the search's `Settings`."""
    from muse_online.config.settings import Settings

    return create_model_flags(Settings, field_names)


def _create_flag(name: str, field: FieldInfo) -> Parameter:
    help_text = " ".join((field.description or "").replace("`", "").split())
    if name in _REPEATED_FLAG_NAMES:
        help_text += " Repeatable."
    if isinstance(field.default, float):
        help_text += f"  [default: {field.default:g}]"
    elif isinstance(field.default, int | str) and not isinstance(field.default, bool):
        help_text += f"  [default: {field.default}]"
    if name == _POSITIONAL_FIELD:
        declaration = Argument(metavar="[PATH]...", help=help_text)
    else:
        flag_name = _REPEATED_FLAG_NAMES.get(name, f"--{(field.alias or name).replace('_', '-')}")
        declaration = Option(flag_name, metavar=_METAVARS.get(name), help=help_text)
    flag_type = str if name == _TIME_FIELD else _get_flag_type(field.annotation)
    annotation = Annotated[flag_type | None, declaration]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _get_flag_type(annotation: Any) -> Any:
    """Return the type that Typer is to parse. The settings model validates the value afterwards."""
    origin = get_origin(annotation)
    if origin in (Annotated, Union):
        return _get_flag_type(get_args(annotation)[0])
    if origin is Literal:
        return type(get_args(annotation)[0])
    if origin in (tuple, dict):
        return list[_get_flag_type(get_args(annotation)[0])]  # type: ignore[misc]
    if annotation in (bool, int, float, Path) or issubclass(annotation, Enum):
        return annotation
    return str

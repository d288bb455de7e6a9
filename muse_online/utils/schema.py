"""The base class of validated settings and records. Its errors name the file, the line and the key."""

import bisect
import json
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo

from muse_online.errors import MuseError

MAX_CONFIG_BYTES = 1 << 20
_MAX_LINES_PER_VALUE = 50

type _KeyPath = Sequence[str | int]


def _resolve_config_path(path: Path, info: ValidationInfo) -> Path:
    base_directory: Path = info.context or Path()
    return base_directory / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(_resolve_config_path)]
"""A path that, if relative, is resolved against the directory of the config file."""

AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
"""Makes a choice among lower-case strings case-insensitive."""


class Schema(BaseModel):
    """An immutable model that rejects unknown keys and non-finite numbers.

    Files and JSON use a field's alias where it has one, and Python code uses its name.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    @classmethod
    def from_values(cls, values: Any, source: object, base_directory: Path | None = None, toml_text: str = "") -> Self:
        """Validate `values`, and raise the first validation error as a `MuseError`.

        Args:
            values: A mapping, keyed by alias.
            source: The origin of `values`, such as a path, for the error message.
            base_directory: The directory that relative `ConfigPath`s are resolved against.
            toml_text: The TOML that `values` was parsed from, which enables line numbers and key normalisation.
        """
        while True:
            try:
                return cls.model_validate(values, context=base_directory, by_alias=True, by_name=False)
            except ValidationError as validation_error:
                # A misspelt key is both unknown and missing; the unknown-key error shows the misspelling.
                error = min(validation_error.errors(), key=lambda details: details["type"] != "extra_forbidden")
            key_path = error["loc"]
            if not (toml_text and _normalise_entry(values, key_path, error["type"])):
                break
        line_number = _find_line_number(key_path, toml_text, values) if toml_text else None
        location = f"{source}, line {line_number}" if line_number else str(source)
        reason = "unknown key" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
        raise MuseError(": ".join(filter(None, [location, ".".join(map(str, key_path)), reason])))

    @classmethod
    def from_toml(cls, path: Path) -> Self:
        text = read_text(path, MAX_CONFIG_BYTES)
        values = _parse_document(tomllib.loads, text, "TOML", path)
        return cls.from_values(values, path, path.absolute().parent, text)

    def with_overrides(self, **options: Any) -> Self:
        """Return a validated copy in which the command-line `options` that are not None replace the fields."""
        overrides = {name: value for name, value in options.items() if value is not None}
        fields = type(self).model_fields
        values = {fields[name].alias or name: value for name, value in (dict(self) | overrides).items()}
        return self.from_values(values, "command line")


def _normalise_entry(values: Any, key_path: _KeyPath, error_type: str) -> bool:
    """Convert an unknown key to snake case, or wrap a string in a list, in place. Return whether to revalidate."""
    if error_type not in ("extra_forbidden", "tuple_type"):
        return False
    try:
        table = reduce(getitem, key_path[:-1], values)
        key = str(key_path[-1])
        if error_type == "tuple_type":
            if isinstance(table[key], str):
                table[key] = [table[key]]
            return isinstance(table[key], list)
        normalised_key = key.lower().replace("-", "_")
        if normalised_key in table:
            return False
        table[normalised_key] = table.pop(key)
    except LookupError, TypeError:
        return False
    return True


def _find_line_number(key_path: _KeyPath, toml_text: str, values: Any) -> int | None:
    """Find the line that defines `key_path`, or else its innermost table.

    tomllib does not record positions, so this bisects over prefixes of `toml_text`.
    """
    lines = toml_text.splitlines()

    def count_resolved_keys(table: Any) -> int:
        for depth, key in enumerate(key_path):
            try:
                table = table[key]
            except LookupError, TypeError:
                return depth
        return len(key_path)

    def count_resolved_keys_in_prefix(line_count: int) -> int:
        # A prefix that ends inside a multi-line value is extended until it parses.
        for stop in range(line_count, min(line_count + _MAX_LINES_PER_VALUE, len(lines) + 1)):
            with suppress(tomllib.TOMLDecodeError, RecursionError):
                return count_resolved_keys(tomllib.loads("\n".join(lines[:stop])))
        return 0

    return bisect.bisect_left(range(len(lines)), count_resolved_keys(values), key=count_resolved_keys_in_prefix) or None


def read_json(path: Path, max_bytes: int = MAX_CONFIG_BYTES) -> Any:
    return parse_json(read_text(path, max_bytes), path)


def parse_json(text: str, source: object) -> Any:
    """Parse `text`, or raise a `MuseError` that names `source`."""
    return _parse_document(json.loads, text, "JSON", source)


def _parse_document(parse: Callable[[str], Any], text: str, format_name: str, source: object) -> Any:
    try:
        return parse(text)
    except RecursionError:
        raise MuseError(f"{source}: not valid {format_name}: values are nested too deeply") from None
    except ValueError as error:
        raise MuseError(f"{source}: not valid {format_name}: {error}") from None


def read_text(path: Path, max_bytes: int) -> str:
    """Read a UTF-8 file of at most `max_bytes`, without its byte order mark."""
    if path.stat().st_size > max_bytes:
        raise MuseError(f"{path}: exceeds the size limit of {max_bytes >> 20} MiB for this file type")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise MuseError(f"{path}: not UTF-8 text") from None

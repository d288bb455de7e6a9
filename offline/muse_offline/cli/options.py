"""Flags that several offline commands share."""

from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from muse_online.cli.flags import create_model_flags, create_settings_flags

CatalogOption = Annotated[Path | None, Option(help="A TOML catalog of numerical waveforms.")]
WaveformDirectoryOption = Annotated[
    Path | None, Option(help="The directory of the catalog's files, overriding the one that it names.")
]


def create_job_flags() -> list[Parameter]:
    return create_settings_flags("workers", "scheduler", "device")


def create_artifact_flags() -> list[Parameter]:
    from muse_offline.simulation.settings import ArtifactSettings

    return create_model_flags(ArtifactSettings)


def pop_artifact_flags(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove the artifact flags from `flags`, and return them."""
    from muse_offline.simulation.settings import ArtifactSettings

    return {name: flags.pop(name) for name in ArtifactSettings.model_fields}

"""A TOML catalog of numerical waveforms. They are for evaluation only: training never reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from muse_offline.waveforms.numerical import CatalogEntry, read_waveform
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from muse_offline.waveforms.waveform import Waveform
from muse_online.errors import MuseError
from muse_online.utils.schema import ConfigPath, Schema


class Catalog(Schema):
    directory: ConfigPath = Field(Path(), validate_default=True)
    """Directory of the waveform tables; by default, the catalog's directory."""
    entries: tuple[CatalogEntry, ...] = Field(alias="waveform", min_length=1, max_length=1000)

    @model_validator(mode="after")
    def _validate_unique_names(self) -> Self:
        names = [entry.name.lower() for entry in self.entries]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"waveform names must be unique; {name!r} occurs {names.count(name)} times")
        return self


@dataclass(frozen=True, slots=True)
class WaveformSource:
    """A phenomenological family, which gives a new waveform at each draw, or a fixed waveform from a catalog."""

    origin: Family | Waveform
    entry: CatalogEntry | None = None

    @property
    def name(self) -> str:
        return self.origin.value if isinstance(self.origin, Family) else self.origin.name

    def draw(self, rng: np.random.Generator) -> Waveform:
        return draw_waveform(self.origin, rng) if isinstance(self.origin, Family) else self.origin


def load_waveform_sources(
    names: Sequence[str], catalog_path: Path | None, directory: Path | None = None
) -> list[WaveformSource]:
    """Load catalog waveforms and phenomenological families by case-insensitive name.

    Args:
        names: If empty, load every waveform of the catalog or, without a catalog, every family.
        catalog_path: A TOML catalog. Its names take precedence over those of the families.
        directory: Overrides the catalog's `directory`.
    """
    entries: dict[str, CatalogEntry] = {}
    table_directory = Path()
    if catalog_path:
        catalog = Catalog.from_toml(catalog_path).with_overrides(directory=directory)
        entries = {entry.name.lower(): entry for entry in catalog.entries}
        table_directory = catalog.directory

    requested_names = names or entries or Family
    sources = []
    for name in dict.fromkeys(name.lower() for name in requested_names):
        if entry := entries.get(name):
            path = table_directory / entry.file
            if not path.is_file():
                raise MuseError(f"{catalog_path}: file {path} of {entry.name} does not exist; see --waveform-directory")
            sources.append(WaveformSource(read_waveform(path, entry), entry))
        elif name in Family:
            sources.append(WaveformSource(Family(name)))
        else:
            choices = ", ".join([*(entry.name for entry in entries.values()), *Family])
            hint = "" if catalog_path else ", or pass --catalog"
            raise MuseError(f"unknown waveform {name!r}; choose from {choices}{hint}")
    return sources

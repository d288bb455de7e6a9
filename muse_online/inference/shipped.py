"""Loading of the models that ship with MUSE, and of bundles by name or path."""

from pathlib import Path

from muse_online.errors import MuseError
from muse_online.inference.bundle import MANIFEST_FILE, Bundle

_MODEL_DIRECTORY = Path(__file__).parent / "models"
DEFAULT_MODELS = ("et-2l-45", "et-2l-parallel", "et-triangle", "ligo-hl", "ligo-virgo")
"""The default model of each detector network, which has the name of that network."""


def list_shipped_models() -> list[str]:
    return sorted(path.parent.name for path in _MODEL_DIRECTORY.glob(f"*/{MANIFEST_FILE}"))


def is_model(name_or_path: str) -> bool:
    """Return whether the argument is a bundle or a shipped model. An existing path takes precedence over a name."""
    path = Path(name_or_path)
    if path.exists():
        return (path / MANIFEST_FILE).exists()
    return name_or_path.lower() in list_shipped_models()


def load_shipped_model(name: str) -> Bundle:
    return Bundle.load(_MODEL_DIRECTORY / name)


def load_model(name_or_path: str) -> Bundle:
    """Load a bundle directory, or else a shipped model by its case-insensitive name."""
    path = Path(name_or_path)
    shipped_names = list_shipped_models()
    if name_or_path.lower() in shipped_names and not (path / MANIFEST_FILE).exists():
        return load_shipped_model(name_or_path.lower())
    if not path.exists():
        raise MuseError(f"{name_or_path}: neither a bundle directory nor a shipped model ({', '.join(shipped_names)})")
    return Bundle.load(path)

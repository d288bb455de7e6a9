"""A model bundle: a directory with ONNX weights and a JSON manifest."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.core.subsets import Subset, make_subset
from muse_online.errors import MuseError
from muse_online.inference.calibration import Calibration
from muse_online.utils.schema import Schema, read_json

FORMAT_VERSION = 1
MANIFEST_FILE, WEIGHTS_FILE, TRUNK_WEIGHTS_FILE = "manifest.json", "model.onnx", "trunk.onnx"
SENSITIVITY_FILE = "reach.csv"
"""The optional table of sensitive distances that `muse evaluate` writes."""
ModelName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]

# The keys of manifest.json whose values the fingerprint hashes, in order.
_TRUNK_FINGERPRINT_KEYS = ("weights_sha256", "step", "context", "span", "features")
_CONDITIONING_FINGERPRINT_KEYS = (
    "sample_rate",
    "highpass",
    "psd_duration",
    "psd_warmup",
    "psd_update",
    "psd_max_gap",
    "fftlength",
    "stft_length",
    "stft_hop",
    "stft_window",
    "brief_length",
    "window_columns",
    "window_step",
)


class TrunkSpec(Schema):
    """The trunk of a streaming model, which computes the features of each detector independently."""

    weights_sha256: str
    step: PositiveInt
    """See `Classifier.columns_per_step`."""
    context: PositiveInt
    """See `Classifier.context_columns`."""
    span: PositiveInt
    """See `Classifier.steps_per_window`."""
    features: PositiveInt
    """The length of a feature vector."""


class Manifest(Schema):
    """The contents of manifest.json. Its keys are a stored format."""

    format_version: int = FORMAT_VERSION
    name: ModelName
    description: str = ""
    detectors: dict[str, tuple[str, ...]] = Field(min_length=1)
    """Detector names, in the order of the network's input, mapped to their aliases."""
    conditioning: ConditioningSettings
    parameters: int
    """The parameter count of the network."""
    weights_sha256: str
    trunk: TrunkSpec | None = None
    network: tuple[dict[str, Any], ...]
    """The geometry and noise curve of each detector, for simulation by the offline tools."""
    training: dict[str, Any]
    calibrations: tuple[Calibration, ...] = ()
    """One calibration per searchable detector subset."""

    @property
    def subsets(self) -> range:
        """The subsets that the network can score: all non-empty ones with a trunk, otherwise only the full set."""
        full_set = (1 << len(self.detectors)) - 1
        return range(1 if self.trunk else full_set, full_set + 1)

    def get_subset(self, names: Collection[str]) -> Subset:
        """Return the subset of the detectors whose name or alias is in `names`."""
        return make_subset(
            name in names or any(alias in names for alias in aliases) for name, aliases in self.detectors.items()
        )

    def write(self, directory: Path) -> None:
        (directory / MANIFEST_FILE).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


@dataclass(frozen=True, slots=True)
class Bundle:
    path: Path
    manifest: Manifest
    weights: bytes
    trunk_weights: bytes

    @classmethod
    def load(cls, path: Path) -> Bundle:
        """Load the bundle directory `path`, and verify its format version and checksums."""
        manifest_path = path / MANIFEST_FILE
        if not manifest_path.is_file():
            raise MuseError(f"{path}: not a model bundle; {MANIFEST_FILE} is missing")
        values = read_json(manifest_path)
        if isinstance(values, dict) and values.get("format_version") != FORMAT_VERSION:
            raise MuseError(
                f"{path}: unsupported bundle format {values.get('format_version')}; "
                f"this release of MUSE reads format {FORMAT_VERSION}"
            )
        manifest = Manifest.from_values(values, manifest_path)
        trunk_weights = b""
        if manifest.trunk:
            trunk_weights = _read_weights(path / TRUNK_WEIGHTS_FILE, manifest.trunk.weights_sha256)
        return cls(path, manifest, _read_weights(path / WEIGHTS_FILE, manifest.weights_sha256), trunk_weights)

    @property
    def calibrations(self) -> dict[Subset, Calibration]:
        """The calibration of each searchable subset, in descending order of detector count."""
        if not self.manifest.calibrations:
            raise MuseError(f"{self.path}: not calibrated yet; run `muse calibrate {self.path} --output BUNDLE`")
        calibrations = sorted(self.manifest.calibrations, key=lambda calibration: -len(calibration.detectors))
        return {self.manifest.get_subset(calibration.detectors): calibration for calibration in calibrations}

    @property
    def calibration(self) -> Calibration:
        """The calibration of the largest calibrated subset."""
        return next(iter(self.calibrations.values()))

    @property
    def fingerprint(self) -> str:
        """Six hex digits that identify the weights, conditioning and thresholds.

        Trigger ids and background files contain it, so the hashed text is a stored format and must not change.
        """
        manifest = self.manifest
        trunk = _format_values(manifest.trunk, _TRUNK_FINGERPRINT_KEYS) if manifest.trunk else "None"
        conditioning = _format_values(manifest.conditioning, _CONDITIONING_FINGERPRINT_KEYS)
        thresholds = ", ".join(
            f"{subset}: {calibration.threshold!r}" for subset, calibration in self.calibrations.items()
        )
        identity = f"{manifest.weights_sha256} {trunk} {conditioning} {{{thresholds}}}"
        return hashlib.sha256(identity.encode()).hexdigest()[:6]


def _format_values(section: Schema, manifest_keys: Sequence[str]) -> str:
    values = section.model_dump(mode="json", by_alias=True)
    return " ".join(f"{key}={values[key]!r}" for key in manifest_keys)


def _read_weights(path: Path, expected_sha256: str) -> bytes:
    weights = path.read_bytes()
    if hashlib.sha256(weights).hexdigest() != expected_sha256:
        raise MuseError(f"{path}: SHA-256 checksum does not match weights_sha256 in {MANIFEST_FILE}")
    return weights

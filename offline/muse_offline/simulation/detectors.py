"""Simulated detectors, each a geometry with a noise curve, and detector networks."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from muse_offline.simulation.noise_curve import SHIPPED_CURVES, NoiseCurve, read_noise_curve
from muse_online.core.detectors import KNOWN_SITES, DetectorGeometry
from muse_online.inference.bundle import Bundle
from muse_online.utils.schema import Schema

_MAX_DETECTORS = 8
_read_cached_curve = lru_cache(read_noise_curve)


class Detector(DetectorGeometry):
    """A detector's geometry, noise curve and aliases."""

    psd: str
    """Name of a shipped noise curve, or path of a table of frequency and PSD or ASD."""
    psd_column: int | None = Field(None, ge=2, repr=False, exclude_if=lambda column: column is None)
    """One-based column of the PSD or ASD in a table with several. If unset, it is absent from stored configs."""
    aliases: tuple[str, ...] = ()
    """Alternative names of this detector in frame files."""

    @field_validator("psd")
    @classmethod
    def _resolve_psd_path(cls, psd: str, info: ValidationInfo) -> str:
        if psd in SHIPPED_CURVES:
            return psd
        config_directory = info.context or Path()
        return str(config_directory / Path(psd).expanduser())

    @property
    def curve(self) -> NoiseCurve:
        return _read_cached_curve(SHIPPED_CURVES.get(self.psd) or Path(self.psd), self.psd_column)


def _create_known_detector(name: str, psd: str, aliases: tuple[str, ...] = ()) -> Detector:
    return Detector(**KNOWN_SITES[name].model_dump(), psd=psd, aliases=aliases)


_HANFORD = _create_known_detector("H1", "o3-hanford")
_LIVINGSTON = _create_known_detector("L1", "o3-livingston")

NETWORKS = {
    "et-2l-45": (
        _create_known_detector("ET1_2L_MISALIGNED_SARD", "et-10km"),
        _create_known_detector("ET2_2L_MISALIGNED_EMR", "et-10km"),
    ),
    "et-2l-parallel": (
        _create_known_detector("ET1_2L_ALIGNED_SARD", "et-10km"),
        _create_known_detector("ET2_2L_ALIGNED_EMR", "et-10km"),
    ),
    "et-triangle": (
        _create_known_detector("ET1_SARD", "et-10km", aliases=("ET1_EMR", "E1")),
        _create_known_detector("ET2_SARD", "et-10km", aliases=("ET2_EMR", "E2")),
        _create_known_detector("ET3_SARD", "et-10km", aliases=("ET3_EMR", "E3")),
    ),
    "ligo-hl": (_HANFORD, _LIVINGSTON),
    "ligo-virgo": (_HANFORD, _LIVINGSTON, _create_known_detector("V1", "virgo-design")),
}


def _resolve_network_name(network: Any) -> Any:
    if not isinstance(network, str):
        return network
    if network.lower() not in NETWORKS:
        raise ValueError(f"unknown network {network!r}; choose from {', '.join(NETWORKS)}")
    return NETWORKS[network.lower()]


def _validate_network(network: tuple[Detector, ...]) -> tuple[Detector, ...]:
    names = [detector.name for detector in network]
    if not 1 <= len(names) <= _MAX_DETECTORS:
        raise ValueError(f"a network must have 1 to {_MAX_DETECTORS} detectors; got {len(names)}")
    if len(set(names)) < len(names):
        raise ValueError(f"detector names must be unique; got {', '.join(names)}")
    return network


Network = Annotated[tuple[Detector, ...], BeforeValidator(_resolve_network_name), AfterValidator(_validate_network)]
"""In a config: a name from `NETWORKS`, or an array of detector tables."""


class _NetworkConfig(Schema):
    model_config = ConfigDict(extra="ignore")
    network: Network


def get_bundle_network(bundle: Bundle) -> Network:
    """Return the detectors that a model was trained for."""
    return tuple(Detector.from_values(values, bundle.path, bundle.path) for values in bundle.manifest.network)


def load_network(name: str) -> Network:
    """Load a network by name, or from a TOML file with a `network` key, such as a training config."""
    if Path(name).suffix.lower() == ".toml":
        return _NetworkConfig.from_toml(Path(name)).network
    return _NetworkConfig.from_values({"network": name}, "command line").network

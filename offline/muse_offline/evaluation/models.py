"""The models under evaluation, each with the detector network that is simulated for it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from muse_offline.simulation.detectors import Network, get_bundle_network, load_network
from muse_online.errors import MuseError
from muse_online.inference.bundle import Bundle
from muse_online.inference.shipped import load_model


@dataclass(frozen=True, slots=True)
class Model:
    label: str
    """Unique within a study."""
    bundle: Bundle
    network: Network

    @property
    def cache_key(self) -> str:
        """Changes whenever the model's results would."""
        curve_checksums = [zlib.crc32(detector.curve.psd.tobytes()) for detector in self.network]
        return f"{self.bundle.manifest.model_dump_json()} {self.network} {curve_checksums}"


def load_models(names: Sequence[str], network_name: str | None) -> list[Model]:
    """Load each model with the network that it was trained for, unless `network_name` overrides that."""
    models: list[Model] = []
    for name in names:
        bundle = load_model(name)
        _ = bundle.calibration  # raises for an uncalibrated bundle, before any simulation
        network = load_network(network_name) if network_name else get_bundle_network(bundle)
        detector_count = len(bundle.manifest.detectors)
        if len(network) != detector_count:
            raise MuseError(f"model {name} takes {detector_count} detectors; network {network_name} has {len(network)}")
        label = bundle.manifest.name
        if any(model.label == label for model in models):
            label = f"{label} ({len(models) + 1})"
        models.append(Model(label, bundle, network))
    return models

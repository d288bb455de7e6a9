"""Match models to the detectors in the data."""

from collections.abc import Collection, Iterable, Mapping, Set
from pathlib import Path

from muse_online.config.settings import Settings
from muse_online.core.subsets import Subset, make_subset
from muse_online.errors import MuseError
from muse_online.frames.frame_index import FrameIndex
from muse_online.frames.recording import Recording, get_channel_detector
from muse_online.inference.bundle import Bundle
from muse_online.inference.shipped import DEFAULT_MODELS, load_shipped_model


def choose_model(frame_index: FrameIndex) -> Bundle:
    """Return the default model that uses the most of the data's detectors; of two that use the same, the smaller."""
    bundles = {name: load_shipped_model(name) for name in DEFAULT_MODELS}
    model_by_detectors: dict[frozenset[str], str] = {}
    for name, bundle in sorted(bundles.items(), key=lambda item: len(item[1].manifest.detectors)):
        model_detectors = frame_index.resolve_detector_names(bundle.manifest.detectors)
        if used_detectors := frozenset(model_detectors).intersection(frame_index.recordings):
            model_by_detectors.setdefault(used_detectors, name)
    matches = [
        name
        for used_detectors, name in model_by_detectors.items()
        if not any(used_detectors < other for other in model_by_detectors)
    ]
    if len(matches) > 1:
        raise MuseError(f"the data fits several models; choose with --model from {', '.join(matches)}")
    if not matches:
        choices = "; ".join(f"{name} is for {', '.join(bundle.manifest.detectors)}" for name, bundle in bundles.items())
        raise MuseError(f"no shipped model fits the data, which has {frame_index.contents_summary}. {choices}")
    return bundles[matches[0]]


class LiveModelSelector:
    """Live data may lack a detector at first, so those of `--channel` and of earlier runs count as present."""

    def __init__(
        self, settings: Settings, stored_networks: Iterable[Collection[str]], damaged_files: Mapping[Path, str]
    ) -> None:
        # A stored background belongs to one model, so it fixes the choice.
        self._is_fixed = settings.background is not None
        self._expected_networks = [set(map(get_channel_detector, settings.channels)), *map(set, stored_networks)]
        self._damaged_files = damaged_files
        self._recordings: list[Recording] = []
        self._detectors: set[str] = set()
        self._bundle: Bundle | None = None

    def choose_model(self, recordings: list[Recording]) -> Bundle:
        self._recordings = recordings[:1]
        self._detectors = {recording.detector for recording in recordings}
        for network in () if self._is_fixed else self._expected_networks:
            if network & self._detectors:
                self._detectors |= network
        self._bundle = self._choose_for_detectors()
        return self._bundle

    def find_larger_model(self, detectors: Set[str]) -> Bundle | None:
        """Return a model that adds some of `detectors` to those of the chosen one, if one was chosen."""
        if self._bundle is None or self._is_fixed or detectors <= self._detectors:
            return None
        self._detectors |= detectors
        try:
            bundle = self._choose_for_detectors()
        except MuseError:  # the new detectors are of another network
            return None
        return bundle if bundle.manifest.detectors.keys() > self._bundle.manifest.detectors.keys() else None

    def _choose_for_detectors(self) -> Bundle:
        return choose_model(
            FrameIndex(dict.fromkeys(sorted(self._detectors), self._recordings), dict(self._damaged_files))
        )


def select_model_data(bundle: Bundle, frame_index: FrameIndex, subsets: Iterable[Subset]) -> FrameIndex:
    """Return the data of the model's detectors, which must include at least one of `subsets`."""
    manifest = bundle.manifest
    names = frame_index.resolve_detector_names(manifest.detectors)
    available = make_subset(name in frame_index.recordings for name in names)
    has_usable_subset = any(subset & available == subset for subset in subsets)
    return frame_index.select_detectors(manifest.detectors, f"model {manifest.name}", allow_absent=has_usable_subset)

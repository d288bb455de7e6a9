"""Open the frames, model and state directory that settings name."""

import hashlib
import tempfile
import time
from pathlib import Path

from muse_online.config.model_selection import choose_model, select_model_data
from muse_online.config.settings import SearchSettings, Settings
from muse_online.core.rates import DEFAULT_SLIDE_COUNT
from muse_online.errors import MuseError
from muse_online.frames.discovery import discover_frames
from muse_online.frames.frame_index import FrameIndex
from muse_online.frames.gwosc import GWOSC_DETECTORS, fetch_strain_files, select_gwosc_detectors
from muse_online.frames.live.source import LiveSource
from muse_online.frames.segment_lists import read_segment_list
from muse_online.inference.bundle import Bundle
from muse_online.inference.shipped import load_model
from muse_online.search.spec import SearchSpec

_DEFAULT_STATE_ROOT = Path("muse-state")


def open_frames(settings: SearchSettings, worker_count: int | None = None) -> tuple[FrameIndex, Bundle]:
    """Index the data, fetching it if necessary, and load the model that searches it."""
    if bool(settings.paths) == bool(settings.gwosc):
        problem = "two sources of data to search" if settings.paths else "no data to search"
        raise MuseError(f"{problem}: give a PATH or --gwosc")
    bundle = load_model(settings.model) if settings.model else None
    segments = read_segment_list(settings.segments) if settings.segments else None
    paths = list(settings.paths)
    if settings.gwosc:
        detectors = select_gwosc_detectors(bundle.manifest.detectors) if bundle else GWOSC_DETECTORS
        paths = fetch_strain_files(settings.gwosc, detectors, settings.gwosc_host)
    frame_index = discover_frames(paths, settings.channels, settings.state_channels, worker_count)
    if isinstance(settings.gwosc, tuple):
        frame_index = frame_index.restrict_to_segments([settings.gwosc], "--gwosc")
    if segments:
        frame_index = frame_index.restrict_to_segments(segments, settings.segments)
    return select_model(settings, frame_index)


def select_model(settings: SearchSettings, frame_index: FrameIndex) -> tuple[FrameIndex, Bundle]:
    """Return the part of the data that the model uses, and the model: the configured one, or the best fit."""
    bundle = load_model(settings.model) if settings.model else choose_model(frame_index)
    return select_model_data(bundle, frame_index, bundle.calibrations), bundle


def open_live_source(settings: Settings) -> LiveSource:
    from muse_online.frames.live.arrakis import ArrakisSource
    from muse_online.frames.live.directories import DirectoryWatcher

    if settings.gwosc or settings.segments:
        raise MuseError("--gwosc and --segments are for replays, not for live data")
    if bool(settings.arrakis) == bool(settings.paths):
        raise MuseError("live data comes from directories, with --watch, or from --arrakis; give one or the other")
    if settings.arrakis:
        return ArrakisSource(settings.arrakis, settings.channels, settings.state_channels)
    return DirectoryWatcher(settings.paths, settings.channels, settings.state_channels)


def create_search_spec(settings: SearchSettings, bundle: Bundle) -> SearchSpec:
    slide_count = settings.slides
    if slide_count is None:
        # The paper's network has no trunk, so each slide would repeat all of its work.
        slide_count = DEFAULT_SLIDE_COUNT if bundle.manifest.trunk else 0
    return SearchSpec(bundle, slide_count, settings.alert_far_hz)


def resolve_state_directory(settings: Settings) -> Path:
    """Return the configured directory; or a live source's own; or, for a replay, a new one that no other data is in."""
    if settings.state:
        return settings.state
    if settings.is_live:
        source = f"{settings.arrakis} {sorted(path.resolve() for path in settings.paths)}"
        return _DEFAULT_STATE_ROOT / f"live-{hashlib.sha256(source.encode()).hexdigest()[:8]}"
    _DEFAULT_STATE_ROOT.mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=_DEFAULT_STATE_ROOT))

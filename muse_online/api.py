"""The search as a function, for notebooks and scripts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from muse_online.batch.search import StreamChunk, search_and_rank
from muse_online.config.factory import create_search_spec, select_model
from muse_online.config.initial_background import load_verified_background
from muse_online.config.settings import SearchSettings
from muse_online.core.rates import ONE_PER_DAY_HZ
from muse_online.core.strain import BATCH_STRIDE_S
from muse_online.core.trigger import Trigger
from muse_online.errors import MuseError
from muse_online.frames.frame_index import FrameIndex
from muse_online.frames.recording import Recording, StrainSegment, make_memory_recording
from muse_online.frames.replay import replay_strides
from muse_online.search.scores import Scores, concatenate_scores
from muse_online.store.scan_output import make_score_columns
from muse_online.utils.arrays import RecordArray

__all__ = ["MuseError", "Result", "Trigger", "search"]


@dataclass(frozen=True, slots=True)
class Result:
    scores: dict[str, RecordArray]
    """The columns of a scan's scores.h5, with a row for each window."""
    triggers: list[Trigger]
    """In time order."""
    segments: list[tuple[float, float]]
    """The GPS segments that were searched."""
    lost_s: dict[str, float]
    """The time that was not searched, by reason."""
    model: str


def search(
    strain: Mapping[str, Any] | Iterable[Any] | Any,
    *,
    model: str | Path | None = None,
    slides: int | None = None,
    background: str | Path | None = None,
    alert_far_hz: float = ONE_PER_DAY_HZ,
    device: str = "auto",
) -> Result:
    """Search gwpy or PyCBC time series as `muse scan` would search their files, with the same settings.

    `strain` maps detectors to series. gwpy series that name their detector can also be passed alone, or as a list.
    Raises `MuseError` for data or settings that cannot be searched.
    """
    values = {
        "model": model and str(model),
        "slides": slides,
        "background": background,
        "device": device,
        "alert_far_hz": alert_far_hz,
    }
    settings = SearchSettings.from_values(values, "search")
    frame_index, bundle = select_model(settings, _index_series(strain))
    spec = create_search_spec(settings, bundle)
    detectors = list(frame_index.recordings)
    chunk = StreamChunk(partial(replay_strides, frame_index, BATCH_STRIDE_S))
    backgrounds = load_verified_background(settings, bundle, frame_index).backgrounds
    scores: list[Scores] = []
    with search_and_rank(
        spec, settings.device, [chunk], initial_backgrounds=backgrounds, on_scores=scores.append
    ) as ranked:
        triggers = list(ranked.iterate_triggers())
    livetime = ranked.totals.livetime
    livetime.require_livetime(spec.manifest, detectors)
    columns = make_score_columns(concatenate_scores(scores), spec, detectors)
    columns["detectors"] = columns["detectors"].astype(str)
    return Result(columns, triggers, ranked.totals.searched_gps_segments, livetime.lost_s, spec.manifest.name)


def _index_series(strain: Any) -> FrameIndex:
    recordings = [_convert_series(name, series) for name, series in _get_named_series(strain)]
    if not recordings:
        raise MuseError("there is no strain to search")
    detector_recordings: dict[str, list[Recording]] = {}
    for recording in sorted(recordings, key=lambda recording: recording.start):
        detector_recordings.setdefault(recording.detector, []).append(recording)
    return FrameIndex(detector_recordings, {})


def _get_named_series(strain: Any) -> list[tuple[str, Any]]:
    if isinstance(strain, Mapping):
        return [(str(name), series) for name, series in strain.items()]
    named_series = []
    for series in [strain] if hasattr(strain, "shape") else strain:
        name = str(getattr(series, "channel", None) or getattr(series, "name", None) or "")
        if ":" not in name:
            raise MuseError('a series does not name its detector; pass a mapping, such as {"H1": series}')
        named_series.append((name, series))
    return named_series


def _convert_series(name: str, series: Any) -> Recording:
    if hasattr(series, "t0"):
        start_gps = series.t0.to_value("s")
        sample_interval_s = series.dt.to_value("s")
        samples = series.value
    elif hasattr(series, "delta_t") and hasattr(series, "sample_times"):
        start_gps = float(series.start_time)
        sample_interval_s = series.delta_t
        samples = series.numpy()
    else:
        raise MuseError(f"{name}: a {type(series).__name__} is not a gwpy or PyCBC TimeSeries")
    if samples.dtype.kind != "f" or not len(samples) or not 0 <= start_gps < 2**32:
        raise MuseError(
            f"{name}: strain must have real samples, and start at a GPS time; "
            f"got {len(samples)} {samples.dtype} samples from {start_gps}"
        )
    sample_rate = round(1 / sample_interval_s)
    segment = StrainSegment(round(start_gps * sample_rate), np.asarray(samples), [])
    return make_memory_recording(name.upper(), sample_rate, segment)

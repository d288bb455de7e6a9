"""The data that the dashboard plots: the latest spectrograms, ASDs, scores and trigger rates."""

import base64
import math
from functools import lru_cache

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE, gps_to_utc
from muse_online.report.chart import downsample_asd
from muse_online.report.spectrogram import render_detector_png
from muse_online.search.livetime import SEARCHED
from muse_online.search.spec import SearchSpec
from muse_online.server.snapshot import SearchSnapshot
from muse_online.store.state import State
from muse_online.utils.schema import Schema

_SCORE_HISTORY_S = 300
_SCORE_READ_MARGIN_S = 8  # scores are stored by their window's start, and plotted by its end
_ASD_POINTS = 300
_RATE_BIN_COUNT = 24
_RATE_BIN_WIDTHS_S = (300, 600, 1800, 3600)
_MAX_SEGMENTS_PER_BIN = 10_000


class DetectorView(Schema):
    name: str
    spectrogram: str
    """A PNG of the last 32 s from 0 to 2048 Hz, as a data URL."""
    frequencies: list[float]
    asd: list[float]
    """In strain / √Hz. Empty until there is a PSD."""


class RateBin(Schema):
    start: float
    livetime_s: float
    triggers: int


class Overview(Schema):
    end: float
    """The GPS time of the latest data."""
    end_utc: str
    detectors: list[DetectorView]
    scores: list[float | None]
    """The highest statistic of the windows that end in each of the last 300 seconds; null where there were none."""
    bin_s: int
    rates: list[RateBin]
    expected_rate_hz: float
    """The trigger rate in the calibration's noise."""


def make_overview(spec: SearchSpec, search: SearchSnapshot, state: State) -> Overview:
    end_gps = search.end / SAMPLE_RATE
    first_segments = state.timeline.read_segments(-math.inf, search.end, limit=1)
    history_s = end_gps - first_segments[0][0] / SAMPLE_RATE if first_segments else 0
    sufficient_widths_s = [width_s for width_s in _RATE_BIN_WIDTHS_S if width_s * _RATE_BIN_COUNT >= history_s]
    bin_s = min(sufficient_widths_s, default=_RATE_BIN_WIDTHS_S[-1])
    bin_starts = (end_gps // bin_s - np.arange(_RATE_BIN_COUNT)[::-1]) * bin_s
    return Overview(
        end=end_gps,
        end_utc=gps_to_utc(end_gps),
        detectors=_render_detectors(search, spec.conditioning.highpass),
        scores=_get_score_maxima(state, search.end),
        bin_s=bin_s,
        rates=[_make_rate_bin(state, start, start + bin_s) for start in bin_starts.tolist()],
        expected_rate_hz=spec.calibration.rates_hz[0],
    )


@lru_cache(maxsize=1)  # all clients poll the same snapshot
def _render_detectors(search: SearchSnapshot, highpass: float) -> list[DetectorView]:
    views = []
    for index, (name, log_psd) in enumerate(search.log_psds.items()):
        png = base64.b64encode(render_detector_png(search.magnitudes[index], index)).decode()
        frequencies, asd = downsample_asd(log_psd, highpass, _ASD_POINTS) if len(log_psd) else np.empty((2, 0))
        data_url = f"data:image/png;base64,{png}"
        views.append(DetectorView(name=name, spectrogram=data_url, frequencies=frequencies.tolist(), asd=asd.tolist()))
    return views


def _get_score_maxima(state: State, end: int) -> list[float | None]:
    maxima = np.full(_SCORE_HISTORY_S, -np.inf)
    for metadata, scores in state.scores.read_scores(
        end - (_SCORE_HISTORY_S + _SCORE_READ_MARGIN_S) * SAMPLE_RATE, end
    ):
        ages_s = (end - scores.starts - metadata.window_span_samples) // SAMPLE_RATE
        is_shown = (ages_s >= 0) & (ages_s < _SCORE_HISTORY_S)
        np.maximum.at(maxima, _SCORE_HISTORY_S - 1 - ages_s[is_shown], scores.statistics[is_shown].astype(float))
    return [round(statistic, 2) if statistic > -math.inf else None for statistic in maxima.tolist()]


def _make_rate_bin(state: State, start_gps: float, end_gps: float) -> RateBin:
    segments = state.timeline.read_segments(start_gps * SAMPLE_RATE, end_gps * SAMPLE_RATE, _MAX_SEGMENTS_PER_BIN)
    livetime_s = sum(end - start for start, end, label in segments if label == SEARCHED) / SAMPLE_RATE
    return RateBin(start=start_gps, livetime_s=livetime_s, triggers=state.triggers.count_triggers(start_gps, end_gps))

"""A scan's report: one self-contained HTML page."""

import base64
import heapq
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from muse_online.core.gps_time import SAMPLE_RATE, gps_to_utc
from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.core.subsets import Subset, get_member_names
from muse_online.core.trigger import Trigger
from muse_online.report.chart import Axis, Chart, Series, downsample_asd
from muse_online.report.spectrogram import DETECTOR_COLOURS, render_trigger_png
from muse_online.search.output import MAX_SPECTROGRAMS, SearchTotals
from muse_online.search.scores import Scores
from muse_online.search.spec import SearchSpec
from muse_online.significance.batch_ranking import BatchRanking

_DETECTOR_LINE_COLOURS = ("#c8362b", "#1f8a3b", "#2563c9", "#8a4fbf")
_BLUE = "#2563c9"
_GREY = "#7b8494"
_ORANGE = "#e06c00"
_CHART_POINTS = 860
_MAX_TRIGGER_MARKERS = 200
_MIN_EXPECTED_COUNT = 1e-3
_UNIT_SECONDS = {"years": 365.25 * SECONDS_PER_DAY, "days": SECONDS_PER_DAY, "hours": 3600, "minutes": 60, "seconds": 1}


class BinnedScores:
    """The highest statistic in each of the time bins that a chart can resolve."""

    def __init__(self, start: int, end: int, window_span_samples: int) -> None:
        self.start = start
        self.end = end
        self.bin_samples = max(-((start - end) // _CHART_POINTS), SAMPLE_RATE // 4)
        self.maxima = np.full((end - start) // self.bin_samples + 1, -np.inf)
        self._centre_offset = window_span_samples // 2

    def add_scores(self, scores: Scores) -> None:
        bins = (scores.starts + self._centre_offset - self.start) // self.bin_samples
        np.maximum.at(self.maxima, bins, scores.statistics.astype(float))


def write_scan_report(
    path: Path,
    summary: dict[str, Any],
    spec: SearchSpec,
    totals: SearchTotals,
    binned_scores: BinnedScores,
    ranking: BatchRanking,
    triggers: Iterable[Trigger],
) -> None:
    magnitudes = {spectrogram.trigger.id: spectrogram.magnitudes for spectrogram in totals.spectrograms}
    illustrated = (trigger for trigger in triggers if trigger.id in magnitudes)
    loudest = heapq.nsmallest(MAX_SPECTROGRAMS, illustrated, key=lambda trigger: (trigger.far_hz, -trigger.statistic))
    subsets = sorted(set(ranking.subsets.tolist()), key=int.bit_count, reverse=True)
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(
        duration=_format_duration, utc=gps_to_utc, base64=lambda content: base64.b64encode(content).decode()
    )
    page = environment.get_template("scan.html").render(
        summary,
        start=binned_scores.start / SAMPLE_RATE,
        end=binned_scores.end / SAMPLE_RATE,
        false_alarm_probability=spec.calibration.false_alarm_probability,
        is_measured=ranking.is_measured,
        asd_chart=_make_asd_chart(totals, spec.conditioning.highpass),
        score_chart=_make_score_chart(binned_scores, spec, ranking),
        count_charts={
            ", ".join(get_member_names(subset, summary["detectors"])): _make_count_chart(spec, ranking, subset, totals)
            for subset in subsets
        },
        loudest=[(trigger, render_trigger_png(magnitudes[trigger.id])) for trigger in loudest],
        colours=DETECTOR_COLOURS,
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _choose_unit(duration_s: float) -> tuple[str, float]:
    """Return the name and length of the largest unit that fits twice."""
    return next(((name, unit_s) for name, unit_s in _UNIT_SECONDS.items() if duration_s >= 2 * unit_s), ("seconds", 1))


def _format_duration(duration_s: float) -> str:
    name, unit_s = _choose_unit(duration_s)
    return f"{duration_s / unit_s:.3g} {name}"


def _make_asd_chart(totals: SearchTotals, highpass: float) -> Chart:
    series = [
        Series(name, colour, *downsample_asd(log_psd_sum / totals.psd_counts[name], highpass, _CHART_POINTS))
        for (name, log_psd_sum), colour in zip(totals.log_psd_sums.items(), itertools.cycle(_DETECTOR_LINE_COLOURS))
    ]
    asds = np.concatenate([line.y for line in series] or [np.ones(1)])
    # A quantile, because GWOSC's 4 kHz files fall by orders of magnitude at the top of the band.
    asd_axis = Axis("Strain / √Hz", float(np.quantile(asds, 0.1)) / 2, float(asds.max()) * 1.5, log=True)
    return Chart(Axis("Frequency (Hz)", highpass, SAMPLE_RATE / 2, log=True), asd_axis, series)


def _make_score_chart(binned: BinnedScores, spec: SearchSpec, ranking: BatchRanking) -> Chart:
    start_gps = binned.start / SAMPLE_RATE
    duration_s = (binned.end - binned.start) / SAMPLE_RATE
    bin_s = binned.bin_samples / SAMPLE_RATE
    unit_name, unit_s = _choose_unit(duration_s)
    threshold = spec.calibration.threshold
    bin_times = (np.arange(len(binned.maxima)) + 0.5) * bin_s / unit_s
    statistics = np.append(binned.maxima[np.isfinite(binned.maxima)], threshold)
    is_significant = ranking.estimates.far_hz <= spec.alert_far_hz
    significant_times = (ranking.gps_times[is_significant] - start_gps) / unit_s
    return Chart(
        Axis(f"{unit_name.capitalize()} from {gps_to_utc(start_gps)}", 0, duration_s / unit_s),
        Axis("Statistic", statistics.min() - 1, statistics.max() + 1),
        [
            Series(f"Best window in each {_format_duration(bin_s)}", _BLUE, bin_times, binned.maxima),
            Series("θ*", _GREY, np.array([0, duration_s / unit_s]), np.full(2, threshold), "dashed"),
            Series("Significant", _ORANGE, significant_times, ranking.statistics[is_significant], "dots"),
        ],
    )


def _make_count_chart(spec: SearchSpec, ranking: BatchRanking, subset: Subset, totals: SearchTotals) -> Chart:
    """Plot the cumulative number of triggers above each statistic, and the number expected from noise."""
    loudest_first = np.sort(ranking.statistics[ranking.subsets == subset])[::-1]
    statistics = np.linspace(spec.thresholds[subset], loudest_first[0] + 1, _CHART_POINTS // 2)
    livetime_s = totals.window_counts[subset] * spec.conditioning.step_samples / SAMPLE_RATE
    calibration_fars_hz = np.array([spec.calibrations[subset].compute_far_hz(statistic) for statistic in statistics])
    series = [Series("Calibration noise", _GREY, statistics, calibration_fars_hz * livetime_s, "dashed")]
    min_count = _MIN_EXPECTED_COUNT
    background = ranking.backgrounds.get(subset)
    if background and background.background_livetime_s:
        livetime_ratio = livetime_s / background.background_livetime_s
        label = "Time slides" if subset.bit_count() > 1 else "Single-detector history"
        series.append(Series(label, _BLUE, statistics, background.count_louder_events(statistics) * livetime_ratio))
        min_count = min(livetime_ratio, 1) / 2
    ranks = np.unique(np.geomspace(1, len(loudest_first), _MAX_TRIGGER_MARKERS).round().astype(int))
    series.append(Series("Triggers", _ORANGE, loudest_first[ranks - 1], ranks.astype(float), "dots"))
    max_count = 2 * max(float(line.y.max()) for line in series)
    count_axis = Axis("Cumulative number", min_count, max_count, log=True)
    return Chart(Axis("Statistic", statistics[0], statistics[-1]), count_axis, series)

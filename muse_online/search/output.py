"""What a batch search accumulates. The outputs of consecutive chunks add up to the output of one search."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from muse_online.conditioning.conditioner import READY, ConditionedStride
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.segments import LabelledSegment, merge_labelled_segments
from muse_online.core.strain import Gap
from muse_online.core.subsets import Subset
from muse_online.core.trigger import Trigger
from muse_online.search.background import Backgrounds, merge_backgrounds
from muse_online.search.band_psd import BandPsds, compute_band_psd
from muse_online.search.livetime import SEARCHED, LivetimeSummary
from muse_online.search.scores import Scores
from muse_online.search.trigger_builder import TriggerSpectrogram
from muse_online.utils.arrays import FloatArray

MAX_SPECTROGRAMS = 6


@dataclass(slots=True)
class SearchTotals:
    """The results whose size does not grow with the number of windows or triggers."""

    execution_provider: str = ""
    backgrounds: Backgrounds = field(default_factory=dict)
    segments: list[LabelledSegment] = field(default_factory=list)
    window_counts: dict[Subset, int] = field(default_factory=dict)
    passed_window_count: int = 0
    detector_gaps_s: dict[str, dict[str, float]] = field(default_factory=dict)
    """Each detector's time without usable strain, by reason."""
    stage_s: dict[str, float] = field(default_factory=dict)
    damaged_files: dict[str, str] = field(default_factory=dict)
    log_psd_sums: dict[str, FloatArray] = field(default_factory=dict)
    psd_counts: dict[str, int] = field(default_factory=dict)
    spectrograms: list[TriggerSpectrogram] = field(default_factory=list)
    """Of the `MAX_SPECTROGRAMS` loudest triggers of each subset."""

    @property
    def livetime(self) -> LivetimeSummary:
        summary = LivetimeSummary()
        summary.add_segments(self.segments)
        return summary

    @property
    def searched_gps_segments(self) -> list[tuple[float, float]]:
        return [(start / SAMPLE_RATE, end / SAMPLE_RATE) for start, end, label in self.segments if label == SEARCHED]

    def compute_band_psds(self, detectors: Sequence[str]) -> BandPsds:
        """Return the mean PSDs. `detectors` are the data's names for the model's detectors, in order."""
        return {
            detectors.index(name): compute_band_psd(log_psd_sum / self.psd_counts[name])
            for name, log_psd_sum in self.log_psd_sums.items()
        }

    def add_segments(self, segments: Iterable[LabelledSegment]) -> None:
        """Append `segments`, which follow the existing ones in time."""
        self.segments[-1:] = merge_labelled_segments([*self.segments[-1:], *segments])

    def add_spectrograms(self, spectrograms: Iterable[TriggerSpectrogram]) -> None:
        loudest_first = sorted([*self.spectrograms, *spectrograms], key=lambda item: -item.trigger.statistic)
        counts = Counter[tuple[str, ...]]()
        self.spectrograms = []
        for spectrogram in loudest_first:
            counts[spectrogram.trigger.detectors] += 1
            if counts[spectrogram.trigger.detectors] <= MAX_SPECTROGRAMS:
                self.spectrograms.append(spectrogram)

    def add_detector_states(self, conditioned: ConditionedStride) -> None:
        for name, detector in conditioned.detectors.items():
            if detector.state == READY:
                _add_values(self.log_psd_sums, {name: detector.log_psd})
                _add_values(self.psd_counts, {name: 1})
            elif detector.state in Gap:
                duration_s = (conditioned.end - conditioned.start) / SAMPLE_RATE
                _add_values(self.detector_gaps_s.setdefault(name, {}), {detector.state: duration_s})

    def add_totals(self, later: SearchTotals) -> None:
        self.execution_provider = later.execution_provider
        self.backgrounds = merge_backgrounds(self.backgrounds, later.backgrounds)
        self.damaged_files |= later.damaged_files
        self.passed_window_count += later.passed_window_count
        self.add_segments(later.segments)
        self.add_spectrograms(later.spectrograms)
        for name, gaps_s in later.detector_gaps_s.items():
            _add_values(self.detector_gaps_s.setdefault(name, {}), gaps_s)
        _add_values(self.window_counts, later.window_counts)
        _add_values(self.stage_s, later.stage_s)
        _add_values(self.log_psd_sums, later.log_psd_sums)
        _add_values(self.psd_counts, later.psd_counts)


@dataclass(frozen=True, slots=True)
class SearchOutput:
    """The output of one chunk."""

    scores: Scores
    triggers: list[Trigger]
    """With the calibration's false-alarm rates."""
    totals: SearchTotals


def _add_values(totals: dict[Any, Any], increments: Mapping[Any, Any]) -> None:
    for key, increment in increments.items():
        totals[key] = totals.get(key, 0) + increment

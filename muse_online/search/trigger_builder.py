"""Describe zero-lag candidates as triggers, with the calibration's false-alarm rates."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from muse_online.conditioning.band_limit import FULL_BAND_HZ
from muse_online.conditioning.conditioner import ConditionedDetector, ConditionedStride
from muse_online.core.gps_time import SAMPLE_RATE, gps_to_utc
from muse_online.core.subsets import Subset, get_member_indices, get_member_names
from muse_online.core.trigger import Flag, Trigger
from muse_online.inference.calibration import logit_to_theta
from muse_online.inference.classifier import Classifier
from muse_online.search.candidates import Candidate, rank_candidates
from muse_online.search.clustering import MAX_CLUSTER_SAMPLES
from muse_online.search.excess_power import ExcessPower, estimate_excess_power
from muse_online.search.history import WindowHistory
from muse_online.search.spec import SearchSpec
from muse_online.utils.arrays import FloatArray

_CONTEXT_SAMPLES = 2 * SAMPLE_RATE  # on each side of the best window, which may contain only part of the signal


class TriggerSpectrogram(NamedTuple):
    trigger: Trigger
    magnitudes: FloatArray
    """One window (detector, column, row), centred on the trigger's time."""


class _FlaggedSegment(NamedTuple):
    flag: Flag
    start: int
    end: int
    detectors: Subset


class TriggerBuilder:
    def __init__(self, spec: SearchSpec, classifier: Classifier, history: WindowHistory) -> None:
        self._spec = spec
        self._classifier = classifier
        self._history = history
        self._detector_names: tuple[str, ...] = ()
        self._flagged_segments: deque[_FlaggedSegment] = deque()
        self._estimate_cache: dict[tuple[int, Subset, int], tuple[ExcessPower, FloatArray]] = {}

    def record_flags(self, conditioned: ConditionedStride) -> None:
        """Record the stride's detector names, and the time spans that flag a trigger."""
        self._detector_names = tuple(conditioned.detectors)
        segments = self._flagged_segments
        while segments and segments[0].end < conditioned.start - 2 * MAX_CLUSTER_SAMPLES:
            segments.popleft()
        for index, detector in enumerate(conditioned.detectors.values()):
            for flag, start, end in _iterate_flagged_spans(detector, conditioned.start, conditioned.end):
                segments.append(_FlaggedSegment(flag, start, end, 1 << index))

    def build_triggers(self, candidates: Sequence[Candidate], *, is_final: bool) -> list[TriggerSpectrogram]:
        if not candidates:
            return []
        ranked = zip(candidates, rank_candidates(candidates).tolist(), strict=True)
        return [self._build_trigger(candidate, statistic, is_final) for candidate, statistic in ranked]

    def _build_trigger(self, candidate: Candidate, statistic: float, is_final: bool) -> TriggerSpectrogram:
        spec = self._spec
        calibration = spec.calibrations[candidate.subset]
        far_hz = calibration.compute_far_hz(statistic)
        flags = self._get_data_flags(candidate)
        if calibration.is_extrapolated(statistic):
            flags.add(Flag.FAR_EXTRAPOLATED)
        excess, magnitudes = self._estimate_excess(candidate.best_window_start, candidate.subset)
        # Rounded to the millisecond, as `utc` is, so that either can be a query's bound.
        gps_time = round((candidate.best_window_start - _CONTEXT_SAMPLES) / SAMPLE_RATE + excess.peak_offset_s, 3)
        trigger = Trigger(
            id=f"{candidate.first_window_start * 1000 // SAMPLE_RATE}-{spec.fingerprint}",
            gps_time=gps_time,
            utc=gps_to_utc(gps_time),
            statistic=statistic,
            theta=logit_to_theta(statistic),
            far_hz=far_hz,
            far_source="calibration",
            significant=far_hz <= spec.alert_far_hz,
            detectors=get_member_names(candidate.subset, self._detector_names),
            snr=round(excess.snr, 2),
            duration=round(excess.duration_s, 3),
            central_frequency=round(excess.central_frequency_hz, 1),
            bandwidth=round(excess.bandwidth_hz, 1),
            model=spec.manifest.name,
            final=is_final,
            flags=tuple(sorted(flags)),
        )
        return TriggerSpectrogram(trigger, magnitudes)

    def _get_data_flags(self, candidate: Candidate) -> set[Flag]:
        start = candidate.best_window_start
        end = start + self._spec.conditioning.window_span_samples
        return {
            segment.flag
            for segment in self._flagged_segments
            if segment.start < end and segment.end > start and segment.detectors & candidate.subset
        }

    def _estimate_excess(self, window_start: int, subset: Subset) -> tuple[ExcessPower, FloatArray]:
        """Return the excess power behind a window's score, and a window of magnitudes centred on its peak."""
        settings = self._spec.conditioning
        context_columns = _CONTEXT_SAMPLES // settings.stft_hop
        first_column = window_start // settings.stft_hop - context_columns
        columns = self._history.read_magnitudes(
            first_column, first_column + settings.window_columns + 2 * context_columns
        )
        cache_key = window_start, subset, columns.shape[1]  # an open cluster is described again at every stride
        if cache_key not in self._estimate_cache:
            members = get_member_indices(subset)
            magnitudes = columns[members, :, : settings.row_count]
            signal = self._classifier.locate_signal(self._history.read_features(window_start, window_start)[members])
            seed_columns = slice(context_columns + signal.start, context_columns + signal.stop)
            excess = estimate_excess_power(magnitudes, seed_columns, settings)
            peak_column = round(excess.peak_offset_s * SAMPLE_RATE / settings.stft_hop)
            self._estimate_cache = {
                cache_key: (excess, _centre_columns(magnitudes, peak_column, settings.window_columns))
            }
        return self._estimate_cache[cache_key]


def _iterate_flagged_spans(detector: ConditionedDetector, start: int, end: int) -> Iterator[tuple[Flag, int, int]]:
    """Yield each data flag of the stride [start, end), with the sample indices at which it starts and ends."""
    if detector.has_hardware_injection:
        yield Flag.HARDWARE_INJECTION, start, end
    if detector.incomplete_psd_end > start:
        yield Flag.SHORT_PSD, start, detector.incomplete_psd_end
    filter_end = end
    for whitening_filter in reversed(detector.filters):
        if whitening_filter.band_edge_hz < FULL_BAND_HZ:
            yield Flag.BAND_LIMITED, max(whitening_filter.start, start), filter_end
        filter_end = whitening_filter.start


def _centre_columns(magnitudes: FloatArray, centre: int, column_count: int) -> FloatArray:
    """Return `column_count` columns around `centre`, with zeros beyond the ends of `magnitudes`."""
    indices = centre - column_count // 2 + np.arange(column_count)
    centred = magnitudes.take(indices, axis=1, mode="clip")
    centred[:, (indices < 0) | (indices >= magnitudes.shape[1])] = 0
    return centred

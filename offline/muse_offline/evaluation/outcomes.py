"""The table of a campaign's results, with one row per injection."""

from collections.abc import Iterable

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.core.trigger import Trigger
from muse_online.inference.bundle import Manifest
from muse_online.search.scores import Scores
from muse_online.search.spec import SearchSpec
from muse_online.utils.arrays import BoolArray, IntArray, RecordArray

MATCH_TOLERANCE_S = 0.5
"""The maximum time between an injection and a trigger that is attributed to it."""
GLITCH_SEARCH_RADIUS_S = 8
_NOISE_WINDOW_DELAY_S = 8  # from an injection's start to a window that overlaps neither it nor the next one
_NOISE_WINDOW_TOLERANCE_S = 1
_UNSEARCHED_INDEX = -1  # selects the sentinel that follows the searched windows
_SENTINEL_START = 2**62

Outcomes = RecordArray
"""An array of `OUTCOME_DTYPE`, whose field names are the columns of injections.csv."""
OUTCOME_DTYPE = np.dtype(
    [
        ("waveform", "U64"),
        ("distance_kpc", "f8"),
        ("snr", "f8"),
        ("offset_s", "f8"),  # from the start of the signal window to the injection
        ("least_snr", "f8"),  # the minimum single-detector SNR
        ("glitch_s", "f8"),  # to the nearest glitch; infinite if none is within GLITCH_SEARCH_RADIUS_S
        ("statistic", "f8"),  # of the signal window, a random one that contains the injection; -inf if unsearched
        ("threshold", "f8"),  # of that window's subset of detectors
        ("noise_statistic", "f8"),  # of one window without an injection
        ("noise_threshold", "f8"),
        ("trigger_statistic", "f8"),  # of the loudest matching trigger; -inf if there is none
        ("trigger_subset", "i4"),  # of that trigger; 0 if there is none
        ("far_hz", "f8"),  # of that trigger; infinite if there is none
    ]
)


def is_detected(outcomes: Outcomes) -> BoolArray:
    """Return whether each injection's signal window is above its threshold."""
    detections: BoolArray = outcomes["statistic"] > outcomes["threshold"]
    return detections


def is_false_positive(outcomes: Outcomes) -> BoolArray:
    """Return whether each injection's noise window is above its threshold."""
    false_positives: BoolArray = outcomes["noise_statistic"] > outcomes["noise_threshold"]
    return false_positives


def record_windows(
    outcomes: Outcomes, starts: IntArray, ends: IntArray, scores: Scores, spec: SearchSpec, rng: np.random.Generator
) -> None:
    """Fill in the signal and noise windows of the injections that span sample indices `starts` to `ends`."""
    window_starts = np.append(scores.starts, _SENTINEL_START)
    statistics = np.append(scores.statistics, -np.inf)
    thresholds = np.array([*map(spec.thresholds.get, scores.subsets.tolist()), spec.calibration.threshold])

    window_samples = spec.bundle.manifest.conditioning.window_span_samples
    signal_indices = _draw_signal_windows(window_starts, window_samples, starts, ends, rng)
    offsets_s = (starts - window_starts[signal_indices]) / SAMPLE_RATE
    outcomes["offset_s"] = np.where(signal_indices == _UNSEARCHED_INDEX, np.nan, offsets_s)
    outcomes["statistic"] = statistics[signal_indices]
    outcomes["threshold"] = thresholds[signal_indices]

    noise_indices = _find_noise_windows(window_starts, starts)
    outcomes["noise_statistic"] = statistics[noise_indices]
    outcomes["noise_threshold"] = thresholds[noise_indices]


def record_triggers(
    outcomes: Outcomes, starts: IntArray, ends: IntArray, triggers: Iterable[Trigger], manifest: Manifest
) -> None:
    """Fill in the loudest matching trigger of the injections that span sample indices `starts` to `ends`."""
    trigger_columns = outcomes[["trigger_statistic", "trigger_subset", "far_hz"]]
    trigger_columns[:] = (-np.inf, 0, np.inf)
    for trigger in sorted(triggers, key=lambda trigger: trigger.statistic):  # louder triggers overwrite quieter ones
        match_start = seconds_to_samples(trigger.gps_time - MATCH_TOLERANCE_S)
        match_end = seconds_to_samples(trigger.gps_time + MATCH_TOLERANCE_S)
        index = starts.searchsorted(match_end, side="right") - 1
        if index >= 0 and match_start <= ends[index]:
            trigger_columns[index] = (trigger.statistic, manifest.get_subset(trigger.detectors), trigger.far_hz)


def _draw_signal_windows(
    window_starts: IntArray, window_samples: int, starts: IntArray, ends: IntArray, rng: np.random.Generator
) -> IntArray:
    """Return the index of a random window that contains each injection."""
    first_indices = window_starts.searchsorted(ends - window_samples)
    stop_indices = window_starts.searchsorted(starts, side="right")
    indices = rng.integers(first_indices, np.maximum(stop_indices, first_indices + 1))
    return np.where(first_indices < stop_indices, indices, _UNSEARCHED_INDEX)


def _find_noise_windows(window_starts: IntArray, injection_starts: IntArray) -> IntArray:
    """Return the index of a window between each injection and the next."""
    min_starts = injection_starts + _NOISE_WINDOW_DELAY_S * SAMPLE_RATE
    max_starts = min_starts + _NOISE_WINDOW_TOLERANCE_S * SAMPLE_RATE
    indices = window_starts.searchsorted(min_starts)
    return np.where(window_starts[indices] <= max_starts, indices, _UNSEARCHED_INDEX)

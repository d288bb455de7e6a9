"""The recent network inputs and features, from which windows are scored, slid and described."""

from muse_online.conditioning.conditioner import NOISE_MAGNITUDE, ConditionedStride
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.subsets import Subset, get_member_indices
from muse_online.inference.classifier import Classifier
from muse_online.utils.arrays import BoolArray, FloatArray
from muse_online.utils.ring_buffer import RingBuffer

HISTORY_SAMPLES = 48 * SAMPLE_RATE
"""The longest cluster, plus context around its best window."""


class WindowHistory:
    """A window is addressed by its start's sample index, or by its stop column: the one after its last."""

    def __init__(self, classifier: Classifier, max_lag_samples: int = 0) -> None:
        """Retain features for `max_lag_samples` longer than a zero-lag search needs them."""
        self._classifier = classifier
        manifest = classifier.bundle.manifest
        settings = manifest.conditioning
        self._settings = settings
        self._detector_count = len(manifest.detectors)
        magnitude_columns = HISTORY_SAMPLES // settings.stft_hop
        feature_columns = (HISTORY_SAMPLES + max_lag_samples) // settings.stft_hop
        feature_steps = feature_columns // classifier.columns_per_step
        self._magnitudes = RingBuffer(self._detector_count, settings.column_size, magnitude_columns, NOISE_MAGNITUDE)
        self._features = RingBuffer(self._detector_count, classifier.feature_size, feature_steps, 0)
        self._coverage = RingBuffer(self._detector_count, 1, feature_columns // settings.window_step, 0)

    def add_magnitudes(self, conditioned: ConditionedStride) -> None:
        """Store the columns of the model's detectors, which come first in `conditioned`."""
        self._magnitudes.append(conditioned.first_column, conditioned.magnitudes[: self._detector_count])

    def add_windows(self, stop_columns: range, coverage: list[tuple[slice, Subset]]) -> None:
        """Compute the features that these windows add, and record which detectors cover each slice of them."""
        classifier = self._classifier
        first_column = stop_columns[0] - stop_columns.step
        magnitudes = self._magnitudes.read(first_column - classifier.context_columns, stop_columns[-1])
        self._features.append(first_column // classifier.columns_per_step, classifier.compute_features(magnitudes))
        first_window = stop_columns[0] // stop_columns.step
        is_covered = self._coverage.allocate(first_window, first_window + len(stop_columns))
        for windows, subset in coverage:
            for detector_index in get_member_indices(subset):
                is_covered[detector_index, windows] = 1

    def read_magnitudes(self, first_column: int, stop_column: int) -> FloatArray:
        """Return (detector, column, value), truncated at the latest column."""
        return self._magnitudes.read(first_column, stop_column)

    def read_features(self, first_start: int, last_start: int) -> FloatArray:
        """Return the features (detector, step, feature) that the windows from `first_start` to `last_start` need."""
        classifier = self._classifier
        first_stop = self._get_stop_column(first_start) // classifier.columns_per_step
        last_stop = self._get_stop_column(last_start) // classifier.columns_per_step
        return self._features.read(first_stop - classifier.steps_per_window, last_stop)

    def read_coverage(self, first_start: int, last_start: int) -> BoolArray:
        """Return whether each detector has data throughout each of those windows, as (detector, window)."""
        first_window = self._get_stop_column(first_start) // self._settings.window_step
        last_window = self._get_stop_column(last_start) // self._settings.window_step
        return self._coverage.read(first_window, last_window + 1)[..., 0] > 0

    def _get_stop_column(self, window_start: int) -> int:
        return window_start // self._settings.stft_hop + self._settings.window_columns

"""Two-step inference in ONNX Runtime: features of each detector, then scores of any detector subset."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.errors import MuseError
from muse_online.inference.bundle import Bundle, TrunkSpec
from muse_online.inference.device import Device
from muse_online.inference.fixed_shapes import FixedShapeBatchRunner, FixedShapeSequenceRunner
from muse_online.inference.session import (
    CPU_PROVIDER,
    CUDA_LOAD_ERROR,
    CUDA_PROVIDER,
    can_load_cuda,
    check_device,
    has_gpu,
    open_session,
)
from muse_online.utils.arrays import FloatArray

log = logging.getLogger(__name__)

_WINDOW_BATCH_SIZES = {CPU_PROVIDER: (4,), CUDA_PROVIDER: (4, 128)}  # small batches fit in the CPU cache
_SEQUENCE_BATCH_SIZES = {1: (4,), 32: (4, 64)}
"""GPU batch sizes by sequence duration in seconds: for a live stride, and for a batch stride and its time slides."""

type _Runner = Callable[[FloatArray], FloatArray]


class Classifier(ABC):
    columns_per_step: int
    """The number of STFT columns between consecutive feature vectors."""
    context_columns: int
    """The number of earlier STFT columns that a feature vector also depends on."""
    steps_per_window: int
    """The number of feature vectors that one window's score depends on."""
    feature_size: int
    device_fault: str | None = None
    """The CUDA error that made this classifier change to the CPU."""

    def __init__(self, bundle: Bundle, provider: str) -> None:
        self.bundle = bundle
        self.provider = provider
        self.preferred_batch_steps = 2000 if provider == CPU_PROVIDER else 100_000
        """The number of feature vectors per detector at which `compute_scores` has the highest throughput."""

    @abstractmethod
    def compute_features(self, columns: FloatArray) -> FloatArray:
        """Compute the feature vectors of each detector independently.

        Args:
            columns: Whitened STFT magnitudes, shape (detector, `context_columns` + n × `columns_per_step`, value).

        Returns:
            Features, shape (detector, n, `feature_size`).
        """

    @abstractmethod
    def compute_scores(self, features: FloatArray) -> FloatArray:
        """Score every complete window.

        Args:
            features: Shape (batch, detector, step, `feature_size`), with at least `steps_per_window` steps.

        Returns:
            Logits, shape (batch, window).
        """

    def locate_signal(self, features: FloatArray) -> slice:
        """Find the STFT columns that determine one window's score.

        Args:
            features: Shape (detector, `steps_per_window`, `feature_size`).

        Returns:
            Column offsets from the start of the window.
        """
        return slice(0, self.bundle.manifest.conditioning.window_columns)


_cuda_classifiers: dict[tuple[str, Device], Classifier] = {}


def open_classifier(bundle: Bundle, device: Device = Device.AUTO) -> Classifier:
    """Return a classifier for `bundle`. CUDA classifiers are cached per process, because their warm-up is slow."""
    check_device(device, bundle.weights)
    if device == Device.CPU or not has_gpu():
        return _create_classifier(bundle, CPU_PROVIDER)
    key = bundle.manifest.model_dump_json(), device
    if key not in _cuda_classifiers:
        _cuda_classifiers[key] = _CudaClassifier(bundle, can_fall_back=device == Device.AUTO)
    return _cuda_classifiers[key]


def _create_classifier(bundle: Bundle, provider: str) -> Classifier:
    if bundle.manifest.trunk:
        return _StreamingClassifier(bundle, bundle.manifest.trunk, provider)
    return _WindowClassifier(bundle, provider)


def _create_dynamic_shape_runner(session: Any) -> _Runner:
    input_name = session.get_inputs()[0].name
    output_names = [session.get_outputs()[0].name]
    return lambda inputs: session.run(output_names, {input_name: np.ascontiguousarray(inputs)})[0]


class _CudaClassifier(Classifier):
    """Handles CUDA's failures. Inference has no state, so a call that fails can be repeated on the CPU."""

    def __init__(self, bundle: Bundle, *, can_fall_back: bool) -> None:
        super().__init__(bundle, CUDA_PROVIDER)
        self._can_fall_back = can_fall_back
        try:
            if not can_load_cuda(bundle.weights):
                raise MuseError(CUDA_LOAD_ERROR)
            self._delegate = _create_classifier(bundle, CUDA_PROVIDER)
        except Exception as error:  # ONNX Runtime's exceptions have no narrower base class
            self._fall_back_to_cpu(error)
        self.columns_per_step = self._delegate.columns_per_step
        self.context_columns = self._delegate.context_columns
        self.steps_per_window = self._delegate.steps_per_window
        self.feature_size = self._delegate.feature_size

    def compute_features(self, columns: FloatArray) -> FloatArray:
        return self._call_delegate(lambda: self._delegate.compute_features(columns))

    def compute_scores(self, features: FloatArray) -> FloatArray:
        return self._call_delegate(lambda: self._delegate.compute_scores(features))

    def locate_signal(self, features: FloatArray) -> slice:
        return self._delegate.locate_signal(features)

    def _call_delegate(self, function: Callable[[], FloatArray]) -> FloatArray:
        if not self.device_fault:
            try:
                return function()
            except Exception as error:
                self._fall_back_to_cpu(error)
        return function()

    def _fall_back_to_cpu(self, error: Exception) -> None:
        if not self._can_fall_back:
            raise MuseError(f"device is cuda, but CUDA has failed: {error}") from error
        log.error("CUDA has failed, so the search continues on the CPU: %s", error)
        self._delegate = _create_classifier(self.bundle, CPU_PROVIDER)
        self.provider = CPU_PROVIDER
        self.preferred_batch_steps = self._delegate.preferred_batch_steps
        self.device_fault = str(error) or repr(error)


class _StreamingClassifier(Classifier):
    """A trunk, which processes each column once and dominates the cost, and a head that combines the detectors."""

    def __init__(self, bundle: Bundle, trunk: TrunkSpec, provider: str) -> None:
        super().__init__(bundle, provider)
        self.columns_per_step = trunk.step
        self.context_columns = trunk.context
        self.steps_per_window = trunk.span
        self.feature_size = trunk.features
        self._cpu_head_session = open_session(bundle.weights)

        detector_counts = range(1, len(bundle.manifest.detectors) + 1)
        if provider == CPU_PROVIDER:  # dynamic shapes have no overhead on the CPU
            self._run_trunk = _create_dynamic_shape_runner(open_session(bundle.trunk_weights))
            self._head_runners = dict.fromkeys(detector_counts, _create_dynamic_shape_runner(self._cpu_head_session))
        else:
            self._run_trunk = self._create_fixed_shape_trunk()
            self._head_runners = {count: self._create_fixed_shape_head(count) for count in detector_counts}

    def compute_features(self, columns: FloatArray) -> FloatArray:
        return self._run_trunk(columns)

    def compute_scores(self, features: FloatArray) -> FloatArray:
        return self._head_runners[features.shape[1]](features)

    def locate_signal(self, features: FloatArray) -> slice:
        _, (step_scores,) = self._cpu_head_session.run(None, {"features": np.ascontiguousarray(features[np.newaxis])})
        steps_after_peak = len(step_scores) - 1 - int(step_scores.argmax())
        stop = self.bundle.manifest.conditioning.window_columns - steps_after_peak * self.columns_per_step
        return slice(stop - self.columns_per_step - self.context_columns, stop)

    def _create_fixed_shape_trunk(self) -> _Runner:
        return FixedShapeSequenceRunner(
            self.bundle.trunk_weights,
            self.provider,
            step_shape=(self.bundle.manifest.conditioning.column_size,),
            receptive_field=self.context_columns + self.columns_per_step,
            hop=self.columns_per_step,
            batch_sizes_by_output_count=self._get_batch_sizes(self.columns_per_step),
        )

    def _create_fixed_shape_head(self, detector_count: int) -> _Runner:
        window_step = self.bundle.manifest.conditioning.window_step
        return FixedShapeSequenceRunner(
            self.bundle.weights,
            self.provider,
            step_shape=(detector_count, self.feature_size),
            receptive_field=self.steps_per_window,
            hop=window_step // self.columns_per_step,
            batch_sizes_by_output_count=self._get_batch_sizes(window_step),
        )

    def _get_batch_sizes(self, columns_per_output: int) -> dict[int, tuple[int, ...]]:
        """Return `_SEQUENCE_BATCH_SIZES` keyed by output count instead of duration."""
        outputs_per_second = SAMPLE_RATE // self.bundle.manifest.conditioning.stft_hop // columns_per_output
        return {duration_s * outputs_per_second: sizes for duration_s, sizes in _SEQUENCE_BATCH_SIZES.items()}


class _WindowClassifier(Classifier):
    """The paper's network, which scores each window as a separate image. Its features are the STFT magnitudes."""

    def __init__(self, bundle: Bundle, provider: str) -> None:
        super().__init__(bundle, provider)
        conditioning = bundle.manifest.conditioning
        self.columns_per_step = 1
        self.context_columns = 0
        self.steps_per_window = conditioning.window_columns
        self.feature_size = conditioning.row_count
        window_shape = (len(bundle.manifest.detectors), self.steps_per_window, self.feature_size)
        self._run_network = FixedShapeBatchRunner(bundle.weights, provider, window_shape, _WINDOW_BATCH_SIZES[provider])

    def compute_features(self, columns: FloatArray) -> FloatArray:
        return columns[..., : self.feature_size]

    def compute_scores(self, features: FloatArray) -> FloatArray:
        starts = range(0, features.shape[2] - self.steps_per_window + 1, self.bundle.manifest.conditioning.window_step)
        windows = [sequence[:, start : start + self.steps_per_window] for sequence in features for start in starts]
        return self._run_network(windows).reshape(len(features), -1)

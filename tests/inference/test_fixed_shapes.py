"""The GPU's fixed-shape code path, run on the CPU provider."""

import numpy as np
import pytest

from muse_online.errors import MuseError
from muse_online.inference.fixed_shapes import FixedShapeSequenceRunner
from muse_online.inference.session import CPU_PROVIDER, open_session
from muse_online.inference.shipped import load_model

DETECTOR_COUNT = 2
HOP = 2


def create_head_runner(classifier, batch_sizes_by_output_count):
    return FixedShapeSequenceRunner(
        classifier.bundle.weights,
        CPU_PROVIDER,
        step_shape=(DETECTOR_COUNT, classifier.feature_size),
        receptive_field=classifier.steps_per_window,
        hop=HOP,
        batch_sizes_by_output_count=batch_sizes_by_output_count,
    )


@pytest.mark.parametrize(("batch_size", "window_count"), [(1, 1), (2, 4), (3, 5), (9, 16), (2, 41)])
def test_fixed_shapes_match_dynamic_shapes(classifier, batch_size, window_count):
    step_count = classifier.steps_per_window + HOP * (window_count - 1)
    features = np.random.default_rng(0).random((batch_size, DETECTOR_COUNT, step_count, classifier.feature_size), "f4")
    runner = create_head_runner(classifier, {4: [2], 16: [2, 8]})
    np.testing.assert_allclose(runner(features), classifier.compute_scores(features), atol=1e-4)


def test_provider_with_incorrect_output_is_rejected(classifier, monkeypatch):
    other_weights = load_model("ligo-hl").weights

    def open_mismatched_session(weights, *provider_arguments):
        """Substitute other weights in every session except the CPU reference."""
        return open_session(other_weights if provider_arguments else weights, *provider_arguments)

    monkeypatch.setattr("muse_online.inference.fixed_shapes.open_session", open_mismatched_session)
    with pytest.raises(MuseError, match="differs from the CPU reference"):
        create_head_runner(classifier, {4: [2]})

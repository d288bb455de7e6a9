import numpy as np
import pytest

from muse_online.inference.classifier import open_classifier
from muse_online.inference.shipped import load_model


def make_noise_columns(classifier, window_count):
    conditioning = classifier.bundle.manifest.conditioning
    column_count = (
        classifier.context_columns
        + classifier.steps_per_window * classifier.columns_per_step
        + (window_count - 1) * conditioning.window_step
    )
    return np.random.default_rng(0).rayleigh(0.5**0.5, size=(2, column_count, conditioning.column_size)).astype("f4")


def score_columns(classifier, columns):
    return classifier.compute_scores(classifier.compute_features(columns)[np.newaxis])[0]


@pytest.mark.parametrize("model_name", ["et-2l-45", "et-2l-45-paper"])
def test_streamed_scores_match_single_window_scores(model_name):
    classifier = open_classifier(load_model(model_name))
    window_count = 41
    window_step = classifier.bundle.manifest.conditioning.window_step
    window_length = make_noise_columns(classifier, 1).shape[1]
    columns = make_noise_columns(classifier, window_count)
    expected = [
        score_columns(classifier, columns[:, start : start + window_length]).item()
        for start in range(0, window_step * window_count, window_step)
    ]
    np.testing.assert_allclose(score_columns(classifier, columns), expected, atol=1e-4)
    assert len(set(expected)) == window_count


def test_batched_time_slides_match_individual_scores(classifier):
    fixed_features, shifted_features = classifier.compute_features(make_noise_columns(classifier, 30))
    slides = np.array([[fixed_features, np.roll(shifted_features, 10 * index, axis=0)] for index in range(5)])
    expected = [classifier.compute_scores(slide[np.newaxis])[0] for slide in slides]
    np.testing.assert_allclose(classifier.compute_scores(slides), expected, atol=1e-5)
    assert len({scores[0] for scores in expected}) == len(slides)

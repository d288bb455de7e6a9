import numpy as np
import pytest
from scipy import stats

from muse_offline.evaluation.statistics import Efficiency, compute_roc_curve, fit_50_percent_point

CHANCE_EFFICIENCY = 0.05
DISTANCES = np.geomspace(25, 300, 1000)


@pytest.fixture(scope="module")
def d50_fits():
    """The values and errors of 12 fits to draws from one known efficiency curve."""
    rng = np.random.default_rng(0)
    fits = []
    for _ in range(12):
        distances = rng.permutation(DISTANCES)
        is_detected = rng.uniform(size=1000) < CHANCE_EFFICIENCY + 0.95 / (1 + (distances / 100) ** 4)
        fits.append(fit_50_percent_point(distances, is_detected, CHANCE_EFFICIENCY))
    return np.array(fits).T


def test_d50_matches_analytic_value(d50_fits):
    values, _ = d50_fits
    assert values.mean() == pytest.approx(100 * (0.5 / 0.45) ** 0.25, rel=0.025)


def test_d50_error_matches_scatter_between_fits(d50_fits):
    values, errors = d50_fits
    assert errors.mean() == pytest.approx(values.std(), rel=0.5)


@pytest.mark.parametrize("efficiency", [1, CHANCE_EFFICIENCY])
def test_no_d50_for_constant_efficiency(efficiency):
    is_detected = np.random.default_rng(0).uniform(size=1000) < efficiency
    assert fit_50_percent_point(DISTANCES, is_detected, CHANCE_EFFICIENCY) is None


@pytest.mark.parametrize("detection_count", [0, 7, 20])
def test_interval_matches_one_sigma_wilson_formula(detection_count):
    efficiency = Efficiency.from_detections(np.arange(20) < detection_count)
    centre = (detection_count + 0.5) / 21
    half_width = np.sqrt(detection_count * (20 - detection_count) / 20 + 0.25) / 21
    assert (efficiency.low, efficiency.high) == pytest.approx((centre - half_width, centre + half_width), abs=1e-12)


@pytest.mark.parametrize("is_detected", [False, True])
def test_interval_contains_efficiencies_of_0_and_1(is_detected):
    """Matplotlib rejects an error bar that is negative, even by rounding."""
    for injection_count in range(1, 200):
        efficiency = Efficiency.from_detections(np.full(injection_count, is_detected))
        assert 0 <= efficiency.low <= efficiency.value <= efficiency.high <= 1


def test_roc_area_equals_mann_whitney_statistic():
    signal, noise = np.random.default_rng(0).normal([[1], [0]], size=(2, 300))
    _, efficiencies = compute_roc_curve(signal, noise)
    assert efficiencies[:-1].mean() == pytest.approx(stats.mannwhitneyu(signal, noise).statistic / 300**2)

import numpy as np
import pytest

from muse_offline.simulation.detectors import get_bundle_network
from muse_online.inference.shipped import load_model
from muse_online.search import background, trigger_builder
from muse_online.search.candidates import rank_candidates
from support.searches import draw_supernova, make_injection, make_single_stride, search_with_slides
from support.strain import SAMPLE_RATE

STATISTIC_OFFSET = 1000


@pytest.fixture(scope="module")
def search_triangle():
    """A function that searches three detectors with four slides, and passes the candidates to `rank`."""
    bundle = load_model("et-triangle")
    network = get_bundle_network(bundle)
    stride = make_single_stride(80, [make_injection(draw_supernova(1), 40, 300, network)], network)

    def search_triangle(rank):
        with pytest.MonkeyPatch.context() as patch:
            for module in background, trigger_builder:
                patch.setattr(module, "rank_candidates", rank)
            return search_with_slides(bundle, [stride], 4)

    return search_triangle


@pytest.fixture(scope="module")
def recorded_search(search_triangle):
    """The `SearchOutput` with the unmodified statistic, and every candidate that was ranked."""
    all_candidates = []

    def record_candidates(candidates):
        all_candidates.extend(candidates)
        return rank_candidates(candidates)

    return search_triangle(record_candidates), all_candidates


@pytest.fixture(scope="module")
def offset_output(search_triangle):
    return search_triangle(lambda candidates: rank_candidates(candidates) + STATISTIC_OFFSET)


@pytest.mark.parametrize(
    ("subset", "expected_lags_s"),
    [
        pytest.param(0b111, {(0, 0, 0), (0, 8, 16), (16, 8, 0), (0, 9, 18), (18, 9, 0)}, id="zero-lag-and-slides"),
        pytest.param(0b101, {(0, 0, 8)}, id="standby-pair"),
        pytest.param(0b010, {(0, 0, 0)}, id="single-detector"),
    ],
)
def test_candidates_have_lag_of_each_detector(recorded_search, subset, expected_lags_s):
    _, candidates = recorded_search
    lags = {candidate.lags for candidate in candidates if candidate.subset == subset}
    assert {tuple(lag / SAMPLE_RATE for lag in detector_lags) for detector_lags in lags} == expected_lags_s


def test_trigger_statistics_come_from_rank_candidates(recorded_search, offset_output):
    output, _ = recorded_search
    expected = [trigger.statistic + STATISTIC_OFFSET for trigger in output.triggers]
    assert expected
    assert [trigger.statistic for trigger in offset_output.triggers] == pytest.approx(expected)


@pytest.mark.parametrize("subset", range(1, 8))
def test_background_statistics_come_from_rank_candidates(recorded_search, offset_output, subset):
    output, _ = recorded_search
    expected = output.totals.backgrounds[subset].events["statistic"] + STATISTIC_OFFSET
    assert len(expected)
    np.testing.assert_allclose(offset_output.totals.backgrounds[subset].events["statistic"], expected, atol=1e-3)

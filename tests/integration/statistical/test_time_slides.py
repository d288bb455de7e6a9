import numpy as np
import pytest

from muse_offline.simulation.detectors import get_bundle_network
from muse_offline.simulation.settings import START_GPS, ArtifactSettings
from muse_online.core.strain import Block, Stride
from muse_online.inference.shipped import load_model
from support.searches import (
    make_single_stride,
    make_strides,
    make_strides_with_artifacts,
    search_strides,
    search_with_slides,
    to_elapsed_s,
)
from support.strain import ET_DETECTORS, SAMPLE_RATE


def test_slide_matches_zero_lag_search_of_shifted_strain(classifier):
    """The 17th slide shifts by 16 s, which keeps the second detector's PSD updates on their grid."""
    shift = 16 * SAMPLE_RATE
    stride = make_single_stride(1000)
    events = search_with_slides(classifier.bundle, [stride], 17).totals.backgrounds[0b11].events
    slide_events = events[(events["shift"] == shift) & (to_elapsed_s(events["start"]) > 100)]

    first_name, second_name = ET_DETECTORS
    shifted_blocks = {
        first_name: Block(stride.data[first_name].samples[shift:], SAMPLE_RATE),
        second_name: Block(stride.data[second_name].samples[:-shift], SAMPLE_RATE),
    }
    triggers = search_strides(classifier, [Stride(stride.start + shift, stride.end, shifted_blocks)]).triggers
    expected = sorted(trigger.statistic for trigger in triggers if trigger.gps_time > START_GPS + 102)
    assert len(expected) > 5
    assert slide_events["statistic"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("model_name", "slide_count"), [("et-2l-45", 20), ("et-triangle", 20), ("et-2l-45-paper", 1)])
def test_background_is_independent_of_stride_duration(model_name, slide_count):
    bundle = load_model(model_name)

    def measure_backgrounds(stride_s):
        artifacts = ArtifactSettings(glitches=2, lock_losses=6)
        strides = make_strides_with_artifacts(448, artifacts, stride_s=stride_s, network=get_bundle_network(bundle))
        return search_with_slides(bundle, strides, slide_count).totals.backgrounds

    backgrounds = measure_backgrounds(3)
    expected = measure_backgrounds(64)
    assert backgrounds.keys() == expected.keys() == bundle.calibrations.keys()
    for subset, background in backgrounds.items():
        assert background.background_livetime_s == pytest.approx(expected[subset].background_livetime_s)
        assert background.events["statistic"] == pytest.approx(expected[subset].events["statistic"], abs=1e-3)


def test_standby_subsets_accumulate_background():
    bundle = load_model("et-triangle")
    output = search_with_slides(bundle, make_strides(200, stride_s=50, network=get_bundle_network(bundle)), 20)
    zero_lag_s = output.scores.window_count / 4
    shifts_s = np.repeat(np.arange(8, 18), 2)
    expected_by_detector_count = {1: zero_lag_s, 2: 2 * (zero_lag_s - 8), 3: (zero_lag_s - 2 * shifts_s).sum()}
    livetimes_s = {subset: background.background_livetime_s for subset, background in output.totals.backgrounds.items()}
    assert livetimes_s == pytest.approx(
        {subset: expected_by_detector_count[subset.bit_count()] for subset in range(1, 8)}
    )

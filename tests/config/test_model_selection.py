import pytest

from muse_online.config.model_selection import choose_model
from muse_online.errors import MuseError
from muse_online.frames.frame_index import FrameIndex


def make_frame_index(detectors):
    return FrameIndex({name: [name] for name in detectors.split()}, {})


@pytest.mark.parametrize(
    ("detectors", "expected"),
    [
        ("H1 L1", "ligo-hl"),
        ("L1", "ligo-hl"),
        ("H1 L1 V1 K1", "ligo-virgo"),
        ("H1 V1", "ligo-virgo"),
        ("E1 E3", "et-triangle"),
        ("ET2_2L_ALIGNED_EMR", "et-2l-parallel"),
    ],
)
def test_model_is_selected_by_detector_names(detectors, expected):
    assert choose_model(make_frame_index(detectors)).manifest.name == expected


def test_detectors_from_two_networks_are_ambiguous():
    with pytest.raises(MuseError, match="choose with --model from ligo-hl, et-triangle"):
        choose_model(make_frame_index("H1 E1"))

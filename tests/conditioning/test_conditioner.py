from dataclasses import replace

import numpy as np
import pytest

from muse_online.conditioning.conditioner import NOISE_MAGNITUDE, READY, WARM_UP, Conditioner
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import compute_spectrogram
from muse_online.core.strain import Gap
from support.searches import make_strides, to_elapsed_s
from support.strain import ET_DETECTORS, SAMPLE_RATE

SETTINGS = ConditioningSettings()
COLUMNS_PER_SECOND = SAMPLE_RATE // SETTINGS.stft_hop


@pytest.fixture(scope="module")
def strides():
    """110 conditioned strides of 1 s.

    The first detector has a hardware injection in [59, 60) and a gap in [60, 62). Both lose lock in [80, 95).
    """
    conditioner = Conditioner(2, SETTINGS)
    conditioned = []
    for second, stride in enumerate(make_strides(110)):
        if second == 59:
            stride.data[ET_DETECTORS[0]] = replace(stride.data[ET_DETECTORS[0]], hardware_injection=True)
        elif 60 <= second < 62:
            stride.data[ET_DETECTORS[0]] = Gap.NON_FINITE
        elif 80 <= second < 95:
            stride.data.update(dict.fromkeys(ET_DETECTORS, Gap.MISSING))
        conditioned.append(conditioner.process_stride(stride))
    return conditioned


@pytest.fixture(scope="module")
def first_detector(strides):
    """The first detector's `ConditionedDetector` for each second."""
    return [stride.detectors[ET_DETECTORS[0]] for stride in strides]


def test_state_is_ready_once_filter_exists(first_detector):
    initial_segment = [WARM_UP] * 7 + [READY] * 53
    after_short_gap = [WARM_UP] * 3 + [READY] * 15
    after_lock_loss = [WARM_UP] * 7 + [READY] * 8
    expected = initial_segment + ["non_finite"] * 2 + after_short_gap + ["missing"] * 15 + after_lock_loss
    assert [detector.state for detector in first_detector] == expected
    assert [bool(detector.filters) for detector in first_detector] == [state == READY for state in expected]


def test_whitened_strain_is_empty_in_warm_up_and_gaps(first_detector):
    lengths = {
        second: len(detector.whitened) for second, detector in enumerate(first_detector) if len(detector.whitened)
    }
    assert lengths == dict.fromkeys([*range(8, 60), *range(66, 80), *range(103, 110)], SAMPLE_RATE)


def test_magnitudes_are_spectrogram_of_whitened_strain(strides, first_detector):
    whitened = np.concatenate([detector.whitened for detector in first_detector[8:60]])
    magnitudes = np.concatenate([stride.magnitudes[0] for stride in strides[8:60]])
    np.testing.assert_allclose(magnitudes[1:], compute_spectrogram(whitened, SETTINGS), atol=1e-5)


@pytest.mark.parametrize(("second", "segment_start_s"), [(8, 8), (59, 8), (66, 66), (79, 66), (109, 103)])
def test_first_valid_column_is_one_hop_into_whitened_segment(first_detector, second, segment_start_s):
    centre = first_detector[second].first_valid_column * SETTINGS.stft_hop
    assert to_elapsed_s(centre - SETTINGS.stft_hop) == segment_start_s


@pytest.mark.parametrize("second", [0, 7, 60, 65, 95])
def test_invalid_columns_have_noise_magnitude(strides, first_detector, second):
    stride = strides[second]
    assert to_elapsed_s(stride.first_column * SETTINGS.stft_hop) == second
    assert first_detector[second].first_valid_column == stride.first_column + COLUMNS_PER_SECOND
    expected = np.full((COLUMNS_PER_SECOND, SETTINGS.column_size), NOISE_MAGNITUDE)
    np.testing.assert_array_equal(stride.magnitudes[0], expected)


def test_gap_in_one_detector_does_not_interrupt_other(strides):
    detectors = [stride.detectors[ET_DETECTORS[1]] for stride in strides[8:80]]
    assert {(detector.state, len(detector.whitened)) for detector in detectors} == {(READY, SAMPLE_RATE)}
    assert len({detector.first_valid_column for detector in detectors}) == 1


def test_gap_in_all_detectors_has_no_columns(strides):
    assert strides[80].magnitudes.shape == (2, 0, SETTINGS.column_size)
    assert strides[80].first_column * SETTINGS.stft_hop == strides[80].end


def test_psd_is_empty_until_first_estimate(first_detector):
    assert [len(detector.log_psd) for detector in first_detector] == [0] * 7 + [2 * SAMPLE_RATE + 1] * 103


def test_psd_persists_through_gap_and_warm_up(first_detector):
    for detector in first_detector[80:102]:
        np.testing.assert_array_equal(detector.log_psd, first_detector[79].log_psd)
    assert not np.array_equal(first_detector[102].log_psd, first_detector[79].log_psd)


@pytest.mark.parametrize(("second", "expected_end_s"), [(20, 22), (59, 50), (109, 111)])
def test_incomplete_psd_end_advances_until_psd_duration(first_detector, second, expected_end_s):
    assert to_elapsed_s(first_detector[second].incomplete_psd_end) == expected_end_s


def test_hardware_injection_flag_does_not_persist_into_gap(first_detector):
    assert [second for second, detector in enumerate(first_detector) if detector.has_hardware_injection] == [59]

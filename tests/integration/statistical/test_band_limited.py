"""The search on strain that lacks high frequencies."""

from dataclasses import replace

import numpy as np
import pytest

from support.resampling import limit_band
from support.searches import draw_supernova, make_injection, make_single_stride, search_strides, to_elapsed_s
from support.strain import SAMPLE_RATE


def limit_stride(stride, rate, form):
    return replace(stride, data={name: limit_band(block.samples, rate, form) for name, block in stride.data.items()})


@pytest.mark.parametrize(("rate", "form"), [(1024, "native"), (2048, "polyphase")])
def test_noise_passes_at_about_calibrated_rate(classifier, rate, form):
    stride = limit_stride(make_single_stride(1600), rate, form)
    stride_samples = 32 * SAMPLE_RATE
    strides = (stride.crop(start, start + stride_samples) for start in range(stride.start, stride.end, stride_samples))
    search = search_strides(classifier, strides)
    pass_fraction = np.mean(search.scores.statistics > classifier.bundle.calibration.threshold)
    assert 0.01 < pass_fraction < 0.08  # 0.05 at 2048 Hz and 0.03 at 1024 Hz, with a standard deviation of 0.01


@pytest.mark.parametrize(("rate", "form"), [(1024, "native"), (2048, "native"), (2048, "fft"), (1024, "linear")])
def test_supernova_is_only_significant_trigger_and_is_flagged(classifier, rate, form):
    stride = make_single_stride(32, [make_injection(draw_supernova(0), 20, snr=100)])
    (trigger,) = search_strides(classifier, [limit_stride(stride, rate, form)]).significant_triggers
    assert 20 < to_elapsed_s(trigger.gps_time * SAMPLE_RATE) < 21.5
    assert "band_limited" in trigger.flags

"""Band-limit test strain in the ways that users' tools do."""

import numpy as np
from scipy import signal

from muse_online.core.strain import Block
from support.strain import SAMPLE_RATE

_UPSAMPLERS = {
    "polyphase": lambda strain, factor: signal.resample_poly(strain, factor, 1),
    "fft": lambda strain, factor: signal.resample(strain, factor * len(strain)),
    "linear": lambda strain, factor: np.interp(
        np.arange(factor * len(strain)) / factor, np.arange(len(strain)), strain
    ),
}
BAND_LIMITED_FORMS = ("native", *_UPSAMPLERS)


def limit_band(strain, rate, form):
    """Return a block of 4096 Hz `strain`, decimated to `rate` and, unless `form` is "native", upsampled again."""
    factor = SAMPLE_RATE // rate
    decimated = signal.resample_poly(strain, 1, factor)
    if form == "native":
        return Block(decimated, rate)
    return Block(_UPSAMPLERS[form](decimated, factor), SAMPLE_RATE)

import numpy as np
import pytest
from scipy import signal

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.whitening import Whitener
from muse_online.core.strain import Block
from support.strain import GPS_START, SAMPLE_RATE, make_coloured_noise


def whiten_after_warm_up(strain, rate):
    """Return the `WhitenedBlock` from 64 s onwards, where a PSD update occurs. The next update is at 80 s."""
    whitener = Whitener(ConditioningSettings())
    whitener.whiten_block(GPS_START * SAMPLE_RATE, Block(strain[: 64 * rate], rate))
    return whitener.whiten_block((GPS_START + 64) * SAMPLE_RATE, Block(strain[64 * rate :], rate))


@pytest.mark.parametrize("rate", [4096, 16384])
def test_complex_response_reproduces_whitened_signal(rate):
    times = np.arange(rate) / rate
    chirp = np.pad(1e-22 * signal.chirp(times, 20, 1, 1900) * signal.get_window("hann", rate), (0, 3 * rate))
    noise = make_coloured_noise(72, rate=rate)
    whitened = whiten_after_warm_up(noise + np.pad(chirp, (64 * rate, 4 * rate)), rate)
    whitened_chirp = whitened.samples - whiten_after_warm_up(noise, rate).samples

    (whitening_filter,) = whitened.filters
    response = whitening_filter.compute_response()
    assert response.shape == whitening_filter.log_psd.shape
    predicted = np.fft.irfft(np.fft.rfft(chirp)[: len(response)] * response) * SAMPLE_RATE / rate
    # A product of 4 s spectra is a circular convolution, so the filter's tail wraps around.
    wrapped = whitened_chirp.reshape(2, -1).sum(axis=0)
    assert np.linalg.norm(predicted - wrapped) < 1e-5 * np.linalg.norm(wrapped)

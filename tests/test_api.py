import pytest
from gwpy.timeseries import TimeSeries

from muse_online.api import MuseError, search
from support.strain import GPS_START, SAMPLE_RATE, make_white_noise


@pytest.mark.parametrize(
    ("strain", "message"),
    [
        ({"H1": make_white_noise(20)}, "a ndarray is not a gwpy or PyCBC TimeSeries"),
        (TimeSeries(make_white_noise(20), t0=GPS_START, sample_rate=SAMPLE_RATE), "does not name its detector"),
        ({"H1": TimeSeries(make_white_noise(20), t0=GPS_START, sample_rate=512)}, "512 Hz, is too low"),
        ({"H1": TimeSeries(make_white_noise(5), t0=GPS_START, sample_rate=SAMPLE_RATE)}, "too little data"),
        ({}, "no strain"),
    ],
)
def test_invalid_strain_raises_with_reason(strain, message):
    with pytest.raises(MuseError, match=message):
        search(strain)

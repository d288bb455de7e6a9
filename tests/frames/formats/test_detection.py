import numpy as np
import pytest
from gwpy.timeseries import TimeSeries

from support.strain import GPS_START, make_white_noise, read_strain


@pytest.mark.parametrize("suffix", ["gwf", "hdf5"])
@pytest.mark.parametrize(("sample_rate", "dtype"), [(4096, "f8"), (16384, "f4")])
def test_gwpy_output_is_read_regardless_of_file_name(tmp_path, suffix, sample_rate, dtype):
    strain = make_white_noise(3, sample_rate).astype(dtype)
    channel, path = "H1:GDS-CALIB_STRAIN", tmp_path / f"a.{suffix}"
    TimeSeries(strain, t0=GPS_START, sample_rate=sample_rate, name=channel, channel=channel).write(path)
    path.rename(tmp_path / "L-L1_WRONG-1000000000-1.dat")
    samples, spans = read_strain(tmp_path)
    assert spans == [(0, 3, "good")]
    assert samples.dtype == float
    np.testing.assert_array_equal(samples, strain)

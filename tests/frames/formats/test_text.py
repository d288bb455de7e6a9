import gzip

import numpy as np
import pytest

from muse_online.errors import MuseError
from support.strain import GPS_START, SAMPLE_RATE, make_white_noise, read_strain

HEADER = f"""# Gravitational wave strain for GW150914_R1 for H1 (see http://losc.ligo.org)
# This file has 4096 samples per second
# starting GPS {GPS_START} duration 16
"""
STRAIN = make_white_noise(16)
TEXT = HEADER + "".join(f"{value:.16e}\n" for value in STRAIN)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", TEXT.encode()),
        ("a.txt.gz", gzip.compress(TEXT.encode(), 1)),
        ("a b.TXT", ("\ufeff" + TEXT.upper().replace("\n", "\r\n") + "\r\n\r\n").encode()),
    ],
    ids=["plain", "gzip", "windows"],
)
def test_samples_are_read_exactly(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    samples, spans = read_strain(tmp_path)
    np.testing.assert_array_equal(samples, STRAIN)
    assert spans == [(0, 16, "good")]


def test_nan_is_non_finite_gap(tmp_path):
    strain = STRAIN.copy()
    strain[3 * SAMPLE_RATE : 4 * SAMPLE_RATE] = np.nan
    (tmp_path / "a.txt").write_text(HEADER + "\n".join(map(str, strain)))
    assert read_strain(tmp_path / "a.txt")[1] == [(0, 3, "good"), (3, 4, "non_finite"), (4, 16, "good")]


def test_sample_count_mismatch_is_rejected(tmp_path):
    (tmp_path / "a.txt").write_text(HEADER + "\n".join(map(str, STRAIN[1:])))
    with pytest.raises(MuseError, match=r"a\.txt.*found 65,535 samples, but the header specifies 65,536"):
        read_strain(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("duration_s", "line", "expected_message"),
    [
        (16, b"0\n", "found over [0-9,]+ samples, but the header specifies 65,536"),
        (16, b" \n", "exceeds the limit of 256 characters per sample"),
        (10**6, b"0\n", "specifies 4,096,000,000 samples; the limit for text is 134,217,728"),
    ],
)
def test_oversized_gzip_is_rejected_before_its_end(tmp_path, duration_s, line, expected_message):
    header = HEADER.replace("duration 16", f"duration {duration_s}")
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(header.encode()) + gzip.compress(line * 2**19) * 10_000)
    with pytest.raises(MuseError, match=expected_message):
        read_strain(tmp_path / "a.txt.gz")

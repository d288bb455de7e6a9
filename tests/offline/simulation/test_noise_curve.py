import numpy as np
import pycbc.psd
import pytest

from muse_offline.simulation.noise_curve import read_noise_curve
from muse_online.errors import MuseError


@pytest.mark.parametrize(
    ("header", "value"), [("", 4e-48), ("", 2e-24), ("Frequency,asd\n", 2e-24), ("# PSD\n", 4e-48)]
)
def test_asd_and_psd_give_same_curve(tmp_path, header, value):
    path = tmp_path / "curve.txt"
    path.write_text(f"{header}10,{value}\n3000,{value}\n")
    assert read_noise_curve(path)(np.array([100.0])) == pytest.approx(4e-48, abs=0, rel=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f PSD\n10 2e-24\n3000 2e-24", "header says PSD"),
        ("10 1\n3000 1", "neither a strain PSD"),
        ("10 1e-47\n90 -1e-47\n3000 1e-47", "line 2: the PSD or ASD must be positive"),
        ("10 1e-47\n9 1e-47\n3000 1e-47", "line 2: frequencies must be strictly increasing"),
        ("10 1e-47\n1000 1e-47", "must cover"),
        ("10 1e-47 1e-47\n3000 1e-47 1e-47", "line 1: 3 columns; set `psd_column`"),
        ("10 1e-47\n90 inf\n3000 1e-47", "line 2: the PSD or ASD must be positive, and finite"),
        ("10 1e-47\n90 0\n3000 1e-47", "line 2: the PSD or ASD must be positive"),
        ("10 1e-47\n1000 1e-47\n2048 0", "covers 10 to 1000 Hz"),
        ("2500 0\n3000 0", "every PSD or ASD value is zero"),
        ("nan 1e-47\n3000 1e-47", "line 1: the frequency is not finite"),
    ],
)
def test_invalid_curve_is_rejected(tmp_path, text, message):
    path = tmp_path / "curve.txt"
    path.write_text(text)
    with pytest.raises(MuseError, match=message):
        read_noise_curve(path)


def test_pycbc_psd_is_read(tmp_path):
    psd = pycbc.psd.aLIGOZeroDetHighPower(2049, 1, 20)
    psd.save(str(tmp_path / "psd.txt"))
    curve = read_noise_curve(tmp_path / "psd.txt")
    assert psd[2048] == 0
    assert curve(np.arange(2049.0)).tolist() == [*psd[:2048], psd[2047]]


@pytest.mark.parametrize("undefined", ["0", "inf", "nan"])
def test_undefined_values_outside_band_are_ignored(tmp_path, undefined):
    path = tmp_path / "curve.txt"
    path.write_text(f"0 {undefined}\n19 {undefined}\n20 1e-47\n2040 2e-47\n2048 {undefined}\n")
    assert read_noise_curve(path)(np.array([10, 20, 2040, 2048])).tolist() == [0, 1e-47, 2e-47, 2e-47]


def test_column_beyond_table_is_rejected(tmp_path):
    path = tmp_path / "curve.txt"
    path.write_text("10 1e-47\n3000 1e-47")
    with pytest.raises(MuseError, match="`psd_column` is 3, but the table has 2 columns"):
        read_noise_curve(path, 3)

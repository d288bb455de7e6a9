import numpy as np
import pytest

from muse_offline.simulation.injections import Injection
from muse_offline.waveforms.catalog import load_waveform_sources
from muse_online.errors import MuseError
from support.processes import ROOT
from support.strain import ET_NETWORK, SAMPLE_RATE

TIMES = np.sort(np.random.default_rng(0).uniform(0, 0.3, 40_000))
TIMES[[0, -1]] = 0, 0.3
SINUSOID = 1e-22 * np.sin(2 * np.pi * 300 * TIMES)
STRAIN_UNIT_KEYS = 'unit = "strain"\ndistance_kpc = 10\n'
AMBIGUOUS_COLUMNS = [TIMES[::40] * 30, SINUSOID[::40]]
"""The times span 9, which is a valid duration in both s and ms."""


def load_strain(directory, columns, entry_keys=STRAIN_UNIT_KEYS, header=""):
    """Write a table and a catalog that lists it, and load the waveform's strain."""
    np.savetxt(directory / "table.dat", np.column_stack(columns), header=header)
    catalog_path = directory / "catalog.toml"
    catalog_path.write_text(f'[[waveform]]\nname = "test"\nfile = "table.dat"\ncredit = "synthetic"\n{entry_keys}')
    return load_waveform_sources([], catalog_path)[0].origin.strain


def test_irregular_and_repeated_times_resample_without_aliasing(tmp_path):
    above_nyquist = 1e-22 * np.sin(2 * np.pi * 3000 * TIMES)
    strain = load_strain(tmp_path, [np.repeat(TIMES, 2), np.repeat(SINUSOID + above_nyquist, 2)])
    times = np.arange(strain.shape[1]) / SAMPLE_RATE - 0.05
    is_interior = (times > 0.02) & (times < 0.28)
    expected = 1e-22 * np.sin(2 * np.pi * 300 * times[is_interior])
    np.testing.assert_allclose(strain[0, is_interior], expected, atol=6e-24)
    assert not strain[1].any()


def test_final_offset_has_half_cosine_taper(tmp_path):
    strain = load_strain(tmp_path, [TIMES, TIMES / 0.3 * 1e-22])[0]
    times_after_end = np.arange(len(strain)) / SAMPLE_RATE - 0.35
    is_taper = times_after_end > 0
    expected = 0.5e-22 * (1 + np.cos(2 * np.pi * 10 * times_after_end[is_taper]))
    np.testing.assert_allclose(strain[is_taper], expected, atol=1e-24)
    assert times_after_end[-1] == pytest.approx(0.05, abs=1e-3)


@pytest.mark.parametrize(
    ("columns", "entry_keys"),
    [
        ([TIMES * 1000 - 20, SINUSOID * 3.085677581e22], 'unit = "CM"'),
        ([TIMES, SINUSOID * 10], 'unit = "strain"\ndistance_kpc = 1'),
        ([SINUSOID, SINUSOID, TIMES, SINUSOID], STRAIN_UNIT_KEYS + "columns = [3, 1]"),
    ],
)
def test_units_and_column_orders_give_same_strain(tmp_path, columns, entry_keys):
    expected = load_strain(tmp_path, [TIMES, SINUSOID])
    np.testing.assert_allclose(load_strain(tmp_path, columns, entry_keys), expected, atol=1e-27)


def test_ambiguous_time_unit_is_rejected(tmp_path):
    with pytest.raises(MuseError, match="could be s or ms; set `time_unit`"):
        load_strain(tmp_path, AMBIGUOUS_COLUMNS)


def test_time_unit_from_header(tmp_path):
    strain = load_strain(tmp_path, AMBIGUOUS_COLUMNS, header="t [ms], h")
    assert strain.shape[1] / SAMPLE_RATE == pytest.approx(0.109, abs=1e-3)


def test_declared_time_unit_and_truncation(tmp_path):
    strain = load_strain(tmp_path, AMBIGUOUS_COLUMNS, STRAIN_UNIT_KEYS + 'time_unit = "s"\nduration_s = 2')
    assert strain.shape[1] / SAMPLE_RATE == pytest.approx(2.1, abs=1e-3)


@pytest.mark.parametrize(
    ("columns", "entry_keys", "message"),
    [
        ([TIMES, SINUSOID], "", r"catalog\.toml, line 1: waveform\.0\.unit: Field required"),
        ([TIMES, SINUSOID], 'unit = "m"', r"catalog\.toml, line 5: waveform\.0\.unit"),
        ([TIMES, SINUSOID], 'unit = "strain"', "`distance_kpc` is required"),
        ([TIMES, SINUSOID], 'unit = "cm"\ndistance_kpc = 1', "`distance_kpc` is not allowed"),
        ([TIMES, SINUSOID], 'unit = "cm"', r"table\.dat: peak amplitude 1\.0e-22 is outside"),
        ([TIMES[[0, 9, 8, -1]], SINUSOID[:4]], STRAIN_UNIT_KEYS, r"table\.dat, line 3: times must not decrease"),
        ([TIMES, SINUSOID, SINUSOID, SINUSOID], STRAIN_UNIT_KEYS, "4 columns; set `columns`"),
        ([TIMES * 1e9, SINUSOID], STRAIN_UNIT_KEYS, "outside the limits"),
    ],
)
def test_invalid_table_or_entry_is_rejected(tmp_path, columns, entry_keys, message):
    with pytest.raises(MuseError, match=message):
        load_strain(tmp_path, columns, entry_keys)


def test_published_waveforms_have_reference_snrs(public_data):
    rng = np.random.default_rng(0)
    median_snrs = [
        np.median([Injection.draw(source.origin, ET_NETWORK, 0, rng).snr for _ in range(1000)])
        for source in load_waveform_sources([], ROOT / "configs/catalog.toml", public_data / "waveforms")
    ]
    assert median_snrs == pytest.approx([160, 25, 23, 44, 74, 51, 12, 608, 163], rel=0.06)

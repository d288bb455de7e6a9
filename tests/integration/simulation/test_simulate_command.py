from types import SimpleNamespace

import numpy as np
import pycbc.filter
import pycbc.frame
import pytest
from gwpy.timeseries import TimeSeries as GwpySeries
from pycbc.types import TimeSeries

from muse_offline.simulation.detectors import NETWORKS
from support.outputs import read_csv, read_summary
from support.processes import get_error_message, run_muse
from support.pycbc_reference import create_pycbc_psd
from support.strain import ET_NETWORK, GPS_START, SAMPLE_RATE, read_strain


def simulate_frames(directory, network, file_format, sample_rate):
    """Simulate the same 32 s of noise twice: alone in `noise`, and with one injection in `injected`."""
    flags = ["--network", network, "--format", file_format, "--sample-rate", sample_rate]
    flags += ["--start", GPS_START, "--duration", 32]
    injection_flags = ["--injections", 1, "--snr", 50]
    run_muse("simulate", *flags, "--output", directory / "noise", "--file-duration", 32)
    run_muse("simulate", *flags, "--output", directory / "injected", "--file-duration", 20, *injection_flags)


@pytest.fixture(
    scope="module",
    params=[
        ("et-2l-45", "hdf5", 16384),
        ("et-2l-parallel", "gwf", 4096),
        ("et-triangle", "gwf", 4096),
        ("ligo-virgo", "gwf", 16384),
    ],
    ids=lambda parameters: parameters[0],
)
def simulation(request, tmp_path_factory):
    network, file_format, sample_rate = request.param
    directory = tmp_path_factory.mktemp("simulation")
    simulate_frames(directory, network, file_format, sample_rate)
    return SimpleNamespace(directory=directory, network=NETWORKS[network], sample_rate=sample_rate)


def get_noise_channel(simulation, detector):
    """Return the path and channel name of the detector's only noise frame."""
    (path,) = (simulation.directory / "noise" / detector.name).iterdir()
    return path, f"{detector.name}:STRAIN"


def test_frames_open_in_gwpy_and_pycbc(simulation):
    for detector in simulation.network:
        path, channel = get_noise_channel(simulation, detector)
        noise = GwpySeries.read(path, channel)
        assert noise.span == (GPS_START, GPS_START + 32)
        assert noise.sample_rate.value == simulation.sample_rate
        if path.suffix == ".gwf":
            np.testing.assert_array_equal(pycbc.frame.read_frame(str(path), channel).numpy(), noise.value)


def test_injection_matches_truth_table(simulation):
    (row,) = read_csv(simulation.directory / "injected/injections.csv")
    for detector in simulation.network:
        noise = GwpySeries.read(*get_noise_channel(simulation, detector)).value
        strain, _ = read_strain(simulation.directory / "injected", detector=detector.name)
        signal = (strain - noise)[:: simulation.sample_rate // SAMPLE_RATE]
        snr = pycbc.filter.sigma(TimeSeries(signal, 1 / SAMPLE_RATE), create_pycbc_psd(detector, 32), 32)
        assert snr == pytest.approx(float(row[f"snr_{detector.name}"]), rel=0.005)
        peak_gps = GPS_START + np.abs(signal).argmax() / SAMPLE_RATE
        assert float(row["gps_start"]) < peak_gps < float(row["gps_end"])


def test_scan_detects_injection(simulation, tmp_path):
    run_muse("scan", simulation.directory / "injected", "--output", tmp_path / "scan", "--slides", 0)
    assert read_summary(tmp_path / "scan")["significant_triggers"] == 1


def test_lock_losses_remove_only_tabulated_seconds(tmp_path):
    flags = ["--start", GPS_START, "--duration", 600]
    run_muse("simulate", "--output", tmp_path / "gaussian", *flags)
    run_muse("simulate", "--output", tmp_path / "lock_losses", *flags, "--lock-losses", 15)
    name = ET_NETWORK[0].name
    is_locked = np.ones(600, bool)
    for row in read_csv(tmp_path / "lock_losses/flaws.csv"):
        if row["detector"] == name:
            is_locked[max(int(row["gps_start"]) - GPS_START, 0) : int(row["gps_end"]) - GPS_START] = False
    gaussian_strain, _ = read_strain(tmp_path / "gaussian", detector=name)
    locked_strain, _ = read_strain(tmp_path / "lock_losses", detector=name)
    assert 0 < is_locked.mean() < 1
    np.testing.assert_array_equal(locked_strain, gaussian_strain.reshape(600, SAMPLE_RATE)[is_locked].ravel())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--network mars", "choose from et-2l-45"),
        ("--injections 100", "requires a --duration of at least 816 s; got 256"),
        ("--snr 3 --distance 3", "not both"),
        ("--waveform nope", "unknown waveform"),
    ],
)
def test_invalid_flags_are_rejected(tmp_path, flags, message):
    assert message in get_error_message("simulate", "--output", tmp_path, *flags.split())

"""Supernova injections in real LIGO strain, and in simulated noise that contains a real glitch."""

import shutil

import h5py
import numpy as np
import pycbc.filter
import pycbc.psd
import pytest
from gwpy.timeseries import TimeSeries as GwpySeries
from pycbc.types import TimeSeries

from muse_offline.simulation.detectors import NETWORKS
from muse_offline.simulation.projection import compute_optimal_snrs
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from support.outputs import find_loudest, read_triggers, select_significant
from support.processes import run_muse, start_daemon, wait_for_replay_triggers
from support.searches import draw_supernova, make_injection, make_single_stride
from support.strain import SAMPLE_RATE, SIMULATION_GPS_START, write_hdf5

GW150914_GPS = 1126259462.4
FREQUENCIES_HZ = np.arange(8 * 2048 + 1) / 8
GLITCH_MAX_FREQUENCY_HZ = 450  # the glitch's file is sampled at 1024 Hz


def test_injection_in_real_strain_is_the_loudest_trigger(public_data, tmp_path):
    file_gps_start, offset_s, network_snr = 1126259446, 25, 30
    waveform = draw_waveform(Family.SASI, np.random.default_rng(5))
    padded = np.pad(waveform.strain[0], (offset_s * SAMPLE_RATE, 7 * SAMPLE_RATE))[: 32 * SAMPLE_RATE]
    # Approximates the files' anti-aliasing filter, which would also apply to a real signal.
    template = TimeSeries(padded, 1 / SAMPLE_RATE).lowpass_fir(1650, 256, remove_corrupted=False)
    for source_path in (public_data / "strain/gwosc-4khz").glob(f"*{file_gps_start}*"):
        with h5py.File(shutil.copyfile(source_path, tmp_path / source_path.name), "r+") as file:
            strain = TimeSeries(file["strain/Strain"][()], 1 / SAMPLE_RATE)
            psd = pycbc.psd.interpolate(strain.psd(4), 1 / 32)
            scale = network_snr / np.sqrt(2) / pycbc.filter.sigma(template, psd, 32)
            file["strain/Strain"][:] = strain + template * scale
    with start_daemon("run", tmp_path, cwd=tmp_path) as (_, client):
        triggers = [
            trigger for trigger in wait_for_replay_triggers(client) if abs(trigger["gps_time"] - GW150914_GPS) > 1
        ]
    injection_gps = file_gps_start + offset_s
    (recovered,) = [trigger for trigger in triggers if abs(trigger["gps_time"] - injection_gps) < 3]
    assert -0.1 < recovered["gps_time"] - injection_gps < waveform.duration_s
    assert recovered == find_loudest(triggers)
    assert recovered["snr"] == pytest.approx(network_snr, rel=0.3)


def read_glitch_strain(public_data, detector_name):
    return GwpySeries.read(public_data / "strain/o1-1024hz/blip.gwf", f"{detector_name}:GDS-CALIB_STRAIN")


def estimate_psd(public_data, detector_name):
    """Use the glitch's file below GLITCH_MAX_FREQUENCY_HZ, and 16 kHz strain from the same observing run above."""
    (wideband_path,) = (public_data / "strain/gwosc-16khz").glob(f"*{detector_name}*")
    strains = read_glitch_strain(public_data, detector_name), GwpySeries.read(wideband_path, format="hdf5.gwosc")
    psds = [strain.psd(8, method="median") for strain in strains]
    low_band, high_band = (np.interp(FREQUENCIES_HZ, psd.frequencies.value, psd.value) for psd in psds)
    return np.where(FREQUENCIES_HZ < GLITCH_MAX_FREQUENCY_HZ, low_band, high_band)


def extract_glitch(public_data, psd):
    """Return 8 s of L1 strain at SAMPLE_RATE. The glitch is windowed after whitening, to exclude most of the noise."""
    strain, asd = read_glitch_strain(public_data, "L1").value[124 * 1024 : 132 * 1024], np.sqrt(psd) * 1e23
    in_band = (FREQUENCIES_HZ > 20) & (FREQUENCIES_HZ < GLITCH_MAX_FREQUENCY_HZ)
    upsampled_spectrum = 4 * np.pad(np.fft.rfft(strain * np.hanning(len(strain))), (0, 12_288))
    whitened = np.fft.irfft(upsampled_spectrum * in_band / asd)
    window = np.exp(-(((np.arange(8 * SAMPLE_RATE) / SAMPLE_RATE - 4.29) / 0.1) ** 8))
    return np.fft.irfft(np.fft.rfft(whitened * window) * in_band * asd)


def test_injection_is_significant_and_a_real_glitch_is_not(public_data, tmp_path):
    network, psds = [], {}
    for detector in NETWORKS["ligo-hl"]:
        psd_path = tmp_path / f"{detector.name}.txt"
        psds[detector.name] = estimate_psd(public_data, detector.name)
        np.savetxt(psd_path, np.c_[FREQUENCIES_HZ, psds[detector.name]][80:])
        network.append(detector.model_copy(update={"psd": str(psd_path)}))
    glitch = extract_glitch(public_data, psds["L1"])
    assert compute_optimal_snrs(np.fft.rfft(glitch)[np.newaxis], network[1:])[0] > 15

    injection = make_injection(draw_supernova(1), 2400.4, 25, network)
    stride = make_single_stride(3600, [injection], network)
    stride.data["L1"].samples[1200 * SAMPLE_RATE :][: 8 * SAMPLE_RATE] += glitch
    for name, block in stride.data.items():
        write_hdf5(tmp_path / f"{name}.h5", block.samples, SIMULATION_GPS_START, channel=f"{name}:STRAIN")
    run_muse("scan", tmp_path, "--output", tmp_path / "scan")
    (recovered,) = select_significant(read_triggers(tmp_path / "scan"))
    assert injection.start / SAMPLE_RATE - 0.1 < recovered["gps_time"] < injection.end / SAMPLE_RATE + 0.1

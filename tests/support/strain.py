"""Generate, write and read test strain."""

import h5py
import numpy as np

from muse_offline.simulation.detectors import NETWORKS
from muse_offline.simulation.noise import ColouredNoise
from muse_online.core.strain import Block, Gap
from muse_online.frames.discovery import discover_frames
from muse_online.frames.replay import replay_strides

GPS_START = 1_300_000_000
SIMULATION_GPS_START = 1_577_491_218  # 2030-01-01T00:00:00Z, the default of `muse simulate --start`
SAMPLE_RATE = 4096
ET_NETWORK = NETWORKS["et-2l-45"]
ET_DETECTORS = [detector.name for detector in ET_NETWORK]
QUALITY_BITS = ["DATA", "CBC_CAT1", "CBC_CAT2", "CBC_CAT3", "BURST_CAT1", "BURST_CAT2", "BURST_CAT3"]
INJECTION_BITS = ["NO_CBC_HW_INJ", "NO_BURST_HW_INJ", "NO_DETCHAR_HW_INJ", "NO_CW_HW_INJ", "NO_STOCH_HW_INJ"]


def make_white_noise(seconds, rate=SAMPLE_RATE, seed=0):
    return np.random.default_rng(seed).normal(size=round(seconds * rate)) * 1e-21


def make_coloured_noise(seconds, detector=ET_NETWORK[0], rate=SAMPLE_RATE, seed=0):
    return ColouredNoise(detector.curve, rate, np.random.default_rng(seed)).fill_samples(
        np.empty(round(seconds * rate))
    )


def write_hdf5(path, strain, start=GPS_START, rate=SAMPLE_RATE, channel="H1:STRAIN"):
    with h5py.File(path, "w") as file:
        file.create_dataset(channel, data=strain).attrs.update(name=channel, x0=start, dx=1 / rate)
    return path


def write_gwosc(path, strain, start=GPS_START, detector="H1", quality=127, injections=31, bits=QUALITY_BITS):
    with h5py.File(path, "w") as file:
        file["meta/Detector"] = detector
        file.create_dataset("strain/Strain", data=strain, chunks=(SAMPLE_RATE,), compression="gzip")
        file["strain/Strain"].attrs.update(Xstart=start, Xspacing=1 / SAMPLE_RATE)
        masks = ("simple/DQ", quality, bits), ("injections/Inj", injections, INJECTION_BITS)
        for prefix, values, names in masks:
            file[f"quality/{prefix}mask"] = np.broadcast_to(values, len(strain) // SAMPLE_RATE).astype("u4")
            file[f"quality/{prefix}mask"].attrs.update(Xstart=start, Xspacing=1.0)
            file[f"quality/{prefix}Shortnames"] = np.array(names, "S")
    return path


def write_gwf(path, channels, seconds, start=GPS_START, frames=1, **options):
    import gwframe  # imported lazily: the GPU tests run without it

    rates = {name: len(samples) / seconds for name, samples in channels.items()}
    with gwframe.FrameWriter(path, **options) as writer:
        for index in range(frames):
            frame = {name: np.split(samples, frames)[index] for name, samples in channels.items()}
            writer.write(frame, start + index * seconds / frames, rates)
    return path


def read_strain(*paths, detector="H1", stride=1, channels=()):
    """Return the valid samples of `detector`, and its (start, end, state) segments in seconds from GPS_START."""
    samples, segments = [np.empty(0)], []
    for item in replay_strides(discover_frames(paths, channels), stride):
        data = item.data[detector]
        state = data.value if isinstance(data, Gap) else "injection" if data.hardware_injection else "good"
        if isinstance(data, Block):
            samples.append(data.samples)
        start, end = item.start / SAMPLE_RATE - GPS_START, item.end / SAMPLE_RATE - GPS_START
        assert not segments or segments[-1][1] == start
        segments.append((segments.pop()[0] if segments and segments[-1][2] == state else start, end, state))
    return np.concatenate(samples), segments

"""Write a simulation to disk: frame files, and the truth tables of its injections and noise artifacts."""

import csv
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from operator import attrgetter
from pathlib import Path
from typing import TextIO

import h5py
import numpy as np

from muse_offline.simulation.artifacts import Artifact, ArtifactGenerator, create_artifact_generators
from muse_offline.simulation.detectors import Network
from muse_offline.simulation.injections import Injection, get_injection_columns
from muse_offline.simulation.settings import (
    DEFAULT_INJECTION_SNR,
    LEAD_IN_S,
    LEAD_OUT_S,
    MIN_INJECTION_SPACING_S,
    ArtifactSettings,
    SimulationSettings,
)
from muse_offline.simulation.stream import simulate_strides
from muse_offline.waveforms.catalog import WaveformSource
from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.core.strain import Block, Stride
from muse_online.utils.atomic_files import create_directory_atomically, replace_atomically, require_unused_path
from muse_online.utils.progress import track_progress

_GWF_FRAME_DURATION_S = 64


def write_simulation(
    settings: SimulationSettings,
    artifact_settings: ArtifactSettings,
    network: Network,
    source: WaveformSource,
    output_directory: Path,
) -> None:
    """Write one directory of frames per detector, and the truth tables.

    Noise, injections and artifacts use independent random streams, so changing one leaves the others unchanged.
    """
    noise_rng, injection_rng, artifact_rng = np.random.default_rng(settings.seed).spawn(3)
    artifact_generators = create_artifact_generators(artifact_settings, network, artifact_rng)
    with (
        _open_output_directory(output_directory, is_live=settings.speed is not None) as directory,
        (directory / "injections.csv").open("w", newline="", buffering=1) as injection_file,
    ):
        if artifact_settings.glitches or artifact_settings.lock_losses:
            _write_artifact_table(directory / "flaws.csv", artifact_generators, settings)
        csv.writer(injection_file).writerow(get_injection_columns(network))
        injections = _draw_injections(settings, network, source, injection_rng)
        strides = simulate_strides(
            network,
            noise_rng,
            settings.duration,
            _record_injections(injections, injection_file),
            gps_start=settings.start,
            stride_s=settings.file_duration,
            sample_rate=settings.sample_rate,
            artifact_generators=artifact_generators,
        )
        stride_count = settings.duration / settings.file_duration
        _write_frames(track_progress(strides, "Simulating", stride_count), settings, directory)


def _open_output_directory(path: Path, is_live: bool) -> AbstractContextManager[Path]:
    """Return `path` itself for live output, which is read while it grows; otherwise a staging directory."""
    require_unused_path(path)
    if not is_live:
        return create_directory_atomically(path)
    path.mkdir(parents=True, exist_ok=True)
    return nullcontext(path)


def _write_artifact_table(path: Path, generators: Sequence[ArtifactGenerator], settings: SimulationSettings) -> None:
    gps_end = settings.start + settings.duration
    artifacts = [artifact for generator in generators for artifact in generator.list_artifacts(settings.start, gps_end)]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(Artifact._fields)
        writer.writerows(sorted(artifacts, key=attrgetter("gps_start")))


def _draw_injections(
    settings: SimulationSettings, network: Network, source: WaveformSource, rng: np.random.Generator
) -> Iterator[Injection]:
    """Draw evenly spaced injections, each delayed by up to 1 s to sample every alignment with the search windows."""
    available_s = settings.duration - LEAD_IN_S - LEAD_OUT_S
    spacing_s = max(available_s / max(settings.injections, 1), MIN_INJECTION_SPACING_S)
    first_gps = settings.start + LEAD_IN_S + (available_s - spacing_s * (settings.injections - 1)) / 2
    for index in range(settings.injections):
        start = seconds_to_samples(first_gps + index * spacing_s + rng.uniform())
        waveform = source.draw(rng)
        if settings.distance:
            yield Injection.draw(waveform, network, start, rng, distance_kpc=settings.distance)
        else:
            yield Injection.draw(waveform, network, start, rng, snr=settings.snr or DEFAULT_INJECTION_SNR)


def _record_injections(injections: Iterable[Injection], file: TextIO) -> Iterator[Injection]:
    """Yield `injections`, appending each to the CSV `file` as it is consumed."""
    writer = csv.writer(file)
    for injection in injections:
        writer.writerow(injection.get_table_row())
        yield injection


def _write_frames(strides: Iterable[Stride], settings: SimulationSettings, directory: Path) -> None:
    """Write one file per detector and stride atomically, throttled to `speed` and deleted after `ring` seconds."""
    write_file = write_gwf if settings.format == "gwf" else _write_hdf5
    started_at = time.monotonic()
    expiry_queue: deque[tuple[int, Path]] = deque()
    for stride in strides:
        gps_start = stride.start // SAMPLE_RATE
        gps_end = stride.end // SAMPLE_RATE
        if settings.speed:
            due_at = started_at + (gps_end - settings.start) / settings.speed
            time.sleep(max(due_at - time.monotonic(), 0))
        for name, block in stride.data.items():
            assert isinstance(block, Block)
            path = directory / name / f"{name[0]}-{name}_SIMULATED-{gps_start}-{gps_end - gps_start}.{settings.format}"
            with replace_atomically(path) as temporary_path:
                write_file(temporary_path, f"{name}:STRAIN", gps_start, block)
            if settings.ring:
                expiry_queue.append((gps_end + settings.ring, path))
        while expiry_queue and expiry_queue[0][0] <= gps_end:
            _, expired_path = expiry_queue.popleft()
            expired_path.unlink(missing_ok=True)


def write_gwf(path: Path, channel: str, gps_start: int, block: Block) -> None:
    """Write `block` as short frames, which can be read one at a time, and uncompressed: noise does not compress."""
    import gwframe

    frame_samples = _GWF_FRAME_DURATION_S * block.sample_rate
    with gwframe.FrameWriter(path, compression=0, frame_spec=8) as writer:
        for offset in range(0, len(block.samples), frame_samples):
            channels = {channel: block.samples[offset : offset + frame_samples]}
            frame_start = gps_start + offset // block.sample_rate
            writer.write(channels, frame_start, block.sample_rate, name="MUSE", unit="strain")


def _write_hdf5(path: Path, channel: str, gps_start: int, block: Block) -> None:
    """Write `block` in gwpy's HDF5 layout."""
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset(channel, data=block.samples)
        dataset.attrs.update(
            name=channel, channel=channel, unit="strain", x0=float(gps_start), dx=1 / block.sample_rate, xunit="s"
        )

"""Generate and load datasets: whitened noise, signals and glitches, which training mixes into examples."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from scipy import fft

from muse_offline.datasets.config import DatasetConfig
from muse_offline.datasets.noise_pool import NOISE_SEGMENT_S, generate_noise_segments
from muse_offline.simulation.glitches import GLITCH_SAMPLES, TRAINING_GLITCHES
from muse_offline.simulation.projection import PADDING_SAMPLES, SNR_LOW_HZ, SkyPosition, project_waveform
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from muse_offline.waveforms.waveform import REFERENCE_KPC
from muse_online.conditioning.fourier import irfft, rfft
from muse_online.conditioning.whitening_filter import design_whitening_filter
from muse_online.core.gps_time import SAMPLE_RATE, round_up
from muse_online.errors import MuseError
from muse_online.utils.arrays import ComplexArray, FloatArray, IntArray, RecordArray
from muse_online.utils.atomic_files import create_file_atomically
from muse_online.utils.process_pool import get_default_worker_count, map_in_processes
from muse_online.utils.progress import track_progress
from muse_online.utils.schema import parse_json

FORMAT_NAME = "muse-dataset"
FORMAT_VERSION = 1
RINGING_SAMPLES = 2304
"""Samples of the whitening filter's ringing stored after each signal. It is visible at SNRs of several hundred."""
INJECTION_DTYPE = np.dtype(
    [("family", "S8"), ("first", "i8"), ("length", "i4")]
    + [(name, "f8") for name in ("snr", "distance_kpc", "h_rms", "longitude", "latitude", "polarisation")]
)
"""`first` is the signal's offset in `signals`, and `length` its sample count without the ringing."""

_TRAINING_FRACTION = 0.75
_MIN_NOISE_SEGMENTS = 2  # One for each split.
_MAX_NOISE_AMPLITUDE = 6e4  # Within the range of float16.
_SIGNALS_PER_BATCH = 256  # Each batch has its own random stream, so the file does not depend on the worker count.
_MAX_DRAWS_PER_SIGNAL = 2000
_FFT_SIZE_MULTIPLE = 1024
_HDF5_CHUNK_SAMPLES = 1 << 16


@dataclass(frozen=True, slots=True)
class DatasetSplit:
    """The training or the validation split of a dataset."""

    noise: FloatArray
    """Independent segments of whitened noise, shape (segment, detector, sample)."""
    signals: FloatArray
    """The concatenated signals of both splits, each with a network SNR of 1, shape (detector, sample)."""
    injections: RecordArray
    """One record of `INJECTION_DTYPE` for each signal in this split."""
    glitches: FloatArray
    """Whitened glitches with an SNR of 1, shape (glitch, sample)."""

    def bin_injections_by_snr(self, bin_edges: Sequence[float], snr_floor: float) -> list[IntArray]:
        """Return the indices of the `injections` above `snr_floor` in each SNR bin, loudest bin first."""
        snrs = self.injections["snr"]
        bin_indices = np.digitize(snrs, sorted(bin_edges, reverse=True))
        return [np.flatnonzero((bin_indices == index) & (snrs > snr_floor)) for index in range(len(bin_edges) + 1)]


@dataclass(frozen=True, slots=True)
class Dataset:
    """A dataset file's contents, in memory."""

    config: dict[str, Any]
    """The JSON form of the `DatasetConfig` that generated it."""
    training: DatasetSplit
    validation: DatasetSplit

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with h5py.File(path) as file:
                _check_format(file, path)
                config = parse_json(file.attrs["config"], f"{path}: config")
                signals = file["signals"][()]
                training_noise, validation_noise = _read_splits(file["noise"])
                training_injections, validation_injections = _read_splits(file["injections"])
                training_glitches, validation_glitches = _read_splits(file["glitches"])
        except (OSError, KeyError) as error:
            raise MuseError(f"{path}: cannot be read as a dataset: {error}") from None
        return cls(
            config,
            training=DatasetSplit(training_noise, signals, training_injections, training_glitches),
            validation=DatasetSplit(validation_noise, signals, validation_injections, validation_glitches),
        )


def _check_format(file: h5py.File, path: Path) -> None:
    if file.attrs.get("format") != FORMAT_NAME:
        raise MuseError(f"{path}: not a MUSE dataset")
    format_version = file.attrs["format_version"]
    if format_version > FORMAT_VERSION:
        raise MuseError(
            f"{path}: dataset format version {format_version} needs a newer MUSE; "
            f"this one reads versions up to {FORMAT_VERSION}"
        )


def _read_splits(hdf5_dataset: h5py.Dataset) -> tuple[Any, Any]:
    """Return the training rows and the validation rows."""
    rows = hdf5_dataset[()]
    training_row_count = hdf5_dataset.attrs["training_rows"]
    return rows[:training_row_count], rows[training_row_count:]


def make_dataset(config: DatasetConfig, path: Path) -> None:
    """Write a new dataset file at `path`. It appears only once it is complete."""
    noise_rng, signal_rng, glitch_rng = np.random.default_rng(config.seed).spawn(3)
    with create_file_atomically(path) as temporary_path, h5py.File(temporary_path, "w") as file:
        file.attrs.update(format=FORMAT_NAME, format_version=FORMAT_VERSION, config=config.model_dump_json())
        log_psds = _write_noise(file, config, noise_rng)
        filter_taps = np.array([design_whitening_filter(log_psd, config.conditioning.highpass) for log_psd in log_psds])
        _write_signals(file, config, filter_taps, signal_rng)
        _write_glitches(file, config.glitches, filter_taps, glitch_rng)
        for name in "noise", "injections", "glitches":
            file[name].attrs["training_rows"] = int(len(file[name]) * _TRAINING_FRACTION)


def _write_noise(file: h5py.File, config: DatasetConfig, rng: np.random.Generator) -> FloatArray:
    """Write `noise` and `log_psd`, and return the latter: each detector's mean log PSD estimate."""
    segment_shape = (len(config.network), NOISE_SEGMENT_S * SAMPLE_RATE)
    max_segment_count = config.noise.duration // NOISE_SEGMENT_S
    noise = file.create_dataset("noise", (max_segment_count, *segment_shape), "f2", chunks=(1, *segment_shape))
    segments = itertools.islice(generate_noise_segments(config, rng, get_default_worker_count()), max_segment_count)
    log_psd_sum = np.zeros(())
    segment_count = 0
    for segment, log_psds in track_progress(segments, "Noise", max_segment_count):
        noise[segment_count] = segment.clip(-_MAX_NOISE_AMPLITUDE, _MAX_NOISE_AMPLITUDE).astype(np.float16)
        log_psd_sum = log_psd_sum + log_psds
        segment_count += 1
    if segment_count < _MIN_NOISE_SEGMENTS:
        raise MuseError(
            f"too little noise: a dataset needs {_MIN_NOISE_SEGMENTS} segments of {NOISE_SEGMENT_S} s "
            f"with data from every detector, after psd_warmup = {config.conditioning.psd_warmup} s; "
            f"this strain has {segment_count}"
        )
    noise.resize(segment_count, axis=0)
    mean_log_psds = log_psd_sum / segment_count
    file["log_psd"] = mean_log_psds
    return mean_log_psds


def _write_signals(file: h5py.File, config: DatasetConfig, filter_taps: FloatArray, rng: np.random.Generator) -> None:
    """Write `signals` and `injections`, cycling through the configured families."""
    detector_count = len(config.network)
    signals = file.create_dataset(
        "signals",
        (detector_count, 0),
        "f2",
        maxshape=(detector_count, None),
        chunks=(detector_count, _HDF5_CHUNK_SAMPLES),
    )
    families = itertools.islice(itertools.cycle(config.signals.families), config.signals.count)
    family_batches = list(itertools.batched(families, _SIGNALS_PER_BATCH, strict=False))
    tasks = zip(family_batches, rng.spawn(len(family_batches)), strict=True)
    batches = map_in_processes(partial(_draw_signal_batch, config, filter_taps), tasks, get_default_worker_count())
    injection_batches = []
    for samples, injections in track_progress(batches, "Signals", len(family_batches)):
        offset = signals.shape[1]
        stored_lengths = injections["length"] + RINGING_SAMPLES
        injections["first"] = offset + stored_lengths.cumsum() - stored_lengths
        injection_batches.append(injections)
        signals.resize(offset + stored_lengths.sum(), axis=1)
        signals[:, offset:] = samples
    file["injections"] = np.concatenate(injection_batches)


def _draw_signal_batch(
    config: DatasetConfig, filter_taps: FloatArray, task: tuple[tuple[Family, ...], np.random.Generator]
) -> tuple[FloatArray, RecordArray]:
    """Return one signal for each of the task's families, concatenated as (detector, sample), and their records."""
    families, rng = task

    @cache
    def compute_filter_response(fft_size: int) -> ComplexArray:
        return fft.rfft(filter_taps[:, : fft_size // 2], fft_size)

    drawn = [_draw_signal(config, family, compute_filter_response, rng) for family in families]
    signals, records = zip(*drawn, strict=True)
    return np.hstack(signals).astype(np.float16), np.array(list(records), INJECTION_DTYPE)


def _draw_signal(
    config: DatasetConfig,
    family: Family,
    compute_filter_response: Callable[[int], ComplexArray],
    rng: np.random.Generator,
) -> tuple[FloatArray, tuple[Any, ...]]:
    """Draw sources until one exceeds the SNR floor.

    Returns:
        The whitened signal (detector, sample), scaled to a network SNR of 1, and its record, with `first` set to 0.
    """
    snr_floor = config.signals.snr_floor
    for _ in range(_MAX_DRAWS_PER_SIGNAL):
        waveform = draw_waveform(family, rng)
        sky = SkyPosition.draw(rng)
        distance_kpc = config.signals.distance.draw_distance_kpc(rng)
        if distance_kpc <= 0:
            continue
        length = waveform.strain.shape[1] + 2 * PADDING_SAMPLES
        fft_size = 2 * round_up(length + RINGING_SAMPLES, _FFT_SIZE_MULTIPLE)  # Avoids circular wrap-around.
        strain = irfft(project_waveform(waveform, sky, config.network))[:, :length]
        spectra = rfft(strain, fft_size) * compute_filter_response(fft_size)
        lowest_bin = round(SNR_LOW_HZ * fft_size / SAMPLE_RATE)
        reference_snr = np.linalg.norm(spectra[:, lowest_bin:]) * np.sqrt(2 / fft_size)
        snr = reference_snr * REFERENCE_KPC / distance_kpc
        if snr > snr_floor:
            angles = sky.longitude, sky.latitude, sky.polarisation
            record = (family.value, 0, length, snr, distance_kpc, waveform.h_rms, *angles)
            return irfft(spectra)[:, : length + RINGING_SAMPLES] / reference_snr, record
    raise MuseError(
        f"no signal exceeded signals.snr_floor = {snr_floor:g} in {_MAX_DRAWS_PER_SIGNAL} draws; "
        "lower it or signals.distance.scale_kpc"
    )


def _write_glitches(file: h5py.File, glitch_count: int, filter_taps: FloatArray, rng: np.random.Generator) -> None:
    """Write `glitches`, cycling through the classes. Each uses a random detector's filter and has an SNR of 1."""
    glitches = file.create_dataset("glitches", (glitch_count, GLITCH_SAMPLES), "f2")
    fft_size = 2 * GLITCH_SAMPLES
    filter_responses = fft.rfft(filter_taps, fft_size)
    for index in track_progress(range(glitch_count), "Glitches"):
        strain = TRAINING_GLITCHES[index % len(TRAINING_GLITCHES)](rng)
        whitened = fft.irfft(fft.rfft(strain, fft_size) * rng.choice(filter_responses))[:GLITCH_SAMPLES]
        glitches[index] = (whitened / np.linalg.norm(whitened)).astype(np.float16)

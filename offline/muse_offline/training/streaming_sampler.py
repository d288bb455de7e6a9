"""Draw short spectrogram sequences for the streaming network, mixed from a dataset's noise, signals and glitches."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from muse_offline.datasets.dataset import RINGING_SAMPLES, DatasetSplit
from muse_offline.simulation.glitches import GLITCH_SAMPLES
from muse_offline.training.device_dataset import DeviceDataset
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import FloatArray, IntArray

# Noise. In a fraction of the sequences its amplitude has drifted from the PSD estimate, as that of real noise does.
_DRIFT_PROBABILITY = 1 / 8
_DRIFT_LOG_AMPLITUDE_STD = 0.02
_NOISE_MARGIN_COLUMNS = 4  # Leaves a range of offsets to draw from, even for the longest sequence.

# Signals. The arrival is the sample by which most of a signal's excess-power evidence has accumulated.
_ENERGY_BIN_SAMPLES = 64
_ARRIVAL_EVIDENCE_FRACTION = 0.9
_ARRIVAL_MARGIN_BINS = 2
_MAX_ARRIVAL_DELAY_S = 0.5  # From the arrival to the end of the sequence.
_MIN_COINCIDENT_SNR = 8  # A glitch is added only to signals that exceed this SNR in at least two detectors.

# SNRs follow a power law. Each `log_scale` is the mean of log(SNR / minimum SNR).
_MAX_SNR = 30_000
_MIN_GLITCH_SNR = 7
_GLITCH_SNR_LOG_SCALE = 1.5
_OVERLAPPING_GLITCH_SNR_LOG_SCALE = 1.0
_MIN_BURST_SNR = 15
_BURST_SNR_LOG_SCALE = 1.5

# Glitches and bursts.
_GLITCH_DELAY_RANGE_S = (0.05, 1.1)  # From the glitch's centre to the end of the sequence, which can truncate it.
_EXTRA_COMPONENT_PROBABILITY = 0.3  # Of each further component of a compound glitch.
_EXTRA_COMPONENT_SNR_RATIO_RANGE = (0.3, 1.0)
_EXTRA_COMPONENT_DELAY_STD_S = 0.15
_MAX_BURST_DELAY_SAMPLES = 64  # Between detectors.


class StreamingSampler:
    """Draws sequences of shape (example, detector, column, value), with `front_end` applied to the STFT columns."""

    def __init__(self, dataset: DeviceDataset, front_end: Callable[[Tensor], Tensor]) -> None:
        self.dataset = dataset
        self._front_end = front_end
        self._detector_count = dataset.noise.shape[1]
        self._arrival_offsets, self._snr_fractions = _measure_signals(dataset.split)

    @property
    def has_glitches(self) -> bool:
        return len(self.dataset.split.glitches) > 0

    def draw_noise(self, min_column_count: int, rng: np.random.Generator) -> Tensor:
        """Draw one sequence of noise with at least `min_column_count` columns, by concatenating shorter ones."""
        half_segment_columns = self.dataset.noise.shape[2] // 2 // self.dataset.conditioning.stft_hop
        column_count = half_segment_columns - _NOISE_MARGIN_COLUMNS
        whitened = self._draw_whitened_noise(math.ceil(min_column_count / column_count), column_count, rng)
        return self._compute_sequences(whitened).transpose(0, 1).flatten(1, 2).unsqueeze(0)

    def draw_signals(
        self, network_snrs: FloatArray, column_count: int, rng: np.random.Generator, glitch_probability: float = 0
    ) -> tuple[Tensor, Tensor]:
        """Draw sequences that each end shortly after the arrival of a signal.

        Args:
            network_snrs: The network SNR of each signal.
            column_count: Columns per sequence.
            rng: The source of all random choices.
            glitch_probability: The probability of adding a glitch in one detector to a clearly coincident signal.

        Returns:
            The sequences, and each signal's SNR in each detector, shape (example, detector).
        """
        example_count = len(network_snrs)
        whitened = self._draw_whitened_noise(example_count, column_count, rng)
        sample_count = whitened.shape[2]
        injection_indices = rng.integers(len(self.dataset.split.injections), size=example_count)
        injections = self.dataset.split.injections[injection_indices]
        delays = _round_to_samples(rng.uniform(0, _MAX_ARRIVAL_DELAY_S, example_count))
        whitened += self.dataset.gather_transients(
            self.dataset.signals,
            source_offsets=injections["first"],
            source_lengths=injections["length"] + RINGING_SAMPLES,
            output_offsets=sample_count - self._arrival_offsets[injection_indices] - delays,
            scales=network_snrs,
            output_length=sample_count,
        )

        detector_snrs = network_snrs[:, np.newaxis] * self._snr_fractions[injection_indices]
        is_coincident = (detector_snrs > _MIN_COINCIDENT_SNR).sum(axis=1) > 1
        glitch_examples = np.flatnonzero(is_coincident & (rng.random(example_count) < glitch_probability))
        if glitch_count := len(glitch_examples):
            glitch_detectors = rng.integers(self._detector_count, size=glitch_count)
            channel_indices = glitch_examples * self._detector_count + glitch_detectors
            glitch_snrs = draw_power_law_snrs(_MIN_GLITCH_SNR, _OVERLAPPING_GLITCH_SNR_LOG_SCALE, glitch_count, rng)
            self._add_glitches(whitened, channel_indices, glitch_snrs, _draw_glitch_end_offsets(glitch_count, rng), rng)
        return self._compute_sequences(whitened), self.dataset.copy_to_device(detector_snrs)

    def draw_glitches(self, example_count: int, column_count: int, rng: np.random.Generator) -> Tensor:
        """Draw sequences with an independent glitch in each detector.

        Some glitches are sums of several, so that the network does not overfit to the simulated morphologies.
        """
        whitened = self._draw_whitened_noise(example_count, column_count, rng)
        channel_count = example_count * self._detector_count
        channel_indices = np.arange(channel_count)
        snrs = draw_power_law_snrs(_MIN_GLITCH_SNR, _GLITCH_SNR_LOG_SCALE, channel_count, rng)
        end_offsets = _draw_glitch_end_offsets(channel_count, rng)

        extra_counts = rng.geometric(1 - _EXTRA_COMPONENT_PROBABILITY, channel_count) - 1
        extra_channels = np.repeat(channel_indices, extra_counts)
        extra_snrs = snrs[extra_channels] * rng.uniform(*_EXTRA_COMPONENT_SNR_RATIO_RANGE, len(extra_channels))
        extra_delays = _round_to_samples(rng.normal(0, _EXTRA_COMPONENT_DELAY_STD_S, len(extra_channels)))
        self._add_glitches(
            whitened,
            np.append(channel_indices, extra_channels),
            np.append(snrs, extra_snrs),
            np.append(end_offsets, end_offsets[extra_channels] + extra_delays),
            rng,
        )
        return self._compute_sequences(whitened)

    def draw_bursts(self, example_count: int, column_count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Draw unmodelled bursts: sequences with the same glitch waveform coincident in every detector.

        Returns:
            The sequences, and each burst's SNR in each detector, shape (example, detector).
        """
        whitened = self._draw_whitened_noise(example_count, column_count, rng)
        responses = rng.standard_normal((example_count, self._detector_count))
        responses /= np.linalg.norm(responses, axis=1, keepdims=True)
        network_snrs = draw_power_law_snrs(_MIN_BURST_SNR, _BURST_SNR_LOG_SCALE, example_count, rng)
        snrs = np.abs(responses) * network_snrs[:, np.newaxis]
        common_end_offsets = _draw_glitch_end_offsets(example_count, rng)[:, np.newaxis]
        end_offsets = common_end_offsets + rng.integers(_MAX_BURST_DELAY_SAMPLES, size=snrs.shape)
        self._add_glitches(
            whitened, np.arange(snrs.size), snrs.ravel(), end_offsets.ravel(), rng, repeat_count=self._detector_count
        )
        return self._compute_sequences(whitened), self.dataset.copy_to_device(snrs)

    def _add_glitches(
        self,
        whitened: Tensor,
        channel_indices: IntArray,
        snrs: FloatArray,
        end_offsets: IntArray,
        rng: np.random.Generator,
        repeat_count: int = 1,
    ) -> None:
        """Add random glitches to `whitened` (example, detector, sample), in place.

        Args:
            whitened: The time series to modify.
            channel_indices: Where each glitch goes, as an index into the flattened (example, detector) axes.
            snrs: Each glitch's SNR.
            end_offsets: The sample of each glitch that is aligned with the end of `whitened`.
            rng: The source of all random choices.
            repeat_count: The number of consecutive `channel_indices` that get the same waveform.
        """
        sample_count = whitened.shape[2]
        glitch_indices = rng.integers(len(self.dataset.split.glitches), size=len(channel_indices) // repeat_count)
        glitches = self.dataset.gather_transients(
            self.dataset.glitches,
            source_offsets=np.repeat(glitch_indices, repeat_count) * GLITCH_SAMPLES,
            source_lengths=np.full(len(channel_indices), GLITCH_SAMPLES),
            output_offsets=sample_count - end_offsets,
            scales=snrs,
            output_length=sample_count,
        )
        whitened.view(-1, sample_count).index_add_(0, self.dataset.copy_to_device(channel_indices), glitches[:, 0])

    def _draw_whitened_noise(self, example_count: int, column_count: int, rng: np.random.Generator) -> Tensor:
        """Draw new noise realisations (example, detector, sample).

        Each is cos(phase) × a + sin(phase) × b, where a and b come from the two halves of one stored segment, and so
        are independent but whitened alike.
        """
        dataset = self.dataset
        shape = (example_count, self._detector_count)
        sample_count = (column_count + 1) * dataset.conditioning.stft_hop
        half_length = dataset.noise.shape[2] // 2
        segment_indices = rng.integers(len(dataset.noise), size=shape)
        first_offsets, second_offsets = rng.integers(half_length - sample_count + 1, size=(2, *shape))
        first_noise = dataset.gather_noise(segment_indices, first_offsets, sample_count)
        second_noise = dataset.gather_noise(segment_indices, second_offsets + half_length, sample_count)

        log_amplitudes = rng.normal(0, _DRIFT_LOG_AMPLITUDE_STD, shape) * (rng.random(shape) < _DRIFT_PROBABILITY)
        weights = np.exp(log_amplitudes + 2j * np.pi * rng.random(shape))[..., np.newaxis]
        first_noise.mul_(dataset.copy_to_device(weights.real))
        return first_noise.addcmul_(second_noise, dataset.copy_to_device(weights.imag))

    def _compute_sequences(self, whitened: Tensor) -> Tensor:
        return torch.cat([self._front_end(chunk) for chunk in self.dataset.compute_spectrogram_chunks(whitened)])


def draw_power_law_snrs(min_snr: float, log_scale: float, count: int, rng: np.random.Generator) -> FloatArray:
    """Draw SNRs for which log(SNR / `min_snr`) is exponentially distributed with mean `log_scale`, up to a cap."""
    snrs: FloatArray = np.minimum(min_snr * np.exp(rng.exponential(log_scale, count)), _MAX_SNR)
    return snrs


def _draw_glitch_end_offsets(count: int, rng: np.random.Generator) -> IntArray:
    """Draw the sample of each glitch at which its sequence ends."""
    return GLITCH_SAMPLES // 2 + _round_to_samples(rng.uniform(*_GLITCH_DELAY_RANGE_S, count))


def _round_to_samples(seconds: FloatArray) -> IntArray:
    return np.round(seconds * SAMPLE_RATE).astype(int)


def _measure_signals(split: DatasetSplit) -> tuple[IntArray, FloatArray]:
    """Return each signal's arrival offset in samples, and each detector's SNR at a network SNR of 1."""
    arrival_offsets = []
    snr_fractions = []
    for offset, length in split.injections[["first", "length"]].tolist():
        # PyTorch converts float16 faster than NumPy does.
        signal = torch.from_numpy(split.signals[:, offset : offset + length + RINGING_SAMPLES]).float().numpy()
        bin_energies = np.add.reduceat(signal * signal, np.arange(0, length, _ENERGY_BIN_SAMPLES), axis=1)
        cumulative_evidence = np.square(bin_energies.sum(axis=0)).cumsum()
        arrival_bin = cumulative_evidence.searchsorted(_ARRIVAL_EVIDENCE_FRACTION * cumulative_evidence[-1])
        arrival_offsets.append((arrival_bin + _ARRIVAL_MARGIN_BINS) * _ENERGY_BIN_SAMPLES)
        snr_fractions.append(np.sqrt(bin_energies.sum(axis=1)))
    return np.array(arrival_offsets), np.array(snr_fractions)

"""Causal FIR filters: design from a gain curve, and FFT convolution of a stream."""

import numpy as np

from muse_online.conditioning.fourier import get_fast_fft_length, irfft, rfft, view_segments
from muse_online.utils.arrays import ComplexArray, FloatArray


def design_minimum_phase_filter(log_gain: FloatArray) -> FloatArray:
    """Return the minimum-phase taps whose gain on a one-sided FFT grid is exp(log_gain), by folding the cepstrum."""
    spectrum = np.zeros(len(log_gain), np.complex64)  # only the phase is computed in float32
    np.subtract(2 * log_gain, 2 * log_gain[len(log_gain) // 2], out=spectrum.real, casting="same_kind")
    cepstrum = irfft(spectrum)
    cepstrum[len(cepstrum) // 2 :] = 0
    phase = rfft(cepstrum).imag.copy()
    spectrum.real = np.cos(phase)
    spectrum.imag = np.sin(phase)
    return irfft(spectrum * np.exp(log_gain))


def compute_smoothstep(values: FloatArray, low: float, high: float) -> FloatArray:
    """Rise smoothly from 0 at `low` to 1 at `high`. Unlike a hard threshold, it is insensitive to rounding errors."""
    fraction: FloatArray = (values - low) * (1 / (high - low))
    fraction.clip(0, 1, out=fraction)
    return fraction * fraction * (3 - 2 * fraction)


def pad_reflect(values: FloatArray, width: int) -> FloatArray:
    """Pad as `np.pad(values, width, "reflect")` does, at a tenth of its cost."""
    return np.concatenate([values[width:0:-1], values, values[-2 : -width - 2 : -1]])


class FirFilter:
    """Overlap-save convolution in segments of `fft_length` samples, or by default in one segment."""

    def __init__(self, taps: FloatArray, fft_length: int = 0) -> None:
        self.taps = taps
        self._fft_length = fft_length
        self._response: ComplexArray = np.empty(0, complex)

    def __call__(self, samples: FloatArray) -> FloatArray:
        """Filter `samples`, of which the first `len(taps)` are history and give no output."""
        history_length = len(self.taps)
        output_length = len(samples) - history_length
        if output_length <= 0:
            return samples[:0]
        fft_length = self._fft_length or get_fast_fft_length(len(samples))
        if len(self._response) != fft_length // 2 + 1:
            self._response = rfft(self.taps, fft_length)
        hop = fft_length - history_length
        padded = np.concatenate([samples, np.zeros(-output_length % hop)])
        spectra = rfft(view_segments(padded, fft_length, hop))
        spectra *= self._response
        return irfft(spectra)[:, history_length:].ravel()[:output_length]


class PartitionedFirFilter:
    """Uniformly partitioned convolution: each block of input costs one short FFT and one short inverse FFT.

    The input spectra do not depend on the taps, so the taps can be replaced in mid-stream without a transient.
    """

    def __init__(self, block_length: int, partition_count: int) -> None:
        self._block_length = block_length
        self._partition_count = partition_count
        self._input_spectra: ComplexArray = np.zeros((partition_count - 1, block_length + 1), complex)
        self._first_row = 0
        """The oldest row of `_input_spectra` that the current input needs."""
        self._next_first_row = 0
        self._partition_responses: ComplexArray | None = None

    @property
    def has_taps(self) -> bool:
        return self._partition_responses is not None

    def set_taps(self, taps: FloatArray) -> None:
        partitions = taps.reshape(self._partition_count, self._block_length)
        self._partition_responses = rfft(partitions, 2 * self._block_length)[::-1]

    def set_input(self, samples: FloatArray) -> None:
        """Transform `samples`, which start with the last complete block of the previous input."""
        block_length = self._block_length
        padding_length = -len(samples) % block_length
        padded = np.concatenate([samples, np.zeros(padding_length)]) if padding_length else samples
        segments = view_segments(padded, 2 * block_length, block_length)
        history_rows = self._partition_count - 1
        required_rows = history_rows + len(segments)
        self._first_row = self._next_first_row
        if self._first_row + required_rows > len(self._input_spectra):
            history = self._input_spectra[self._first_row : self._first_row + history_rows]
            if required_rows > len(self._input_spectra):
                self._input_spectra = np.empty((required_rows, block_length + 1), complex)
            self._input_spectra[:history_rows] = history
            self._first_row = 0
        rfft(segments, out=self._input_spectra[self._first_row + history_rows :][: len(segments)])
        self._next_first_row = self._first_row + len(samples) // block_length - 1

    def compute_output(self, start: int, stop: int) -> FloatArray:
        """Filter the samples [start, stop) of the current input, counted from the end of its first block."""
        responses = self._partition_responses
        assert responses is not None
        block_length = self._block_length
        first_block = start // block_length
        stop_block = -(-stop // block_length)
        spectra = self._input_spectra[self._first_row :]
        output_spectra = spectra[first_block:stop_block] * responses[0]
        for partition in range(1, self._partition_count):
            output_spectra += spectra[first_block + partition : stop_block + partition] * responses[partition]
        offset = first_block * block_length
        return irfft(output_spectra)[:, block_length:].ravel()[start - offset : stop - offset]

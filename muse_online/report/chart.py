"""The geometry of the SVG charts that chart.html renders. matplotlib would add at least a second to every scan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.utils.arrays import FloatArray

_MAX_LINEAR_TICK_INTERVALS = 8


def downsample_asd(log_psd: FloatArray, highpass_hz: float, max_point_count: int) -> tuple[FloatArray, FloatArray]:
    """Downsample a spectrum to log-spaced bins, keeping the maximum of each so that spectral lines stay visible.

    Args:
        log_psd: The natural logarithm of the PSD in 1/Hz, uniformly sampled from 0 Hz to the Nyquist frequency.
        highpass_hz: The lowest frequency to include.
        max_point_count: The maximum number of bins.

    Returns:
        The lower edge of each bin in Hz and its maximum ASD in 1/√Hz, each of shape (bin,).
    """
    frequencies = np.linspace(0, SAMPLE_RATE / 2, len(log_psd))
    bin_starts = np.unique(frequencies.searchsorted(np.geomspace(highpass_hz, frequencies[-1], max_point_count)))
    return frequencies[bin_starts], np.exp(np.maximum.reduceat(log_psd, bin_starts) / 2)


@dataclass(frozen=True, slots=True)
class Axis:
    label: str
    low: float
    high: float
    log: bool = False

    def normalise_values(self, values: FloatArray) -> FloatArray:
        """Map `values` to fractions of the axis length: 0 at `low` and 1 at `high`."""
        scaled = np.append([self.low, self.high], values)
        if self.log:
            scaled = np.log(scaled)
        low, high = scaled[:2]
        fractions: FloatArray = (scaled[2:] - low) / (high - low)
        return fractions

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The normalised position and the label of each tick mark."""
        values = self._compute_log_ticks() if self.log else self._compute_linear_ticks()
        return [
            (fraction, f"{value:g}")
            for fraction, value in zip(self.normalise_values(values), values, strict=True)
            if 0 <= fraction <= 1
        ]

    def _compute_log_ticks(self) -> FloatArray:
        exponents = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        mantissas = [1, 2, 5] if len(exponents) < 5 else [1]
        return np.outer([10.0**exponent for exponent in exponents], mantissas).ravel()

    def _compute_linear_ticks(self) -> FloatArray:
        span = self.high - self.low
        decade = 10 ** math.floor(math.log10(span / _MAX_LINEAR_TICK_INTERVALS))
        step = next(decade * factor for factor in (1, 2, 5, 10) if _MAX_LINEAR_TICK_INTERVALS * decade * factor >= span)
        values: FloatArray = np.arange(math.ceil(self.low / step), self.high // step + 1) * step
        return values


@dataclass(frozen=True, slots=True)
class Series:
    label: str
    colour: str
    x: FloatArray
    y: FloatArray
    style: Literal["line", "dashed", "dots"] = "line"


@dataclass(frozen=True, slots=True)
class Chart:
    x: Axis
    y: Axis
    series: Sequence[Series]

    def format_svg_path(self, series: Series, width: int, height: int) -> str:
        """Return the `d` attribute of the SVG path of `series`. Lines have gaps at non-finite values."""
        with np.errstate(divide="ignore"):
            x_pixels = self.x.normalise_values(series.x) * width
            y_pixels = (1 - self.y.normalise_values(series.y)) * height
        is_finite = np.isfinite(x_pixels) & np.isfinite(y_pixels)
        continues_line = np.append(False, is_finite[:-1]) & (series.style != "dots")
        points = zip(
            x_pixels[is_finite].tolist(), y_pixels[is_finite].tolist(), continues_line[is_finite].tolist(), strict=True
        )
        return "".join(f"L{x:.1f} {y:.1f}" if is_connected else f"M{x:.1f} {y:.1f}h0" for x, y, is_connected in points)

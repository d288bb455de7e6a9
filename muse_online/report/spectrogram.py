"""PNG images of spectrograms, with the paper's colour for each detector."""

import io
import zlib

import numpy as np
from PIL import Image

from muse_online.utils.arrays import FloatArray

DETECTOR_COLOURS = ("red", "green", "blue")
_DETECTOR_RGB = ((255, 64, 48), (40, 220, 90), (60, 130, 255))
_MIN_FULL_SCALE_MAGNITUDE = 4.0  # keeps an image of noise dark
_FULL_SCALE_POWER = 12
_PALETTE_SIZE = 64


def render_trigger_png(magnitudes: FloatArray) -> bytes:
    """Render the first three detectors as the channels `DETECTOR_COLOURS`, with brightness logarithmic in magnitude.

    Args:
        magnitudes: Whitened STFT magnitudes, shape (detector, column, row).
    """
    log_magnitudes = np.log(np.maximum(magnitudes[: len(DETECTOR_COLOURS)], 1))
    detector_count, column_count, row_count = log_magnitudes.shape
    full_scale = max(log_magnitudes.max(), np.log(_MIN_FULL_SCALE_MAGNITUDE))
    pixels = np.zeros((row_count, column_count, len(DETECTOR_COLOURS)), np.uint8)
    pixels[::-1, :, :detector_count] = (255 * log_magnitudes / full_scale).T
    return _encode_png(Image.fromarray(pixels))


def render_detector_png(magnitudes: FloatArray, detector_index: int) -> bytes:
    """Render one detector's power on a fixed logarithmic scale, from black through the detector's colour to white.

    The power is smoothed with a 3 × 3 mean filter, which raises the contrast of a weak signal against noise.

    Args:
        magnitudes: Whitened STFT magnitudes, shape (column, row).
        detector_index: Selects the colour.
    """
    power = np.pad(np.square(magnitudes), 1, "edge")
    power = power[:-2] + power[1:-1] + power[2:]
    power = (power[:, :-2] + power[:, 1:-1] + power[:, 2:]) / 9
    brightness = np.minimum(np.log(np.maximum(power, 1)) / np.log(_FULL_SCALE_POWER), 1)
    image = Image.fromarray(((_PALETTE_SIZE - 1) * brightness).astype(np.uint8).T[::-1])
    palette = [
        np.interp(range(_PALETTE_SIZE), [0, 12, 36, _PALETTE_SIZE - 1], [8, 8 + intensity / 5, intensity, 255])
        for intensity in _DETECTOR_RGB[detector_index % len(_DETECTOR_RGB)]
    ]
    image.putpalette(np.transpose(palette).astype(np.uint8).tobytes())
    return _encode_png(image)


def _encode_png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "png", compress_level=1, compress_type=zlib.Z_RLE)  # noise barely compresses at higher levels
    return buffer.getvalue()

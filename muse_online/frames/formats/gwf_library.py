"""Read GWF through gwframe: files that `gwf_structure` cannot parse, and vectors that cannot be streamed."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from muse_online.frames.formats.gwf_structure import DTYPE_BY_TYPE_CODE, Frame, Series, Vector


def read_frames(path: Path, is_selected: Callable[[str], bool]) -> Iterator[Frame]:
    """Yield each frame, with the time series of the channels whose names satisfy `is_selected`."""
    from gwframe._core import IFrameFStream  # gwframe's public interface omits `startX`

    stream = IFrameFStream(str(path))
    toc = stream.get_toc()
    read_function_by_channel = (
        dict.fromkeys(toc.get_adc(), stream.read_fr_adc_data)
        | dict.fromkeys(toc.get_proc(), stream.read_fr_proc_data)
        | dict.fromkeys(toc.get_sim(), stream.read_fr_sim_data)
    )
    if not read_function_by_channel:
        raise ValueError("no channel table of contents, which is required unless the file is little-endian version 8")
    frame_headers = zip(toc.get_time_s(), toc.get_time_ns(), toc.get_dt(), strict=True)
    for frame_index, (start_s, start_ns, duration_s) in enumerate(frame_headers):
        frame = Frame(start_s, start_ns * 1e-9, duration_s, [])
        for name in filter(is_selected, read_function_by_channel):
            try:
                channel = read_function_by_channel[name](frame_index, name)
            except IndexError, RuntimeError, ValueError:  # the channel is absent from this frame
                continue
            if channel and (vector := _convert_vector(channel)):
                offset_s = frame.start_fraction_s + channel.get_time_offset() + vector.start_offset_s
                # `LibraryDecoder` applies `dataValid`.
                frame.series.append(Series(name, frame_index, start_s, offset_s, vector, is_valid=True))
        yield frame


def _convert_vector(channel: Any) -> Vector | None:
    """Return the data vector of `channel`, or None unless it is real, one-dimensional and not empty."""
    if not channel.get_data_size():
        return None
    vector = channel.get_data_vector(0)
    dtype = DTYPE_BY_TYPE_CODE.get(vector.get_type())
    if dtype is None or vector.get_n_dim() != 1 or not vector.get_n_data() or not vector.get_dim(0).dx > 0:
        return None
    dimension = vector.get_dim(0)
    return Vector(vector.get_name(), dtype, vector.get_n_data(), dimension.dx, dimension.start_x, vector.get_unit_y())


class LibraryDecoder:
    """Decodes whole vectors of the channels in a file's table of contents."""

    def __init__(self, path: Path) -> None:
        from gwframe import FrameReader  # slow to import

        try:
            self._file = FrameReader(path)
            self.channels = frozenset(self._file.channels)
        except RuntimeError, ValueError:  # the file has no table of contents
            self.channels = frozenset()

    def decode_series(self, series: Series) -> NDArray[Any]:
        """Return the samples of `series`, with NaN where `dataValid` is set."""
        decoded = self._file.read(series.channel, series.frame_index, allow_invalid=True, aux_mask=True)
        samples: NDArray[Any] = decoded.array if decoded.mask is None else np.where(decoded.mask, np.nan, decoded.array)
        return samples

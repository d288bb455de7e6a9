"""Load the background that `--background` names, and refuse it if its noise is unlike the data's."""

import logging
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from muse_online.conditioning.conditioner import READY, Conditioner
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.config.settings import SearchSettings
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.segments import merge_segments
from muse_online.core.strain import BATCH_STRIDE_S
from muse_online.errors import MuseError
from muse_online.frames.frame_index import FrameIndex
from muse_online.frames.replay import replay_strides
from muse_online.inference.bundle import Bundle
from muse_online.search.background_record import BackgroundRecord
from muse_online.search.band_psd import compute_band_psd
from muse_online.store.backgrounds import read_background_record
from muse_online.utils.arrays import FloatArray

log = logging.getLogger(__name__)

_PSD_SAMPLE_COUNT = 3  # for each detector, so that the median excludes one noisy segment


class BackgroundMismatchError(MuseError):
    def __init__(self, source: object, mismatches: Sequence[str]) -> None:
        super().__init__(
            f"{source}: this background's noise is unlike the data's: {'; '.join(mismatches)}. "
            "Use the background of a scan of similar data, or omit --background"
        )


def load_initial_background(settings: SearchSettings, bundle: Bundle) -> BackgroundRecord:
    """Return the configured background, or an empty one."""
    return read_background_record(settings.background, bundle) if settings.background else BackgroundRecord()


def warn_of_missing_psds(record: BackgroundRecord, source: object) -> None:
    if record.detector_indices - record.band_psds.keys():
        log.warning(
            "%s: this background has no PSDs, so its noise cannot be compared with the data's; "
            "scan its data again to add them",
            source,
        )


def load_verified_background(settings: SearchSettings, bundle: Bundle, frame_index: FrameIndex) -> BackgroundRecord:
    """Return the configured background, or raise `BackgroundMismatchError`. `frame_index` is in the model's order."""
    record = load_initial_background(settings, bundle)
    warn_of_missing_psds(record, settings.background)
    mismatches = []
    for index, name in enumerate(frame_index.recordings):
        if index not in record.detector_indices:
            continue
        if band_psds := dict(_sample_band_psds(frame_index, name, bundle.manifest.conditioning)):
            median_psd = np.median(list(band_psds.values()), axis=0)
            if mismatch := record.describe_mismatch(index, name, median_psd, min(band_psds)):
                mismatches.append(mismatch)
    if mismatches:
        raise BackgroundMismatchError(settings.background, mismatches)
    return record


def _sample_band_psds(
    frame_index: FrameIndex, detector: str, conditioning: ConditioningSettings
) -> Iterator[tuple[int, FloatArray]]:
    """Yield the sample index and value of the first PSD in each of a few equal parts of the detector's data."""
    recordings = frame_index.recordings[detector]
    if not recordings:
        return
    detector_frames = FrameIndex({detector: recordings}, {})
    for bounds in pairwise(_split_evenly(detector_frames, conditioning)):
        conditioner = Conditioner(1, conditioning)
        for stride in replay_strides(detector_frames, BATCH_STRIDE_S, bounds):
            conditioned = conditioner.process_stride(stride).detectors[detector]
            if conditioned.state == READY:
                yield stride.end, compute_band_psd(conditioned.log_psd)
                break


def _split_evenly(frame_index: FrameIndex, conditioning: ConditioningSettings) -> list[int]:
    """Return the edges of parts with equal amounts of data, or of one part if the data is short."""
    starts, ends = np.array(merge_segments(frame_index.spans)).T
    cumulative_samples = np.cumsum(ends - starts)
    total_samples = cumulative_samples[-1]
    part_count = _PSD_SAMPLE_COUNT if total_samples > _PSD_SAMPLE_COUNT * conditioning.memory_samples else 1
    offsets = np.arange(1, part_count) * total_samples // part_count
    span_indices = cumulative_samples.searchsorted(offsets)
    inner_edges = ends[span_indices] - (cumulative_samples[span_indices] - offsets)
    return [int(starts[0]), *(inner_edges // SAMPLE_RATE * SAMPLE_RATE).tolist(), int(ends[-1])]

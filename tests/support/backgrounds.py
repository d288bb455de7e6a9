"""Build stored backgrounds for the two detectors of `load_bundle`."""

import numpy as np

from muse_online.search.background import EVENT_DTYPE, SEGMENT_DTYPE, Background
from muse_online.search.background_record import BackgroundRecord
from muse_online.store.backgrounds import encode_background_record
from support.daemons import load_bundle, to_sample_index

LIVETIME_S = 1000


def make_record(band_psds, end_s=-100):
    """Return a background of `LIVETIME_S` for each subset, with one event."""
    start = to_sample_index(end_s - LIVETIME_S)
    events = np.array([(2, 1, start, 0)], EVENT_DTYPE)
    segments = np.array([(start, to_sample_index(end_s), 1)], SEGMENT_DTYPE)
    backgrounds = {subset: Background(subset.bit_count(), events, segments) for subset in (1, 2, 3)}
    return BackgroundRecord(backgrounds, band_psds)


def write_record(path, record):
    path.write_bytes(encode_background_record(load_bundle(), record))
    return path

from contextlib import closing

import numpy as np

from muse_online.core.strain import Block
from muse_online.frames.frame_index import FrameIndex
from muse_online.frames.live.directories import DirectoryWatcher
from muse_online.frames.replay import replay_strides
from support.lal_frames import LalSeries, write_lal_frames
from support.processes import wait_until
from support.strain import GPS_START, SAMPLE_RATE, make_white_noise


def test_offsets_and_absent_channels_apply_to_watched_files(tmp_path):
    strain = LalSeries("H1:GDS-CALIB_STRAIN", make_white_noise(1))
    gated_strain = strain._replace(name="H1:GDS-GATED_STRAIN")
    offset_strain = strain._replace(samples=make_white_noise(0.75), time_offset_s=0.25)
    state = LalSeries("H1:GDS-CALIB_STATE_VECTOR", np.full(16, 511, "u4"), 16)
    files = [[(0, 1, [gated_strain, state]), (1, 1, [offset_strain, state])], [(2, 1, [strain, gated_strain])]]
    recordings = []
    with closing(DirectoryWatcher([tmp_path], [], {})) as watcher:
        for index, frames in enumerate(files):
            write_lal_frames(tmp_path / ".frame.tmp", frames).rename(tmp_path / f"{index}.gwf")
            recordings += wait_until(watcher.poll)
    states = [
        (stride.end / SAMPLE_RATE - GPS_START, "good" if isinstance(stride.data["H1"], Block) else stride.data["H1"])
        for stride in replay_strides(FrameIndex({"H1": recordings}, {}))
    ]
    assert states == [(1, "missing"), (1.25, "missing"), (2, "good"), (3, "bad_quality")]

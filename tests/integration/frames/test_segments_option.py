"""The `--segments` option of `muse scan`."""

import numpy as np

from muse_offline.simulation.settings import START_GPS
from support.outputs import read_summary
from support.processes import run_muse


def test_scan_is_restricted_to_listed_segments(frames, tmp_path):
    segments = (90, 150), (10, 40), (30, 60)
    path = tmp_path / "segments.csv"
    path.write_text("".join(f"{START_GPS + start},{START_GPS + end}\n" for start, end in segments))
    run_muse("scan", frames, "--segments", path, "--output", tmp_path / "scan")
    summary = read_summary(tmp_path / "scan")
    np.testing.assert_allclose(np.array(summary["segments"]) - START_GPS, [(18, 60), (98, 150)], atol=0.3)
    assert summary["lost_s"]["missing"] == 30

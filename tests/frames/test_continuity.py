from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

from muse_offline.simulation.detectors import NETWORKS
from muse_offline.simulation.projection import compute_optimal_snrs
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from muse_online.core.strain import Gap
from muse_online.frames.continuity import ContinuityChecker
from muse_online.frames.frame_index import FrameIndex
from muse_online.frames.recording import StrainSegment, make_memory_recording
from muse_online.frames.replay import replay_strides
from support.strain import GPS_START, SAMPLE_RATE, make_coloured_noise

HANFORD = NETWORKS["ligo-hl"][0]
CELL_S = 1 / 16


def make_recording(strain, start_s, end_s, rate=SAMPLE_RATE):
    """Return the part [start_s, end_s) of `strain`, which begins at GPS_START, as the file `<start_s>.gwf`."""
    first = round(start_s * rate)
    segment = StrainSegment(GPS_START * rate + first, strain[first : round(end_s * rate)], [])
    return replace(make_memory_recording("H1:STRAIN", rate, segment), path=Path(f"{start_s}.gwf"))


def list_gaps(strides):
    return [
        (stride.start / SAMPLE_RATE - GPS_START, stride.end / SAMPLE_RATE - GPS_START, stride.data["H1"])
        for stride in strides
        if isinstance(stride.data["H1"], Gap)
    ]


def read_gaps(recordings, stride_s=1):
    return list_gaps(replay_strides(FrameIndex({"H1": recordings}, {}), stride_s))


def read_live_gaps(recordings):
    """Read each recording with its own call, as the daemon does."""
    continuity = ContinuityChecker()
    return [
        gap
        for recording in recordings
        for gap in list_gaps(replay_strides(FrameIndex({"H1": [recording]}, {}), continuity=continuity))
    ]


@pytest.fixture(scope="module")
def noises():
    """Two independent realisations of 32 s."""
    return np.split(make_coloured_noise(64, HANFORD), 2)


@pytest.mark.parametrize("stride_s", [CELL_S, 1, 32])
@pytest.mark.parametrize(("boundary_s", "cell_start_s"), [(3, 3), (8, 8), (3.3, 3.25), (7.999, 7.9375), (8.01, 8)])
def test_jump_is_one_cell_of_gap(noises, stride_s, boundary_s, cell_start_s):
    recordings = [make_recording(noises[0], 0, boundary_s), make_recording(noises[1], boundary_s, 10)]
    assert read_gaps(recordings, stride_s) == [(cell_start_s, cell_start_s + CELL_S, Gap.DISCONTINUITY)]


@pytest.mark.parametrize("rate", [1024, 2048, 4096, 16384])
def test_jump_between_live_frames(noises, rate):
    earlier, later = (signal.resample_poly(noise[: 8 * SAMPLE_RATE], rate, SAMPLE_RATE) for noise in noises)
    recordings = [make_recording(earlier if second < 4 else later, second, second + 1, rate) for second in range(1, 7)]
    assert read_live_gaps(recordings) == [(4, 4 + CELL_S, Gap.DISCONTINUITY)]


@pytest.mark.parametrize("stride_s", [CELL_S, 1, 32])
def test_jump_within_file(noises, stride_s, caplog):
    strain = np.concatenate([noises[0][: 8 * SAMPLE_RATE], noises[1][8 * SAMPLE_RATE :]])
    assert read_gaps([make_recording(strain, 0, 10)], stride_s) == [(8, 8 + CELL_S, Gap.DISCONTINUITY)]
    assert f"GPS {GPS_START + 8}, in 0.gwf" in caplog.text


def test_jump_at_end_of_overlap(noises):
    recordings = [make_recording(noises[0], 0, 4), make_recording(noises[1], 2, 6)]
    assert read_gaps(recordings) == [(4, 4 + CELL_S, Gap.DISCONTINUITY)]


def test_repeated_read_finds_same_jump(noises):
    recordings = [make_recording(noises[0], 0, 1), make_recording(noises[1], 1, 2), make_recording(noises[1], 2, 3)]
    assert read_live_gaps(recordings + recordings[1:]) == [(1, 1 + CELL_S, Gap.DISCONTINUITY)] * 2


def test_warning_names_detector_time_and_files(noises, caplog):
    read_live_gaps([make_recording(noises[0], 0, 1), make_recording(noises[1], 1, 2)])
    (message,) = caplog.messages
    assert message.startswith(f"H1: the noise is discontinuous at GPS {GPS_START + 1}, between 0.gwf and 1.gwf")


def test_gap_before_boundary_is_not_a_jump(noises):
    recordings = [make_recording(np.zeros(SAMPLE_RATE), 0, 1), make_recording(noises[0], 1, 2)]
    assert read_gaps(recordings) == [(0, 1, Gap.FLAT)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_continuous_noise_has_no_jumps(noises, dtype):
    strain = noises[0].astype(dtype)
    assert read_live_gaps([make_recording(strain, start_s, start_s + 0.5) for start_s in np.arange(0, 32, 0.5)]) == []


@pytest.mark.parametrize("family", list(Family))
@pytest.mark.parametrize("snr", [30, 10_000])
def test_supernova_across_boundary_is_not_a_jump(noises, family, snr):
    waveform = draw_waveform(family, np.random.default_rng(0)).strain[0]
    waveform = np.pad(waveform, (SAMPLE_RATE, 7 * SAMPLE_RATE - len(waveform)))
    waveform *= snr / compute_optimal_snrs(np.fft.rfft(waveform)[np.newaxis], [HANFORD])
    first, *_, last = np.flatnonzero(waveform)
    for offset in [first, last + 1, *(np.abs(waveform).argmax() + np.arange(-8, 9))]:
        strain = noises[0][: 2 * SAMPLE_RATE] + waveform[offset - SAMPLE_RATE : offset + SAMPLE_RATE]
        assert read_live_gaps([make_recording(strain, 0, 1), make_recording(strain, 1, 2)]) == []

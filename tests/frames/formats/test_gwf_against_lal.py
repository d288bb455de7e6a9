"""Varied GWF files, written by LAL, give the times and samples that LAL reads from them."""

import numpy as np
import pytest

from muse_online.core.strain import QUALITY_CELL_SAMPLES, Block
from muse_online.frames.discovery import discover_frames
from muse_online.frames.formats import gwf
from muse_online.frames.replay import replay_strides
from support.lal_frames import LalSeries, read_lal_series, remove_table_of_contents, write_lal_frames
from support.strain import GPS_START, SAMPLE_RATE

STRAIN_CHANNEL = "H1:GDS-CALIB_STRAIN"
STATE_CHANNEL = "H1:GDS-CALIB_STATE_VECTOR"
OBSERVING_STATE = 0b1_1110_0011
CELLS_PER_SECOND = SAMPLE_RATE // QUALITY_CELL_SAMPLES
MAX_DURATION_S = 16


def draw_series(rng, name, samples, sample_rate, kind):
    """Return `samples`, which fill a frame, or a part of them, with a random compression."""
    compressions = ["RAW", "GZIP"] + ["DIFF_GZIP", "ZERO_SUPPRESS_WORD_4"] * (samples.itemsize == 4)
    time_offset, start_x, end_crop = rng.integers(sample_rate // 4, size=3) * (rng.random(3) < 0.4)
    return LalSeries(
        name,
        samples[time_offset + start_x : len(samples) - end_crop],
        sample_rate,
        time_offset / sample_rate,
        start_x / sample_rate,
        kind=kind,
        compression=rng.choice(compressions),
    )


def draw_frames(rng, sample_rate, dtype):
    """Return four frames, with gaps and fractional starts. One has every channel, and the others may lack any."""
    has_state = rng.random() < 0.5
    kinds = rng.choice(["Proc", "Adc", "Sim"], 3)
    complete_index = rng.integers(4)
    frames = []
    start_s = rng.integers(4) / 4
    for index in range(4):
        duration_s = int(rng.integers(1, 3))
        strain = (1e-21 * rng.normal(size=duration_s * sample_rate)).astype(dtype)
        state = np.where(rng.random(16 * duration_s) < 0.9, OBSERVING_STATE, 0).astype("i4")
        all_series = [
            draw_series(rng, "H1:PEM-MIC", strain[::-1], sample_rate, kinds[0]),
            draw_series(rng, STRAIN_CHANNEL, strain, sample_rate, kinds[1]),
            draw_series(rng, STATE_CHANNEL, state, 16, kinds[2]),
        ][: 2 + has_state]
        frames.append(
            (start_s, duration_s, [item for item in all_series if index == complete_index or rng.random() < 0.7])
        )
        start_s += duration_s + rng.choice([0, 0, 0.5])
    return frames


def read_with_lal(path, frames, name, sample_rate, dtype):
    """Return the samples from GPS_START on, with NaN where there are none, or None if no frame has the channel."""
    indices = [index for index, frame in enumerate(frames) if name in [series.name for series in frame[2]]]
    timeline = np.full(MAX_DURATION_S * sample_rate, np.nan)
    for index in indices:
        start_s, interval_s, samples = read_lal_series(path, name, index, dtype)
        timeline[round(start_s / interval_s) :][: len(samples)] = samples
    return timeline if indices else None


def read_with_muse(path, sample_rate, stride_s):
    timeline = np.full(MAX_DURATION_S * sample_rate, np.nan)
    frame_index = discover_frames([path], worker_count=1)
    for stride in replay_strides(frame_index, stride_s):
        if isinstance(block := stride.data["H1"], Block):
            first = (stride.start - GPS_START * SAMPLE_RATE) * block.sample_rate // SAMPLE_RATE
            timeline[first : first + len(block.samples)] = block.samples
    assert not frame_index.damaged_files
    return timeline


@pytest.mark.parametrize("variant", ["as_written", "no_table_of_contents", "parsed_by_gwframe"])
@pytest.mark.parametrize("seed", range(12))
def test_times_and_samples_equal_those_of_lal(tmp_path, monkeypatch, seed, variant):
    rng = np.random.default_rng([seed, len(variant)])
    sample_rate = int(rng.choice([4096, 4096, 16384]))
    dtype = str(rng.choice(["f4", "f8"]))
    frames = draw_frames(rng, sample_rate, dtype)
    path = write_lal_frames(tmp_path / "a.gwf", frames)
    expected_cells = read_with_lal(path, frames, STRAIN_CHANNEL, sample_rate, dtype)
    expected_cells = expected_cells.reshape(-1, sample_rate // CELLS_PER_SECOND)
    expected_cells[np.isnan(expected_cells).any(axis=1)] = np.nan
    if (states := read_with_lal(path, frames, STATE_CHANNEL, 16, "i4")) is not None:
        expected_cells[states != OBSERVING_STATE] = np.nan
    if variant == "no_table_of_contents":
        remove_table_of_contents(path)
    if variant == "parsed_by_gwframe":  # as files of other versions are, which LAL cannot write
        monkeypatch.setattr(gwf, "is_parsable", lambda _: False)
    assert np.isfinite(expected_cells).any()
    np.testing.assert_array_equal(read_with_muse(path, sample_rate, int(rng.integers(1, 4))), expected_cells.ravel())

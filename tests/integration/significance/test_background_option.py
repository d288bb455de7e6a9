"""`--background`, which loads the background of an earlier scan."""

import re
import shutil

import h5py
import pytest

from support.outputs import get_values, read_csv, read_summary, read_triggers, select_significant
from support.processes import get_error_message, get_triggers, run_muse, start_daemon, wait_until
from support.strain import ET_DETECTORS


def test_daemon_ranks_against_the_loaded_background(short_frames, noise_scan, tmp_path):
    with start_daemon("run", short_frames, "--background", noise_scan, "--speed", 30, cwd=tmp_path) as (_, client):
        (trigger,) = wait_until(lambda: get_triggers(client, max_far=1 / 86400))
    (injection,) = read_csv(short_frames / "injections.csv")
    assert trigger["gps_time"] == pytest.approx(float(injection["gps_start"]), abs=1.5)


def test_scan_without_slides_ranks_against_only_the_loaded_background(frames, noise_scan, tmp_path):
    run_muse("scan", frames, "--background", noise_scan, "--slides", 0, "--output", tmp_path)
    triggers = read_triggers(tmp_path)
    expected_duration_s = read_summary(noise_scan)["background_s"][",".join(ET_DETECTORS)]
    assert len(select_significant(triggers)) == 3
    assert set(get_values(triggers, "background_s")) == {expected_duration_s}


@pytest.fixture(scope="module")
def noisier_background(noise_scan, tmp_path_factory):
    """The background of noise whose ASD is three times that of `frames`."""
    (path,) = noise_scan.glob("background-*.h5")
    path = shutil.copy(path, tmp_path_factory.mktemp("noisier"))
    with h5py.File(path, "r+") as file:
        file.attrs["psd"] *= 9
    return path


@pytest.mark.parametrize("command", ["scan --output results", "run --port 0"])
def test_background_of_different_noise_is_refused_before_any_output(frames, noisier_background, tmp_path, command):
    message = get_error_message(*command.split(), frames, "--background", noisier_background, cwd=tmp_path)
    assert re.search(rf"unlike the data's: in {ET_DETECTORS[0]}, the data's ASD is from 0\.3\d* times at", message)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def background_copy(noise_scan, tmp_path):
    (path,) = noise_scan.glob("background-*.h5")
    return shutil.copy(path, tmp_path)


def test_background_of_another_model_is_rejected(frames, background_copy, tmp_path):
    options = ["--background", background_copy, "--model", "et-2l-45-paper", "--output", tmp_path / "scan"]
    assert "another model" in get_error_message("scan", frames, *options)


def test_background_with_a_newer_format_is_rejected(frames, background_copy, tmp_path):
    with h5py.File(background_copy, "r+") as file:
        file.attrs["format_version"] = 3
    options = ["--background", background_copy, "--output", tmp_path / "scan"]
    assert "format 3 needs a newer" in get_error_message("scan", frames, *options)

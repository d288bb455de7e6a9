"""Help text, `muse models`, and the errors for invalid arguments."""

import re

import pytest

from muse_online.inference.shipped import list_shipped_models
from support.processes import get_error_message, run_muse
from support.strain import ET_DETECTORS, make_white_noise, write_hdf5

COMMANDS = [
    "run",
    "scan",
    "triggers",
    "models",
    "demo",
    "simulate",
    "dataset",
    "train",
    "export",
    "calibrate",
    "evaluate",
]
FIRST_DETECTOR, SECOND_DETECTOR = ET_DETECTORS


@pytest.fixture
def input_directory(tmp_path, frames):
    (tmp_path / "frames").symlink_to(frames)
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("not a frame\n")
    (tmp_path / "invalid.gwf").write_bytes(b"\xff" * 100)
    (tmp_path / "typo.toml").write_text("prot = 80\n")
    (tmp_path / "malformed.toml").write_text("port = 80\nspeed = = 2\n")
    write_hdf5(tmp_path / "kagra.h5", make_white_noise(20), channel="K1:STRAIN")
    for name, duration_s, sample_rate in ("low-rate", 20, 512), ("short", 12, 4096):
        (tmp_path / name).mkdir()
        strain = make_white_noise(duration_s, sample_rate)
        for detector in "H1", "L1":
            write_hdf5(tmp_path / name / f"{detector}.h5", strain, rate=sample_rate, channel=f"{detector}:STRAIN")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("", "no data to search"),
        ("nowhere", "nowhere: no such file"),
        ("empty", "empty: no frames"),
        ("notes.txt", "notes.txt: not a GWF or HDF5 frame file"),
        ("invalid.gwf", "not a GWF or HDF5 frame file"),
        ("frames --channel H1:NOPE", f"unknown channel H1:NOPE; the frames have {FIRST_DETECTOR}:STRAIN"),
        ("frames --config typo.toml", "typo.toml, line 1: prot: unknown key"),
        ("frames --config malformed.toml", "line 2"),
        ("frames --config nowhere.toml", "nowhere.toml: No such file"),
        ("frames --model ligo-hl", f"is for the detectors H1, L1, but the data has {FIRST_DETECTOR}"),
        ("frames --model nonsense", "nor a shipped model"),
        ("frames --slides 10001", "slides: Input should be less than or equal to 10000"),
        ("frames --background empty", "empty: holds no background of this et-2l-45"),
        ("frames --background notes.txt", "notes.txt: cannot be read as a background"),
        ("frames --workers 2 --scheduler tcp://{address}", "--workers or --scheduler, not both"),
        ("kagra.h5", "no shipped model fits the data, which has K1"),
        (f"frames/{FIRST_DETECTOR} --model et-2l-45-paper", f"{SECOND_DETECTOR}, but the data has {FIRST_DETECTOR}"),
        ("low-rate", "512 Hz, is too low"),
        ("short", "too little data: a search needs 13 s"),
    ],
)
def test_scan_rejects_invalid_input_and_creates_no_files(input_directory, closed_address, arguments, expected_message):
    initial_paths = set(input_directory.iterdir())
    arguments = arguments.format(address=closed_address).split()
    assert expected_message in get_error_message("scan", *arguments, "--output", "out", cwd=input_directory)
    assert set(input_directory.iterdir()) == initial_paths


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [("short", "too little data"), ("frames --speed -1", "speed: Input should be greater")],
)
def test_run_rejects_invalid_input(input_directory, arguments, expected_message):
    assert expected_message in get_error_message("run", *arguments.split(), "--port", 0, cwd=input_directory)


@pytest.mark.parametrize("command", ["scan frames", "simulate", "calibrate et-2l-45", "evaluate et-2l-45"])
def test_existing_output_is_not_overwritten(input_directory, scanned, command):
    initial_contents = {path: path.read_bytes() for path in scanned.iterdir()}
    assert "already exists" in get_error_message(*command.split(), "--output", scanned, cwd=input_directory)
    assert {path: path.read_bytes() for path in scanned.iterdir()} == initial_contents


def test_help_lists_every_command():
    help_text = run_muse("--help").stdout
    assert [command for command in COMMANDS if f"\n  {command} " not in help_text] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_command_has_help(command):
    assert "Options" in run_muse(command, "--help").stdout


def test_help_does_not_import_numpy(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported_modules = re.findall(r"\| +([\w.]+)$", run_muse("--help").stderr, re.MULTILINE)
    assert "muse_online" in imported_modules
    assert "numpy" not in imported_modules


def test_models_describes_every_shipped_model():
    descriptions = run_muse("models").stdout.split("\n\n")
    assert [description.partition(":")[0] for description in descriptions] == list_shipped_models()
    for description in descriptions:
        headings = re.findall(r"^  (\w+)", description, re.MULTILINE)
        assert headings == ["Detectors", "Training", "Calibration", "Sensitivity", "Limits"]
        assert re.search(r"Kuroda 2016 SFHx +[\d.]+ +[\d.]+\n", description)


def test_models_lists_the_thresholds_of_detector_subsets():
    assert "L1, V1: threshold" in run_muse("models", "ligo-virgo").stdout

"""The flags that are generated from the settings models."""

from pathlib import Path

import pytest
from typer.main import get_command

from muse_online.cli import create_app
from muse_online.config.settings import Settings

SEARCH_FLAGS = "gwosc segments config model channel state-channel device slides background alert-far-hz"
ARTIFACT_FLAGS = "glitches drift lines lock-losses"
RELEASED_FLAGS = {
    "run": f"{SEARCH_FLAGS} watch arrakis max-wait speed stride state host port background-days webhook",
    "scan": f"{SEARCH_FLAGS} output workers scheduler piece",
    "triggers": "start end max-far significant format output",
    "models": "",
    "calibrate": "output noise false-alarm-probability duration seed workers scheduler device",
    "dataset": "output seed",
    "demo": "host port duration",
    "evaluate": f"{ARTIFACT_FLAGS} output catalog waveform-directory waveform injections max-distance network seed "
    "noise-days slides workers scheduler device",
    "export": "output",
    "simulate": f"{ARTIFACT_FLAGS} output network duration start sample-rate format file-duration injections snr "
    "distance speed ring seed waveform catalog waveform-directory",
    "train": "output dataset init device threads",
}


def create_command(name):
    return get_command(create_app([name])).commands[name]


@pytest.fixture
def parse_settings(monkeypatch):
    """A function that runs a command line, and returns the settings that the command would search with."""
    received_settings = []

    def record_settings(settings, *_):
        received_settings.append(settings)

    monkeypatch.setattr("muse_online.daemon.app.run_daemon", record_settings)
    monkeypatch.setattr("muse_online.batch.scan.run_scan", record_settings)

    def parse_arguments(*arguments):
        create_app(arguments)(list(arguments), standalone_mode=False)
        return received_settings.pop()

    return parse_arguments


@pytest.mark.parametrize("command_name", RELEASED_FLAGS)
def test_released_flags_exist(command_name):
    flags = {flag for parameter in create_command(command_name).params for flag in parameter.opts}
    assert {f"--{name}" for name in RELEASED_FLAGS[command_name].split()} <= flags


def test_absent_flags_leave_the_defaults(parse_settings):
    assert parse_settings("run") == Settings()


def test_flags_override_only_their_own_settings(parse_settings, tmp_path):
    config_path = tmp_path / "muse.toml"
    config_path.write_text("watch = true\nport = 9000\nslides = 5\nchannels = ['H1:STRAIN']")
    settings = parse_settings("run", "--config", str(config_path), "--slides", "0")
    assert settings == Settings(watch=True, port=9000, slides=0, channels=("H1:STRAIN",))


def test_repeated_flags_accumulate(parse_settings):
    settings = parse_settings("run", "a", "b", "--channel", "H1:X", "--channel", "L1:X", "--state-channel", "H1:S=7")
    assert settings.paths == (Path("a"), Path("b"))
    assert settings.channels == ("H1:X", "L1:X")
    assert settings.state_channels == {"H1:S": 7}


def test_aliased_flag_sets_its_field(parse_settings):
    assert parse_settings("scan", "--output", "unused", "--piece", "64").chunk_s == 64


def test_gwosc_end_time_is_not_a_path(parse_settings):
    settings = parse_settings("scan", "--output", "unused", "--gwosc", "1126259446", "1126259478")
    assert settings.paths == ()
    assert settings.gwosc == Settings(gwosc=["1126259446", "1126259478"]).gwosc


@pytest.mark.parametrize(
    "arguments",
    [
        ["GPS 1126259400", "14 Sep 2015 09:50:45"],
        ["Sep 14, 2015 09:49:43", "1126259462"],
        ["2015/09/14", "9:49:43", "2015-09-14", "09:50:45", "UTC"],
    ],
)
def test_gwosc_times_may_contain_spaces(parse_settings, arguments):
    assert parse_settings("run", "--gwosc", *arguments) == Settings(gwosc=(1126259400, 1126259462))


def test_simulate_start_is_passed_as_text():
    with create_command("simulate").make_context(
        "simulate", ["--output", "unused", "--start", "1 Jan 2030"]
    ) as context:
        assert context.params["start"] == "1 Jan 2030"

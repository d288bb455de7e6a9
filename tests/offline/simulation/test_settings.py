import pytest

from muse_offline.simulation.settings import ArtifactSettings, SimulationSettings
from muse_online.core.gps_time import get_current_gps_time
from muse_online.errors import MuseError


def test_unset_flags_keep_defaults():
    assert SimulationSettings.from_flags(**dict.fromkeys(SimulationSettings.model_fields)) == SimulationSettings()


def test_speed_selects_live_defaults():
    settings = SimulationSettings.from_flags(speed=2, start=None, file_duration=None)
    assert settings.start == pytest.approx(get_current_gps_time(), abs=60)
    assert settings.file_duration == 1


def test_flags_override_live_defaults():
    flags = {"speed": 2, "start": 0, "file_duration": 4}
    assert SimulationSettings.from_flags(**flags) == SimulationSettings(**flags)


def test_invalid_flag_is_rejected():
    with pytest.raises(MuseError, match="command line: speed"):
        SimulationSettings.from_flags(speed=0)


@pytest.mark.parametrize("schema", [SimulationSettings, ArtifactSettings])
def test_every_field_has_one_line_help(schema):
    for name, field in schema.model_fields.items():
        assert len((field.description or "").splitlines()) == 1, name


@pytest.mark.parametrize("start", ["1577492418", "GPS 1577492418", "1 Jan 2030 00:20"])
def test_start_accepts_gps_and_utc(start):
    assert SimulationSettings.from_flags(start=start).start == 1577492418


@pytest.mark.parametrize(("start", "message"), [("20300101", "ambiguous"), ("2030-01-01 00:20:00.5", "fractional")])
def test_invalid_start_is_rejected(start, message):
    with pytest.raises(MuseError, match=f"start: .*{message}"):
        SimulationSettings.from_flags(start=start)

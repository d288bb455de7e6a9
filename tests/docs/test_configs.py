"""The example settings files and training configs in configs/."""

import re

import pytest

from muse_offline.training.config import TrainConfig
from muse_online.config.settings import Settings
from support.processes import ROOT

CONFIG_PATHS = sorted(path for path in (ROOT / "configs").iterdir() if path.name != "catalog.toml")
SETTINGS_PATHS = [path for path in CONFIG_PATHS if "muse run --config" in path.read_text()]
TRAINING_CONFIG_PATHS = [path for path in CONFIG_PATHS if path not in SETTINGS_PATHS]


@pytest.mark.parametrize("path", TRAINING_CONFIG_PATHS, ids=lambda path: path.stem)
def test_training_config_loads(path):
    assert TrainConfig.from_toml(path).model_fields_set


@pytest.mark.parametrize("path", SETTINGS_PATHS, ids=lambda path: path.stem)
def test_settings_file_loads(path):
    assert Settings.from_toml(path).model_fields_set


@pytest.mark.parametrize("path", SETTINGS_PATHS, ids=lambda path: path.stem)
def test_commented_out_settings_load(path, tmp_path):
    settings_path = tmp_path / "settings.toml"
    for assignment, key in re.findall(r"(?m)^# ((\w+) = .*)", path.read_text()):
        settings_path.write_text(assignment)
        assert Settings.from_toml(settings_path).model_fields_set == {key}

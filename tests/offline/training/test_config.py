import pytest

from muse_offline.training.config import TrainConfig
from muse_online.errors import MuseError
from support.processes import ROOT


def load_config(directory, *lines):
    path = directory / "config.toml"
    path.write_text("\n".join(['name = "a"', 'network = "ligo-hl"', *lines]))
    return TrainConfig.from_toml(path)


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ("training.curriculum = [20]", r"line 3: training\.curriculum: unknown key"),
        ("sweep.snr_floor = [5]", "not a setting of the streaming recipe"),
        ("conditioning.window_step = 2", "must be 4 or 8 in the streaming recipe, got 2"),
        ("training.snr_range = [20, 8]", r"must be in ascending order, got \[20, 8\]"),
    ],
)
def test_invalid_streaming_setting_is_rejected(tmp_path, line, expected_error):
    with pytest.raises(MuseError, match=expected_error):
        load_config(tmp_path, line)


def test_aliased_settings_are_read_and_stored_by_their_config_keys(tmp_path):
    lines = 'recipe = "paper"', "training = { patience = 7, plateau_patience = 2 }", "sweep.batch_size = [8]"
    config = load_config(tmp_path, *lines)
    (trial,) = config.trials
    assert (trial.early_stop_epochs, trial.plateau_epochs) == (7, 2)
    for stored in config.model_dump(mode="json")["training"], trial.model_dump():
        assert (stored["patience"], stored["plateau_patience"]) == (7, 2)
    with pytest.raises(MuseError, match=r"training\.early_stop_epochs: unknown key"):
        load_config(tmp_path, 'recipe = "paper"', "training.early_stop_epochs = 7")


def test_sweep_config_has_the_papers_54_trials():
    trials = TrainConfig.from_toml(ROOT / "configs/sweep.toml").trials
    combinations = {(trial.learning_rate, trial.batch_size, trial.positive_weight, trial.snr_floor) for trial in trials}
    assert len(combinations) == 54

import pytest

from muse_offline.training.config import TrainConfig
from muse_online.inference.shipped import DEFAULT_MODELS, is_model, list_shipped_models, load_model
from support.processes import ROOT

SECONDS_PER_DAY = 86400


@pytest.mark.parametrize("model_name", list_shipped_models())
def test_shipped_model_matches_committed_config(model_name):
    bundle = load_model(model_name)
    manifest = bundle.manifest
    config = TrainConfig.from_toml(ROOT / f"configs/{model_name}.toml")
    assert manifest.training["settings"] == config.training.model_dump(mode="json")
    assert manifest.training["dataset"] == config.model_dump(
        mode="json", include={"seed", "signals", "noise", "glitches"}
    )
    assert list(manifest.network) == [detector.model_dump(mode="json") for detector in config.network]
    assert manifest.conditioning == config.conditioning
    assert manifest.parameters == pytest.approx(98_997, rel=0.03 if manifest.trunk else 0.02)
    assert bundle.calibration.false_alarm_probability == 0.05
    assert b"site-packages" not in bundle.weights + bundle.trunk_weights


@pytest.mark.parametrize("model_name", DEFAULT_MODELS)
def test_default_model_has_30_day_calibration_for_every_subset(model_name):
    bundle = load_model(model_name)
    assert sorted(bundle.calibrations) == list(range(1, 2 ** len(bundle.manifest.detectors)))
    for calibration in bundle.calibrations.values():
        assert calibration.livetime_s >= 30 * SECONDS_PER_DAY
        assert calibration.rates_hz[-1] < 1 / SECONDS_PER_DAY


def test_is_model_prefers_existing_path_to_shipped_name(classifier, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ligo-hl").mkdir()
    assert not is_model("ligo-hl")
    assert not is_model("nonexistent")
    assert is_model("LIGO-Virgo")
    assert is_model(str(classifier.bundle.path))

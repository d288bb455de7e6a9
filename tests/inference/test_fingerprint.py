"""Trigger ids and background file names contain the fingerprint, so it must be stable between releases."""

from dataclasses import replace

import pytest

from muse_online.conditioning.settings import ConditioningSettings
from muse_online.inference.shipped import list_shipped_models, load_model

RELEASED_FINGERPRINTS = {
    "et-2l-45": "08ac70",
    "et-2l-45-paper": "53df58",
    "et-2l-parallel": "9ceaa1",
    "et-2l-parallel-paper": "828a9b",
    "et-triangle": "c84229",
    "et-triangle-paper": "f04ed5",
    "ligo-hl": "e315df",
    "ligo-virgo": "7b0a64",
}


def compute_fingerprint(**manifest_updates):
    bundle = load_model("ligo-hl")
    return replace(bundle, manifest=bundle.manifest.model_copy(update=manifest_updates)).fingerprint


def test_shipped_models_keep_released_fingerprints():
    assert {name: load_model(name).fingerprint for name in list_shipped_models()} == RELEASED_FINGERPRINTS


def test_new_conditioning_field_keeps_fingerprint():
    class ExtendedConditioning(ConditioningSettings):
        new_setting: int = 1

    released = load_model("ligo-hl").manifest.conditioning
    extended = ExtendedConditioning(**released.model_dump())
    assert compute_fingerprint(conditioning=extended) == RELEASED_FINGERPRINTS["ligo-hl"]


@pytest.mark.parametrize("field_name", ConditioningSettings.model_fields)
def test_each_conditioning_value_changes_fingerprint(field_name):
    released = load_model("ligo-hl").manifest.conditioning
    modified = released.model_copy(update={field_name: getattr(released, field_name) * 2})
    assert compute_fingerprint(conditioning=modified) != RELEASED_FINGERPRINTS["ligo-hl"]


def test_threshold_changes_fingerprint():
    first_calibration, *other_calibrations = load_model("ligo-hl").manifest.calibrations
    modified = first_calibration.model_copy(update={"threshold": first_calibration.threshold + 1e-9})
    assert compute_fingerprint(calibrations=(modified, *other_calibrations)) != RELEASED_FINGERPRINTS["ligo-hl"]

"""Agreement between the reference pages and the code."""

import runpy

from muse_online.core.trigger import Flag, Trigger
from support.processes import ROOT


def test_generated_reference_is_up_to_date():
    generator = runpy.run_path(f"{ROOT}/docs/generate.py")
    for path, expected_text in generator["generate_pages"]().items():
        assert path.read_text() == expected_text, f"{path.name} is out of date; run `make docs`"


def test_trigger_fields_and_flags_are_documented():
    text = (ROOT / "docs/triggers.md").read_text()
    undocumented_names = [name for name in [*Trigger.model_fields, *Flag] if f"`{name}`" not in text]
    assert undocumented_names == []

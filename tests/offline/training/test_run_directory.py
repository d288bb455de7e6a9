import json

import pytest

from muse_offline.training.run_directory import FORMAT_VERSION, FinishedRun, open_run_directory
from muse_online.errors import MuseError

PLAN = {"config": {"recipe": "streaming"}, "dataset": None, "init": None}


@pytest.mark.parametrize("has_version_1_plan", [False, True])
def test_open_run_has_current_format_version_and_is_locked(tmp_path, has_version_1_plan):
    if has_version_1_plan:
        (tmp_path / "plan.json").write_text(json.dumps(PLAN))
    with open_run_directory(tmp_path, PLAN):
        assert json.loads((tmp_path / "plan.json").read_text()) == PLAN | {"format_version": FORMAT_VERSION}
        with pytest.raises(MuseError, match="locked by another"), open_run_directory(tmp_path, PLAN):
            pass


@pytest.mark.parametrize(
    ("plan_text", "expected_error"),
    [
        (f'{{"format_version": {FORMAT_VERSION + 1}}}', f"version {FORMAT_VERSION + 1} needs a newer MUSE"),
        ('{"format_version": "2"}', "format_version must be a positive integer, got '2'"),
        ("{}", "missing key: config"),
        ("[]", "expected a JSON object"),
        ('{"config"', "not valid JSON"),
    ],
)
def test_unreadable_plan_is_rejected(tmp_path, plan_text, expected_error):
    (tmp_path / "plan.json").write_text(plan_text)
    with pytest.raises(MuseError, match=expected_error):
        FinishedRun.load(tmp_path)
    with pytest.raises(MuseError, match=expected_error), open_run_directory(tmp_path, PLAN):
        pass

import numpy as np
import pytest

from muse_online.search.scores import Scores
from muse_online.search.spec import SearchSpec
from muse_online.store.evidence import Evidence
from muse_online.store.previews import WhitenedExcerpt
from muse_online.store.state import open_state
from support.stores import make_trigger, read_all_triggers, store_triggers
from support.strain import ET_DETECTORS, SAMPLE_RATE

BOTH_IDS = ["ordinary", "retracted"]


@pytest.fixture
def state(tmp_path, classifier):
    """Two insignificant triggers with scores, previews and evidence. `retracted` was once significant."""
    ordinary = make_trigger(1e4, id="ordinary")
    retracted = make_trigger(1e5, id="retracted")
    with open_state(tmp_path) as state:
        store_triggers(state, retracted.model_copy(update={"significant": True}))
        with state.transaction():
            for trigger in ordinary, retracted:
                state.triggers.put_trigger(trigger, is_revision=True)
                state.previews.add_preview(trigger.id, b"png", WhitenedExcerpt(0, np.zeros((2, 8))))
                state.evidence.add_file(trigger.id, trigger.model_dump_json(), Evidence(trigger.gps_time, [], {}))
                scores = Scores(np.array([int(trigger.gps_time) * SAMPLE_RATE]), np.ones(1, "f4"), np.array([3]))
                state.scores.add_scores(SearchSpec(classifier.bundle), ET_DETECTORS, scores)
        yield state


@pytest.mark.parametrize(
    ("retention_days", "max_evidence_mb", "expected_window_count", "expected_preview_ids", "expected_evidence_ids"),
    [
        pytest.param(1, 1, 2, BOTH_IDS, BOTH_IDS, id="within limits"),
        pytest.param(1, 0, 2, BOTH_IDS, ["retracted"], id="size limit"),
        pytest.param(0, 1, 1, ["retracted"], ["retracted"], id="age limit"),
    ],
)
def test_pruning_retains_triggers_and_data_of_once_significant_ones(
    state, retention_days, max_evidence_mb, expected_window_count, expected_preview_ids, expected_evidence_ids
):
    with state.transaction():
        state.prune_expired(retention_days, max_evidence_mb)
    ((_, scores),) = state.scores.read_scores(0, 2**40)
    assert scores.window_count == expected_window_count
    assert [trigger_id for trigger_id in BOTH_IDS if state.previews.read_image(trigger_id)] == expected_preview_ids
    assert sorted(path.stem for path in state.directory.glob("evidence/*")) == expected_evidence_ids
    assert [trigger.id for trigger in read_all_triggers(state)] == BOTH_IDS

import math

from muse_online.store.state import open_state
from support.stores import FINGERPRINT, make_trigger, read_all_triggers, store_triggers

FINAL = make_trigger(statistic=8)
PROVISIONAL = make_trigger(statistic=7, final=False)
UNSETTLED = make_trigger(background_s=100, far_hz=0.01)
SETTLED = make_trigger(background_s=1e6, far_hz=1e-6)
SUFFICIENT_LIVETIME_S = 1e5


def test_provisional_trigger_is_updated(tmp_path):
    with open_state(tmp_path) as state:
        store_triggers(state, PROVISIONAL)
        assert state.triggers.get_trigger(FINAL.id) == PROVISIONAL
        store_triggers(state, FINAL)
        assert read_all_triggers(state) == [FINAL]


def test_final_trigger_is_never_replaced_after_restart(tmp_path):
    from_other_data = make_trigger(statistic=9)
    with open_state(tmp_path) as state:
        store_triggers(state, PROVISIONAL, FINAL)
    with open_state(tmp_path) as state:
        store_triggers(state, PROVISIONAL, FINAL, from_other_data, from_other_data)
        assert read_all_triggers(state) == [FINAL, from_other_data.model_copy(update={"id": f"{FINAL.id}-b"})]


def test_unsettled_triggers_are_selected_by_fingerprint(tmp_path):
    with open_state(tmp_path) as state:
        store_triggers(state, UNSETTLED)
        assert state.triggers.read_unsettled_triggers(FINGERPRINT, 0, SUFFICIENT_LIVETIME_S) == [UNSETTLED]
        assert state.triggers.read_unsettled_triggers("another", 0, SUFFICIENT_LIVETIME_S) == []


def test_only_a_revision_changes_the_far_of_a_final_trigger(tmp_path):
    with open_state(tmp_path) as state:
        store_triggers(state, UNSETTLED, SETTLED)
        assert state.triggers.read_unsettled_triggers(FINGERPRINT, 0, SUFFICIENT_LIVETIME_S) == [UNSETTLED]
        store_triggers(state, SETTLED, is_revision=True)
        assert state.triggers.read_unsettled_triggers(FINGERPRINT, 0, SUFFICIENT_LIVETIME_S) == []
        assert [row.id for row in state.triggers.read_page((0, ""), (math.inf, ""), 1e-5, 10)] == [SETTLED.id]

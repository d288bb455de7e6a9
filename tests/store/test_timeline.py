import itertools
import math

from hypothesis import given
from hypothesis import strategies as st

from muse_online.store.state import open_state

LABELS = st.sampled_from(["searched", "missing", "flat"])


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 10), LABELS)))
def test_timeline_is_contiguous_and_preserves_searched_time(tmp_path_factory, updates):
    directory = tmp_path_factory.mktemp("state")
    expected_labels = {}
    with open_state(directory) as state, state.transaction():
        for start, length, label in updates:
            state.timeline.label_segment(start, start + length, label)
            indices = range(start, start + length)
            expected_labels |= {index: label for index in indices if expected_labels.get(index) != "searched"}
    with open_state(directory) as state:
        segments = state.timeline.read_segments(-math.inf, math.inf, 100)
    for (_, previous_end, previous_label), (start, _, label) in itertools.pairwise(segments):
        assert previous_end == start
        assert previous_label != label
    labels = {index: label for start, end, label in segments for index in range(start, end)}
    all_indices = range(min(expected_labels, default=0), max(expected_labels, default=0))
    assert labels == dict.fromkeys(all_indices, "not_running") | expected_labels


def test_downtime_label_replaces_only_unlabelled_time(tmp_path):
    with open_state(tmp_path) as state, state.transaction():
        state.timeline.label_segment(10, 20, "flat")
        state.timeline.label_segment(30, 40, "searched")
        state.timeline.label_downtime(0, 35, "missing")
        segments = state.timeline.read_segments(-math.inf, math.inf, 100)
    assert segments == [(10, 20, "flat"), (20, 30, "missing"), (30, 40, "searched")]

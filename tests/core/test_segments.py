import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muse_online.core.segments import merge_labelled_segments, merge_segments, subtract_segments

segment_lists = st.lists(
    st.builds(lambda start, length: (start, start + length), st.integers(0, 40), st.integers(0, 10))
)


def expand_segments(segments):
    return {index for start, end in segments for index in range(start, end)}


def assert_sorted_and_disjoint(segments):
    boundaries = itertools.chain.from_iterable(segments)
    assert all(earlier < later for earlier, later in itertools.pairwise(boundaries))


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        pytest.param([], [], id="no segments"),
        pytest.param([(3, 3)], [], id="empty segment"),
        pytest.param([(0, 2), (2, 4)], [(0, 4)], id="adjacent"),
        pytest.param([(0, 9), (2, 4)], [(0, 9)], id="nested"),
        pytest.param([(5, 6), (1, 3), (0, 2)], [(0, 3), (5, 6)], id="unsorted"),
        pytest.param([(0.5, 1.5), (1.25, 2.0)], [(0.5, 2.0)], id="floats"),
    ],
)
def test_merge_segments(segments, expected):
    assert merge_segments(iter(segments)) == expected


@given(segment_lists)
def test_merge_matches_set_union(segments):
    merged = merge_segments(segments)
    assert expand_segments(merged) == expand_segments(segments)
    assert_sorted_and_disjoint(merged)


@given(segment_lists, segment_lists)
def test_subtraction_matches_set_difference(segments, removed):
    difference = subtract_segments(segments, removed)
    assert expand_segments(difference) == expand_segments(segments) - expand_segments(removed)
    assert_sorted_and_disjoint(difference)


def test_only_segments_with_equal_labels_merge():
    segments = [(6, 8, "searched"), (4, 6, "missing"), (2, 4, "searched"), (0, 2, "searched")]
    assert merge_labelled_segments(segments) == [(0, 4, "searched"), (4, 6, "missing"), (6, 8, "searched")]


def test_results_are_plain_tuples_of_exact_integers():
    start = 2**53 + 1  # not representable as a float
    for result in merge_segments([(start, start + 2)]), subtract_segments([(start, start + 3)], [(start + 2, 2**54)]):
        assert result == [(start, start + 2)]
        assert type(result[0]) is tuple

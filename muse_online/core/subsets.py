"""Subsets of a model's detectors as bit masks, in which bit n is detector n of the manifest."""

from collections.abc import Iterable

Subset = int


def make_subset(membership: Iterable[bool]) -> Subset:
    return sum(is_member << index for index, is_member in enumerate(membership))


def get_member_indices(subset: Subset) -> list[int]:
    return [index for index in range(subset.bit_length()) if subset >> index & 1]


def get_member_names(subset: Subset, detector_names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for index, name in enumerate(detector_names) if subset >> index & 1)


def format_subset(subset: Subset, detector_names: Iterable[str]) -> str:
    """Return the label that files and metrics use for `subset`, such as `H1,L1`."""
    return ",".join(get_member_names(subset, detector_names))

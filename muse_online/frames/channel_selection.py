"""Select the strain channel and the state channels of each detector."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.strain import QUALITY_CELL_SAMPLES
from muse_online.errors import MuseError
from muse_online.frames.channel_names import is_gated, parse_variant
from muse_online.frames.messages import format_names
from muse_online.frames.recording import Recording, get_channel_detector

log = logging.getLogger(__name__)
# The names that different formats and GWOSC releases give to the same strain.
_GENERIC_CHANNEL_PATTERN = re.compile(r".*:(LOSC-|GWOSC-\w+_|strain/)?STRAIN", re.IGNORECASE)

type _Stream = tuple[str, Path, str]
"""A strain channel, a directory and a file suffix: files that are taken to come from one writer."""


class ChannelSelector:
    """Selects from all files at once, or from each live file in turn. It remembers the channels of earlier files."""

    def __init__(self, channels: Sequence[str], state_channels: Mapping[str, int]) -> None:
        """`channels` and `state_channels` override the automatic selection for their detectors."""
        self._channels = channels
        self._state_channels = state_channels
        self._states_by_stream: dict[_Stream, tuple[tuple[str, int], ...]] = {}
        self._warned_streams: set[_Stream] = set()
        self._last_recordings: dict[str, Recording] = {}

    def select_strain(self, recordings: Sequence[Recording]) -> dict[str, list[Recording]]:
        """Return the strain recordings by detector, sorted by start, each with the state channels that it requires."""
        explicit_detectors = set(map(get_channel_detector, self._channels))
        selected = [recording for recording in recordings if recording.channel in self._channels]
        selected += _select_default_strain(item for item in recordings if item.detector not in explicit_detectors)
        selected.sort(key=attrgetter("start"))
        for recording in selected:
            if recording.required_states:
                self._states_by_stream[_get_stream(recording)] = recording.required_states
        recordings_by_detector: dict[str, list[Recording]] = {}
        for recording in selected:
            recording = self._separate_from_previous(self._require_states(recording))
            recordings_by_detector.setdefault(recording.detector, []).append(recording)
        for detector, detector_recordings in recordings_by_detector.items():
            _check_overlaps(detector, detector_recordings)
        return recordings_by_detector

    def _require_states(self, recording: Recording) -> Recording:
        """Require the configured state channels, or else those that this file or the rest of its stream has."""
        if configured_states := select_state_channels(self._state_channels, recording.detector):
            return replace(recording, required_states=tuple(configured_states.items()))
        if recording.required_states or not self._states_by_stream:
            return recording
        stream = _get_stream(recording)
        required_states = self._states_by_stream.get(stream, ())
        if required_states and stream not in self._warned_streams:
            self._warned_streams.add(stream)
            log.warning(
                "%s lacks %s, which other files in its directory have; such files are treated as bad_quality",
                recording.path,
                format_names(dict(required_states)),
            )
        return replace(recording, required_states=required_states)

    def _separate_from_previous(self, recording: Recording) -> Recording:
        """Drop the first quality cell after a change of channel, so that the step between the two is not searched."""
        previous = self._last_recordings.get(recording.detector)
        self._last_recordings[recording.detector] = recording
        if previous is None or _is_same_strain(recording, previous):
            return recording
        if recording.first * previous.sample_rate != previous.stop * recording.sample_rate:
            return recording
        cell_size = QUALITY_CELL_SAMPLES * recording.sample_rate // SAMPLE_RATE
        return replace(recording, first=min(recording.first + cell_size, recording.stop))


def _get_stream(recording: Recording) -> _Stream:
    return recording.channel, recording.path.parent, recording.path.suffix


def _select_default_strain(recordings: Iterable[Recording]) -> Iterator[Recording]:
    """Yield the ungated strain of each file and detector. Of the variants of one channel, yield only the best."""
    candidates_by_file = defaultdict(list)
    for recording in recordings:
        if recording.is_strain and not is_gated(recording.channel):
            candidates_by_file[recording.path, recording.detector].append(recording)
    for candidates in candidates_by_file.values():
        yield from _drop_inferior_variants(candidates) if len(candidates) > 1 else candidates


def _drop_inferior_variants(candidates: Sequence[Recording]) -> list[Recording]:
    # Virgo's frames also have copies of the strain at 20 kHz.
    candidates = [item for item in candidates if item.sample_rate % SAMPLE_RATE == 0] or candidates
    variants = {channel: parse_variant(channel) for channel in {candidate.channel for candidate in candidates}}
    best_variants = dict(sorted(variants.values())).items()  # the last, so the best, of each base name
    return [candidate for candidate in candidates if variants[candidate.channel] in best_variants]


def select_state_channels(state_channels: Mapping[str, int], detector: str) -> dict[str, int]:
    """Return the entries of `state_channels` that belong to `detector`."""
    return {channel: bits for channel, bits in state_channels.items() if get_channel_detector(channel) == detector}


def _check_overlaps(detector: str, recordings: Sequence[Recording]) -> None:
    """Warn if copies of the same strain overlap, and raise MuseError if different channels do."""
    overlap_count = 0
    last_ending = recordings[0]
    for recording in recordings[1:]:
        # Cross-multiplied, so that indices at different sample rates compare exactly.
        if recording.first * last_ending.sample_rate < last_ending.stop * recording.sample_rate:
            if not _is_same_strain(recording, last_ending):
                candidates = format_names(candidate.channel for candidate in recordings)
                raise MuseError(f"{detector} has several strain channels; choose with --channel from {candidates}")
            overlap_count += 1
        last_ending = max(last_ending, recording, key=attrgetter("end"))
    if overlap_count:
        log.warning(
            "%s: %d file(s) overlap others; each sample is read from the first file that has it",
            detector,
            overlap_count,
        )


def _is_same_strain(recording: Recording, other: Recording) -> bool:
    if recording.channel == other.channel:
        return True
    has_generic_names = all(map(_GENERIC_CHANNEL_PATTERN.fullmatch, (recording.channel, other.channel)))
    return has_generic_names and recording.path != other.path

"""Save the strain around each neutrino notice, and complete its file when more of that strain arrives."""

import logging
import time
from collections.abc import Iterable, Sequence

import numpy as np

from muse_online.conditioning.conditioner import ConditionedStride
from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.core.notice import Notice
from muse_online.core.strain import Stride
from muse_online.store.evidence import EVIDENCE_AFTER_S, EVIDENCE_BEFORE_S, Evidence, get_evidence_segment
from muse_online.store.state import State
from muse_online.store.strain_ring import StrainChunk

log = logging.getLogger(__name__)

_STRAIN_TIMEOUT_S = 30  # after which a file is saved without the rest of its segment
_RETRY_INTERVAL_S = 30


class NoticeEvidenceRecorder:
    """Takes the strides of every session, in any order, on the main thread."""

    def __init__(self, state: State, strain_buffer_mb: float) -> None:
        self._state = state
        self._ring = state.strain_ring
        self._ring.max_bytes = strain_buffer_mb * 1e6
        self._detectors: Iterable[str] = ()
        self._live_position = 0
        self._live_timeout_time = time.monotonic() + _STRAIN_TIMEOUT_S
        self._due_times: dict[str, float] = {}
        """When to save each notice whose segment a session is in, unless the session passes its end first."""
        self._next_retry_time = 0.0

    def add_stride(self, stride: Stride, conditioned: ConditionedStride, *, is_live: bool) -> None:
        """Retain `stride`, and save the evidence that it completes. `is_live` marks the live session."""
        log_psds = {name: detector.log_psd for name, detector in conditioned.detectors.items()}
        self._ring.add_stride(stride, log_psds, is_live=is_live)
        self._detectors = tuple(stride.data)
        if is_live:
            self._live_position = stride.end
            self._live_timeout_time = time.monotonic() + _STRAIN_TIMEOUT_S
        if self._requeue_notices(stride):
            self._save_due_evidence(is_finished=False)

    def run_periodic_tasks(self, *, is_finished: bool = False) -> None:
        """Save the evidence that is due, and maintain the ring. With `is_finished`, no more strain is expected."""
        self._save_due_evidence(is_finished=is_finished)
        self._ring.run_maintenance()

    def _requeue_notices(self, stride: Stride) -> bool:
        """Queue the notices whose segments overlap `stride`, and return whether it reaches the end of one."""
        min_gps = stride.start / SAMPLE_RATE - EVIDENCE_AFTER_S
        max_gps = stride.end / SAMPLE_RATE + EVIDENCE_BEFORE_S
        has_reached_end = False
        for notice in self._state.notices.get_recent_notices():
            if notice.gps_time is None or not min_gps < int(notice.gps_time) < max_gps:
                continue
            self._state.notices.add_pending_notice(notice.id)
            if stride.end < get_evidence_segment(notice.gps_time)[1]:
                self._due_times[notice.id] = time.monotonic() + _STRAIN_TIMEOUT_S
            else:
                self._due_times.pop(notice.id, None)
                has_reached_end = True
        return has_reached_end

    def _save_due_evidence(self, *, is_finished: bool) -> None:
        """Write at most one file, which bounds the delay of the next stride."""
        if time.monotonic() < self._next_retry_time:
            return
        for notice in self._state.notices.get_pending_notices():
            if notice.gps_time is None or not (is_finished or self._is_due(notice.id, notice.gps_time)):
                continue
            try:
                is_written = self._save_evidence(notice, notice.gps_time)
            except OSError as error:
                log.error("Cannot save the evidence of %s; retrying in %d s: %s", notice.id, _RETRY_INTERVAL_S, error)
                self._next_retry_time = time.monotonic() + _RETRY_INTERVAL_S
                return
            self._state.notices.remove_pending_notice(notice.id)
            self._due_times.pop(notice.id, None)
            if is_written:
                return

    def _is_due(self, notice_id: str, gps_time: float) -> bool:
        now = time.monotonic()
        has_passed = self._live_position >= get_evidence_segment(gps_time)[1] or now >= self._live_timeout_time
        return has_passed and now >= self._due_times.get(notice_id, 0)

    def _save_evidence(self, notice: Notice, gps_time: float) -> bool:
        """Write the notice's file if the ring has strain that the file lacks, and return whether it was written."""
        if not self._has_new_strain(notice.id, gps_time):
            return False
        chunks = self._ring.read_chunks(*get_evidence_segment(gps_time))
        if not chunks:
            return False
        stored = self._state.evidence.read_evidence(notice.id) or Evidence(gps_time, [], {})
        evidence = _merge_evidence(stored, chunks, self._detectors)
        self._state.evidence.write_file(notice.id, notice.model_dump_json(), evidence)
        return True

    def _has_new_strain(self, notice_id: str, gps_time: float) -> bool:
        segment = get_evidence_segment(gps_time)
        available = self._ring.get_segments(*segment)
        if not available:
            return False
        missing = {
            detector: [(seconds_to_samples(start), seconds_to_samples(end)) for start, end in segments]
            for detector, segments in (self._state.evidence.read_missing_strain(notice_id) or {}).items()
        }
        return any(
            start < missing_end and end > missing_start
            for detector, segments in available.items()
            for start, end in segments
            for missing_start, missing_end in missing.get(detector, [segment])
        )


def _merge_evidence(stored: Evidence, chunks: Sequence[StrainChunk], detectors: Iterable[str]) -> Evidence:
    """Add `chunks` to `stored`. A detector with no stored PSD gets that of its chunk nearest to the event."""
    start, end = get_evidence_segment(stored.gps_time)
    strides = [
        *stored.strides,
        *(chunk.to_stride().crop(max(chunk.start, start), min(chunk.end, end)) for chunk in chunks),
    ]
    names = [*detectors, *(name for stride in strides for name in stride.data)]
    event_index = seconds_to_samples(stored.gps_time)
    by_distance = sorted(
        chunks, key=lambda chunk: max(chunk.start - event_index, event_index - chunk.end), reverse=True
    )
    nearest_log_psds = {chunk.detector: chunk.log_psd for chunk in by_distance if len(chunk.log_psd)}
    return Evidence(
        stored.gps_time, strides, {**dict.fromkeys(names, np.empty(0)), **nearest_log_psds, **stored.log_psds}
    )

"""Stage each trigger's preview and evidence file."""

from typing import NamedTuple

from muse_online.conditioning.conditioner import ConditionedStride
from muse_online.core.strain import Stride
from muse_online.core.trigger import Trigger
from muse_online.daemon.publisher import Publisher
from muse_online.daemon.recent_data import RecentData
from muse_online.report.spectrogram import render_trigger_png
from muse_online.server.snapshot import SearchSnapshot
from muse_online.store.evidence import get_evidence_segment
from muse_online.store.state import State
from muse_online.store.triggers import TriggerChange
from muse_online.utils.arrays import FloatArray


class _Subject(NamedTuple):
    ranked_id: str
    """Differs from the trigger's id where the store has added a suffix to resolve a collision."""
    trigger: Trigger
    magnitudes: FloatArray


class AttachmentWriter:
    def __init__(self, state: State, publisher: Publisher, recent_data: RecentData) -> None:
        self._state = state
        self._publisher = publisher
        self._recent_data = recent_data
        self._deferred: _Subject | None = None
        self._incomplete: list[_Subject] = []
        """The final triggers whose evidence segments end after `_position`."""
        self._position = 0

    def fork_writer(self) -> AttachmentWriter:
        return AttachmentWriter(self._state, self._publisher, self._recent_data.fork_buffers())

    def add_stride(self, stride: Stride, conditioned: ConditionedStride) -> None:
        self._recent_data.add_stride(stride, conditioned)
        self._position = stride.end

    def take_snapshot(self) -> SearchSnapshot | None:
        return self._recent_data.take_snapshot()

    def record_change(self, ranked_id: str, change: TriggerChange, magnitudes: FloatArray) -> None:
        """Stage a final trigger's attachments. Defer a provisional one's, so as not to delay its announcement."""
        subject = _Subject(ranked_id, change.trigger, magnitudes)
        if change.trigger.final:
            self._stage_attachments(subject)
        elif change.previous is None or self._needs_evidence(subject):
            self._deferred = subject

    def commit_deferred(self) -> None:
        """Commit the deferred attachments, and the evidence whose segment the latest stride has completed."""
        if self._deferred:
            with self._state.transaction():
                self._stage_attachments(self._deferred)
            self._deferred = None
        while self._incomplete and self._is_segment_complete(self._incomplete[0].trigger):
            subject = self._incomplete.pop(0)
            with self._state.transaction():
                trigger = self._state.triggers.get_trigger(subject.trigger.id) or subject.trigger
                self._stage_evidence(subject._replace(trigger=trigger))

    def _stage_attachments(self, subject: _Subject) -> None:
        """Stage the preview and any evidence that is needed. Evidence is written at first, and again when final."""
        state = self._state
        trigger = subject.trigger
        needs_evidence = self._needs_evidence(subject)
        if needs_evidence or not state.write_error:
            excerpt = self._recent_data.extract_whitened(trigger)
            state.previews.add_preview(trigger.id, render_trigger_png(subject.magnitudes), excerpt)
        if needs_evidence and (trigger.final or not state.evidence.has_file(trigger.id)):
            self._stage_evidence(subject)

    def _stage_evidence(self, subject: _Subject) -> None:
        trigger = subject.trigger
        if evidence := self._recent_data.collect_evidence(trigger.gps_time):
            self._state.evidence.add_file(trigger.id, trigger.model_dump_json(), evidence, subject.magnitudes)
            if trigger.final and not self._is_segment_complete(trigger):
                self._incomplete.append(subject)

    def _is_segment_complete(self, trigger: Trigger) -> bool:
        return self._position >= get_evidence_segment(trigger.gps_time)[1]

    def _needs_evidence(self, subject: _Subject) -> bool:
        return subject.trigger.significant or self._publisher.can_become_significant(subject.ranked_id)

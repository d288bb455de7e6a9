"""One contiguous search in the daemon, from strides to stored results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.strain import Stride
from muse_online.daemon.attachments import AttachmentWriter
from muse_online.daemon.counters import RunCounters
from muse_online.daemon.events import EventTracker, TriggerSource
from muse_online.daemon.publisher import Publisher
from muse_online.daemon.recent_data import RecentData
from muse_online.inference.classifier import Classifier
from muse_online.search.background import Backgrounds, merge_backgrounds
from muse_online.search.livetime import SEARCHED
from muse_online.search.pipeline import PipelineResult, SearchPipeline, StrideResult
from muse_online.search.spec import SearchSpec
from muse_online.server.snapshot import SearchSnapshot
from muse_online.store.state import State
from muse_online.utils.timing import StageTimer

UNBOUNDED = 2**62
"""The `stop` of the live session."""


@dataclass(frozen=True, slots=True)
class SessionContext:
    """What all of the daemon's sessions share."""

    spec: SearchSpec
    classifier: Classifier
    state: State
    publisher: Publisher
    counters: RunCounters
    timer: StageTimer


class SessionBounds(NamedTuple):
    start: int = 0
    """The sample index from which results are published. Earlier strides are lead-in."""
    stop: int = UNBOUNDED
    is_resumable: bool = False
    """Whether the position is stored, so that a restart continues from it."""


class Session(ABC):
    def __init__(
        self,
        context: SessionContext,
        bounds: SessionBounds,
        position: int,
        pipeline: SearchPipeline,
        attachments: AttachmentWriter,
        events: EventTracker,
    ) -> None:
        self.bounds = bounds
        self.position = position
        """The sample index of the next stride."""
        self._context = context
        self._pipeline = pipeline
        self._attachments = attachments
        self._events = events

    def process_stride(self, stride: Stride, on_published: Callable[[StrideResult], None]) -> StrideResult:
        """Search `stride`, publish its triggers and call `on_published`, then run the time slides that are due."""
        self.position = stride.end
        result = self._pipeline.process_stride(stride)
        self._context.publisher.check_noise(result.conditioned)
        self._attachments.add_stride(stride, result.conditioned)
        self._publish_stride(result)
        on_published(result)
        if not result.is_lead_in:
            self._run_slides(is_due=result.are_slides_due)
            with self._context.timer.measure("store"):
                self._attachments.commit_deferred()
        return result

    def take_snapshot(self) -> SearchSnapshot | None:
        return self._attachments.take_snapshot()

    @abstractmethod
    def _publish_stride(self, result: StrideResult) -> None: ...

    @abstractmethod
    def _run_slides(self, *, is_due: bool) -> None: ...

    def _stage_coverage(self, result: PipelineResult, detectors: Sequence[str]) -> None:
        """Stage the scores and segments. They replace those that an early session gave to the same time."""
        state = self._context.state
        if result.scores.window_count:
            state.scores.add_scores(self._context.spec, detectors, result.scores)
        for segment in result.livetime:
            state.timeline.label_segment(*segment)


class SearchSession(Session):
    """Searches complete data. Only these sessions extend the background, advance the position and finalise triggers."""

    def __init__(self, context: SessionContext, bounds: SessionBounds) -> None:
        spec = context.spec
        is_live = bounds.stop == UNBOUNDED
        super().__init__(
            context,
            bounds,
            position=bounds.start - spec.lead_in_samples if bounds.start else 0,
            pipeline=SearchPipeline(
                spec, context.classifier, context.timer, start=bounds.start, emit_provisional=is_live
            ),
            attachments=AttachmentWriter(context.state, context.publisher, RecentData(spec)),
            events=EventTracker(context.state.triggers, bounds.start, bounds.stop, spec.alert_far_hz),
        )
        self._source = TriggerSource(object(), len(spec.manifest.detectors), is_early=False)
        self._needs_slides = False

    def finish_stream(self) -> None:
        """Publish the open triggers as final, at the end of the data."""
        self._publish_result(self._pipeline.finish_stream(), (), is_last=True)

    def close(self) -> None:
        """Run the remaining time slides, and save the background."""
        if self.position > self.bounds.start:
            self._context.publisher.end_stream(self._source.stream)
            self._run_slides(is_due=True, is_last=True)

    def _publish_stride(self, result: StrideResult) -> None:
        context = self._context
        for _, end, label in result.livetime:
            if label == SEARCHED:
                context.publisher.record_progress(self._source.stream, end / SAMPLE_RATE)
        if not result.is_lead_in:
            self._publish_result(result, tuple(result.conditioned.detectors), is_last=self.position >= self.bounds.stop)
            return
        with context.state.transaction(deferred=True):
            for segment in result.livetime:
                context.state.timeline.label_downtime(*segment)

    def _publish_result(self, result: PipelineResult, detectors: Sequence[str], *, is_last: bool) -> None:
        """Stage everything in one transaction, which is committed at once only if there are triggers."""
        context = self._context
        stream = self._source.stream
        with context.timer.measure("store"), context.state.transaction(deferred=not result.triggers):
            for trigger, magnitudes in result.triggers:
                if reconciled := self._events.reconcile_trigger(trigger, self._source, self.position):
                    change, needs_slides = context.publisher.stage_trigger(reconciled, stream)
                    self._needs_slides |= needs_slides
                    if change:
                        self._attachments.record_change(reconciled.id, change, magnitudes)
            self._stage_coverage(result, detectors)
            for abandoned in self._events.take_abandoned_triggers(stream, self.position, is_last=is_last):
                context.publisher.stage_finalisation(abandoned)
            if self.bounds.is_resumable:
                context.state.positions.set_position(self.bounds.stop, self.position)
            context.counters.add_livetime(result.livetime)
            context.counters.add_scores(result.scores, context.spec.thresholds)

    def _run_slides(self, *, is_due: bool, is_last: bool = False) -> None:
        publisher = self._context.publisher
        if not self._context.spec.slide_count:
            return
        if is_due or self._needs_slides:
            self._needs_slides = False
            publisher.publish_slides(self._pipeline.run_time_slides(is_last=is_last))
        publisher.save_backgrounds(force=is_last)


class EarlySession(Session):
    """Searches the detectors that have delivered, ahead of the complete session. Its triggers are provisional."""

    def __init__(self, parent: Session, detectors: frozenset[str]) -> None:
        """Continue from a copy of the state of `parent`, with only `detectors`."""
        pipeline = parent._pipeline.fork_pipeline()
        attachments = parent._attachments.fork_writer()
        super().__init__(parent._context, parent.bounds, parent.position, pipeline, attachments, parent._events)
        self.detectors = detectors
        self._source = TriggerSource(object(), len(detectors), is_early=True)
        self._recent_slides: Backgrounds = {}
        """The slides that contain the latest triggers' own data. They rank those, and never join the background."""

    def _publish_stride(self, result: StrideResult) -> None:
        context = self._context
        triggers = [
            (reconciled, magnitudes)
            for trigger, magnitudes in result.triggers
            if (reconciled := self._events.reconcile_trigger(trigger, self._source, self.position))
        ]
        own_slides = self._slide_latest_windows() if triggers else {}
        with context.timer.measure("store"), context.state.transaction(deferred=not triggers):
            for trigger, magnitudes in triggers:
                if change := context.publisher.stage_early_trigger(trigger, own_slides):
                    self._attachments.record_change(trigger.id, change, magnitudes)
            self._stage_coverage(result, tuple(result.conditioned.detectors))
            context.counters.add_livetime([segment for segment in result.livetime if segment[2] == SEARCHED])

    def _run_slides(self, *, is_due: bool) -> None:
        if is_due:
            self._recent_slides = self._pipeline.run_time_slides().backgrounds

    def _slide_latest_windows(self) -> Backgrounds:
        slides = self._pipeline.run_time_slides()
        self._recent_slides = merge_backgrounds(self._recent_slides, slides.backgrounds)
        return merge_backgrounds(self._recent_slides, slides.open_backgrounds)

"""The search pipeline: strides in; scores, triggers and livetime out."""

import copy
from dataclasses import dataclass

from muse_online.conditioning.conditioner import ConditionedStride, Conditioner
from muse_online.core.segments import LabelledSegment
from muse_online.core.strain import Stride
from muse_online.inference.classifier import Classifier
from muse_online.search.candidates import Candidate
from muse_online.search.clustering import CLUSTER_SETTLING_SAMPLES, Clusterer
from muse_online.search.history import WindowHistory
from muse_online.search.scores import NO_SCORES, Scores, concatenate_scores
from muse_online.search.scoring import WindowScorer
from muse_online.search.spec import SearchSpec
from muse_online.search.time_slides import SlideResult, TimeSlides
from muse_online.search.trigger_builder import TriggerBuilder, TriggerSpectrogram
from muse_online.utils.timing import StageTimer


@dataclass(frozen=True, slots=True)
class PipelineResult:
    scores: Scores
    triggers: list[TriggerSpectrogram]
    """With the calibration's false-alarm rates."""
    livetime: list[LabelledSegment]
    """The time that has been settled as searched or lost since the previous result."""


@dataclass(frozen=True, slots=True)
class StrideResult(PipelineResult):
    conditioned: ConditionedStride
    is_discontinuous: bool
    """Whether the stride does not continue the previous windows."""
    is_lead_in: bool = False
    """Whether the stride precedes the pipeline's `start`, and so has no scores or triggers."""
    are_slides_due: bool = False
    """Whether a batch of time slides has accumulated."""


class SearchPipeline:
    """Searches one stream of strides. Time slides run separately, so that they need not delay a trigger."""

    def __init__(
        self,
        spec: SearchSpec,
        classifier: Classifier,
        timer: StageTimer | None = None,
        *,
        start: int = 0,
        emit_provisional: bool = False,
    ) -> None:
        """Treat strides that end by sample index `start` as lead-in, which only fills the PSD, buffers and clusters.

        With `emit_provisional`, each result also has the trigger whose cluster can still grow.
        """
        detector_count = len(spec.manifest.detectors)
        history = WindowHistory(classifier, spec.max_lag_samples)
        self._timer = timer or StageTimer()
        self._shared_objects = spec, classifier, self._timer
        self._start = start
        self._emit_provisional = emit_provisional
        self._conditioner = Conditioner(detector_count, spec.conditioning, self._timer)
        self._scorer = WindowScorer(classifier, history, spec.thresholds, start)
        self._clusterer = Clusterer(spec.thresholds, spec.conditioning, lags=(0,) * detector_count)
        self._trigger_builder = TriggerBuilder(spec, classifier, history)
        self._time_slides = TimeSlides(spec, classifier, history)

    def process_stride(self, stride: Stride) -> StrideResult:
        """Search `stride`, and return the windows and triggers that it completes."""
        conditioned = self._conditioner.process_stride(stride)
        is_lead_in = self._scorer.is_lead_in(conditioned)
        is_discontinuous = self._scorer.is_discontinuous(conditioned)
        triggers = []
        if is_discontinuous:  # described before the stride is scored, since a long gap displaces the buffered history
            with self._timer.measure("triggers"):
                triggers = self._build_final_triggers(self._clusterer.close_cluster(), is_lead_in)
        with self._timer.measure("network"):
            runs, livetime, _ = self._scorer.score_stride(conditioned)
        scores = concatenate_scores(runs)
        are_slides_due = self._time_slides.enqueue_windows(scores, is_discontinuous=is_discontinuous)
        with self._timer.measure("triggers"):
            self._trigger_builder.record_flags(conditioned)
            triggers += self._build_final_triggers(self._clusterer.add_scores(scores), is_lead_in)
            if self._emit_provisional and scores.window_count and not is_lead_in:
                triggers += self._trigger_builder.build_triggers(self._clusterer.get_open_candidates(), is_final=False)
        if is_lead_in:
            self._settle_time_slides(stride.end)
            return StrideResult(NO_SCORES, [], livetime, conditioned, is_discontinuous, is_lead_in=True)
        return StrideResult(scores, triggers, livetime, conditioned, is_discontinuous, are_slides_due=are_slides_due)

    def run_time_slides(self, *, is_last: bool = False) -> SlideResult:
        """Slide the windows scored since the previous call. With `is_last`, close the slides' clusters."""
        with self._timer.measure("slides"):
            return self._time_slides.slide_queued_windows(is_last=is_last)

    def fork_pipeline(self) -> SearchPipeline:
        """Return an independent copy, which continues from the same state."""
        return copy.deepcopy(self, {id(shared): shared for shared in self._shared_objects})

    def finish_stream(self) -> PipelineResult:
        """Close the open cluster at the end of the data."""
        triggers = self._trigger_builder.build_triggers(self._clusterer.close_cluster(), is_final=True)
        return PipelineResult(NO_SCORES, triggers, self._scorer.finish_stream())

    def _build_final_triggers(self, candidates: list[Candidate], is_lead_in: bool) -> list[TriggerSpectrogram]:
        return [] if is_lead_in else self._trigger_builder.build_triggers(candidates, is_final=True)

    def _settle_time_slides(self, position: int) -> None:
        """Slide the last part of the lead-in and discard the result, so that the slides' clusters settle too."""
        if position <= self._start - CLUSTER_SETTLING_SAMPLES:
            self._time_slides.clear_queue()
        self.run_time_slides()

"""The one search-and-rank path of scans, the Python API and evaluations."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from muse_online.core.segments import LabelledSegment
from muse_online.core.strain import Stride
from muse_online.core.trigger import Trigger
from muse_online.frames.chunks import FrameChunk
from muse_online.inference.classifier import open_classifier
from muse_online.inference.device import Device
from muse_online.search.background import Backgrounds, merge_backgrounds
from muse_online.search.output import SearchOutput, SearchTotals
from muse_online.search.pipeline import PipelineResult, SearchPipeline
from muse_online.search.scores import NO_SCORES, Scores, concatenate_scores, count_passed_windows
from muse_online.search.spec import SearchSpec
from muse_online.significance.batch_ranking import BatchRanking, rank_triggers
from muse_online.store.trigger_files import TriggerSpool
from muse_online.utils.jobs import Job
from muse_online.utils.timing import StageTimer


@dataclass(frozen=True, slots=True)
class StreamChunk:
    """A complete stream of strides that is not read from files, and so has no lead-in."""

    read_strides: Callable[[], Iterable[Stride]]
    cache_key: str = ""
    """Changes whenever the strides would."""
    start = 0
    is_last = True


Chunk = FrameChunk | StreamChunk


@dataclass(frozen=True, slots=True)
class RankedSearch:
    totals: SearchTotals
    ranking: BatchRanking
    unranked_triggers: Iterable[Trigger]

    def iterate_triggers(self) -> Iterator[Trigger]:
        """Yield all triggers in time order, with their final FARs."""
        return self.ranking.apply_fars(self.unranked_triggers)


@contextmanager
def search_and_rank(
    spec: SearchSpec,
    device: Device,
    chunks: Sequence[Chunk],
    *,
    job: Job | None = None,
    initial_backgrounds: Backgrounds | None = None,
    on_scores: Callable[[Scores], None] | None = None,
) -> Iterator[RankedSearch]:
    """Search consecutive `chunks`, in `job` or in this process, and rank their triggers against the total background.

    `on_scores` receives each chunk's scores. Without it, scores and spectrograms are dropped to keep checkpoints small.
    """
    search = partial(search_chunk, spec, device, keep_details=on_scores is not None)
    if job:
        search_key = f"{spec.manifest.model_dump_json()} {spec.slide_count} {spec.alert_far_hz}"
        keyed_chunks = [(f"{search_key} {chunk.cache_key}", chunk) for chunk in chunks]
        outputs = job.map_chunks(search, keyed_chunks, SearchOutput, "Searching")
    else:
        outputs = map(search, chunks)
    totals = SearchTotals()
    with closing(TriggerSpool(job.staging_directory if job else None)) as spool:
        for output in outputs:
            totals.add_totals(output.totals)
            spool.add_triggers(output.triggers)
            if on_scores:
                on_scores(output.scores)
        backgrounds = merge_backgrounds(initial_backgrounds or {}, totals.backgrounds)
        yield RankedSearch(totals, rank_triggers(spec, spool, backgrounds), spool)


def search_chunk(spec: SearchSpec, device: Device, chunk: Chunk, *, keep_details: bool = True) -> SearchOutput:
    """Search one chunk. Clusters that are open at its end are left to the next chunk, unless it is the last."""
    timer = StageTimer()
    classifier = open_classifier(spec.bundle, device)
    pipeline = SearchPipeline(spec, classifier, timer, start=chunk.start)
    totals = SearchTotals(classifier.provider)
    score_parts: list[Scores] = []
    triggers: list[Trigger] = []
    segments: list[LabelledSegment] = []

    def collect_result(result: PipelineResult, *, is_last: bool = False) -> None:
        score_parts.append(result.scores)
        segments.extend(result.livetime)
        triggers.extend(spectrogram.trigger for spectrogram in result.triggers)
        if keep_details and result.triggers:
            totals.add_spectrograms(result.triggers)
        totals.backgrounds = merge_backgrounds(
            totals.backgrounds, pipeline.run_time_slides(is_last=is_last).backgrounds
        )

    for stride in timer.measure_iterator("read", chunk.read_strides()):
        result = pipeline.process_stride(stride)
        if not result.is_lead_in:
            collect_result(result)
            totals.add_detector_states(result.conditioned)
    if chunk.is_last:
        collect_result(pipeline.finish_stream(), is_last=True)

    scores = concatenate_scores(score_parts)
    totals.add_segments(segments)
    totals.window_counts = dict(Counter(scores.subsets.tolist()))
    totals.passed_window_count = count_passed_windows(scores, spec.thresholds)
    totals.stage_s = timer.get_totals()
    if isinstance(chunk, FrameChunk):
        totals.damaged_files = {str(path): reason for path, reason in chunk.frame_index.damaged_files.items()}
    return SearchOutput(scores if keep_details else NO_SCORES, triggers, totals)

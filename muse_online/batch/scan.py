"""`muse scan`: search frames in chunks of GPS time, and write the triggers, scores, background and report."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from muse_online.batch.search import RankedSearch, search_and_rank
from muse_online.config.factory import create_search_spec, open_frames
from muse_online.config.initial_background import load_verified_background
from muse_online.config.settings import SearchSettings, Settings
from muse_online.core.subsets import format_subset
from muse_online.frames.chunks import split_into_chunks
from muse_online.frames.frame_index import FrameIndex
from muse_online.report.run_summary import format_run_summary
from muse_online.report.scan import BinnedScores, write_scan_report
from muse_online.search.background_record import BackgroundRecord
from muse_online.search.scores import Scores
from muse_online.search.spec import SearchSpec
from muse_online.store.backgrounds import encode_background_record, get_background_path
from muse_online.store.scan_output import ScoreFileWriter, write_summary
from muse_online.store.trigger_files import TRIGGERS_FILE, write_trigger_file
from muse_online.utils.atomic_files import require_unused_path
from muse_online.utils.jobs import open_job

log = logging.getLogger(__name__)


def run_scan(settings: Settings, output_directory: Path) -> str:
    """Run or resume a scan, and return a one-line summary."""
    require_unused_path(output_directory)
    frame_index, bundle = open_frames(settings, settings.workers)
    spec = create_search_spec(settings, bundle)
    initial = load_verified_background(settings, bundle, frame_index)
    detectors = list(frame_index.recordings)
    log.info("Searching with %s", spec)
    with ExitStack() as stack:
        job = stack.enter_context(open_job(output_directory, settings.workers, settings.scheduler))
        directory = job.staging_directory
        chunks = split_into_chunks(
            frame_index, spec.lead_in_samples, job.worker_count, settings.chunk_s or job.default_chunk_s
        )
        score_file = stack.enter_context(closing(ScoreFileWriter(directory, spec, detectors)))
        binned_scores = BinnedScores(chunks[0].start, chunks[-1].end, spec.conditioning.window_span_samples)

        def record_scores(scores: Scores) -> None:
            score_file.append_scores(scores)
            binned_scores.add_scores(scores)

        search = stack.enter_context(
            search_and_rank(
                spec, settings.device, chunks, job=job, initial_backgrounds=initial.backgrounds, on_scores=record_scores
            )
        )
        livetime = search.totals.livetime
        if not livetime.livetime_s:
            job.discard_checkpoints()
        livetime.require_livetime(spec.manifest, detectors)

        write_trigger_file(directory / TRIGGERS_FILE, search.iterate_triggers())
        if spec.slide_count:
            scanned = BackgroundRecord(search.totals.backgrounds, search.totals.compute_band_psds(detectors))
            record = BackgroundRecord(search.ranking.backgrounds, initial.merge_with(scanned).band_psds)
            get_background_path(directory, bundle).write_bytes(encode_background_record(bundle, record))
        summary = _summarise_scan(settings, frame_index, spec, search)
        write_summary(directory, summary)
        write_scan_report(
            directory / "report.html",
            summary,
            spec,
            search.totals,
            binned_scores,
            search.ranking,
            search.iterate_triggers(),
        )
    return format_run_summary(livetime.livetime_s, summary["triggers"], summary["significant_triggers"])


def _summarise_scan(
    settings: Settings, frame_index: FrameIndex, spec: SearchSpec, search: RankedSearch
) -> dict[str, Any]:
    totals = search.totals
    livetime = totals.livetime
    search_settings = settings.model_dump(mode="json", include=set(SearchSettings.model_fields))
    return {
        "detectors": list(frame_index.recordings),
        "livetime_s": livetime.livetime_s,
        "segments": totals.searched_gps_segments,
        "lost_s": livetime.lost_s,
        "detector_gaps_s": totals.detector_gaps_s,
        "damaged_files": totals.damaged_files,
        "windows": sum(totals.window_counts.values()),
        "windows_above_threshold": totals.passed_window_count,
        "triggers": search.ranking.trigger_count,
        "significant_triggers": search.ranking.count_triggers(spec.alert_far_hz),
        "background_s": {
            format_subset(subset, frame_index.recordings): background.background_livetime_s
            for subset, background in search.ranking.backgrounds.items()
        },
        "model": spec.manifest.name,
        "theta_star": spec.calibration.theta_star,
        "execution_provider": totals.execution_provider,
        "channels": sorted(
            {recording.channel for recordings in frame_index.recordings.values() for recording in recordings}
        ),
        "settings": search_settings | {"slides": spec.slide_count},
        "conditioning": spec.conditioning.model_dump(),
        "stage_s": totals.stage_s,
    }

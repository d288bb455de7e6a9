from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from muse_offline.cli.options import (
    CatalogOption,
    WaveformDirectoryOption,
    create_artifact_flags,
    create_job_flags,
    pop_artifact_flags,
)
from muse_online.cli.flags import add_flags
from muse_online.core.rates import DEFAULT_SLIDE_COUNT, MAX_SLIDE_COUNT, SECONDS_PER_DAY
from muse_online.errors import require_extra

_DEFAULT_NOISE_DAYS = 2


@add_flags(lambda: create_artifact_flags() + create_job_flags())
def evaluate_models(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Bundle directories or shipped models' names.")],
    output: Annotated[Path, Option(help="A new directory for report.html and its tables.")],
    catalog: CatalogOption = None,
    waveform_directory: WaveformDirectoryOption = None,
    waveforms: Annotated[
        list[str] | None,
        Option(
            "--waveform",
            help="A waveform or family to inject. Repeatable. Default: the whole catalog, or all families.",
        ),
    ] = None,
    injections: Annotated[
        int, Option(min=20, max=100_000, help="The number of injections of each waveform. 1,000 give D50 to 3%.")
    ] = 1000,
    max_distance: Annotated[
        float, Option(min=1e-3, max=1e6, help="The maximum distance of the test population, in kpc.")
    ] = 200,
    network: Annotated[
        str | None, Option(help="A network's name or a training config, to simulate instead of the model's network.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The random seed of the injections and the noise.")] = 0,
    noise_days: Annotated[
        float | None,
        Option(
            min=0,
            max=3660,
            help="Days of noise without injections, for a time-slide background. "
            f"Default: {_DEFAULT_NOISE_DAYS} with any noise artifact, otherwise 0.",
        ),
    ] = None,
    slides: Annotated[
        int, Option(min=1, max=MAX_SLIDE_COUNT, help="The number of time slides of that noise.")
    ] = DEFAULT_SLIDE_COUNT,
    **flags: Any,
) -> None:
    """Measure models' sensitivity on the same injections. Repeating the command resumes an interrupted run."""
    from muse_offline.evaluation.models import load_models
    from muse_offline.evaluation.study import Study
    from muse_offline.simulation.settings import ArtifactSettings
    from muse_offline.waveforms.catalog import load_waveform_sources
    from muse_online.config.settings import Settings
    from muse_online.utils.jobs import open_job

    with require_extra("train"):
        from muse_offline.evaluation.report import REPORT_FILE, write_report

    sources = load_waveform_sources(waveforms or [], catalog, waveform_directory)
    artifacts = ArtifactSettings().with_overrides(**pop_artifact_flags(flags))
    settings = Settings.from_flags(**flags)
    if noise_days is None:
        noise_days = _DEFAULT_NOISE_DAYS if artifacts else 0
    study = Study(
        models=load_models(models, network),
        sources=sources,
        injection_count=injections,
        max_distance_kpc=max_distance,
        seed=seed,
        artifacts=artifacts,
        noise_duration_s=round(noise_days * SECONDS_PER_DAY),
        slide_count=slides,
    )
    with open_job(output, settings.workers, settings.scheduler) as job:
        results = study.evaluate_models(job, settings.device)
        summary = write_report(results, job.staging_directory)
    for model_summary in summary["models"]:
        _print_model_summary(model_summary)
    print(f"The report is {output / REPORT_FILE}")


def _print_model_summary(summary: dict[str, Any]) -> None:
    print(f"{summary['model']:<30}{'D50 in kpc':>16}{'at FAR 1/day':>16}")
    for row in summary["waveforms"]:
        distances = map(_format_distance, (row["d50_kpc"], row["d50_one_a_day_kpc"]))
        print("  {:<28}{:>16}{:>16}".format(row["waveform"], *distances))
    for row in summary["false_alarm_counts"]:
        print("  {found:,} noise triggers at FAR <= 1/({period_s:,} s); {expected:,.1f} expected".format(**row))


def _format_distance(measurement: dict[str, float] | None) -> str:
    return "{value:.4g} +- {error:.2g}".format(**measurement) if measurement else "out of range"

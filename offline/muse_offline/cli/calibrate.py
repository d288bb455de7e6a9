from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from muse_offline.cli.options import create_job_flags
from muse_online.cli.flags import add_flags
from muse_online.errors import MuseError


@add_flags(create_job_flags)
def calibrate_models(
    models: Annotated[
        list[str],
        Argument(
            metavar="MODEL...", help="Bundle directories or shipped models' names. Several can share simulated noise."
        ),
    ],
    output: Annotated[
        Path, Option(help="A new directory for the calibrated bundle or, with several, for one subdirectory each.")
    ],
    noise: Annotated[
        list[Path] | None, Option(metavar="PATH...", help="Frames to use instead of simulated noise.")
    ] = None,
    false_alarm_probability: Annotated[float, Option(help="The fraction of noise windows that pass θ*.")] = 0.05,
    duration: Annotated[
        int, Option(min=1, max=366 * 86400, help="The duration of simulated noise, in seconds.")
    ] = 40_000,
    seed: Annotated[int, Option(min=0, help="The random seed of the simulated noise.")] = 0,
    **flags: Any,
) -> None:
    """Measure thresholds and false-alarm rates on noise, for each subset of a model's detectors."""
    from muse_offline.calibration.calibrate import calibrate_bundles
    from muse_online.config.settings import Settings
    from muse_online.inference.bundle import Bundle
    from muse_online.inference.shipped import is_model, load_model
    from muse_online.report.model_summary import format_calibration_summary
    from muse_online.utils.jobs import open_job

    settings = Settings.from_flags(**flags)
    noise_paths = noise or []
    if noise_paths:  # an option takes one value, so the paths after the first arrive as arguments
        if any(map(is_model, models[1:])):
            raise MuseError("with --noise, calibrate models one at a time")
        noise_paths += map(Path, models[1:])
        models = models[:1]
    bundles = [load_model(model) for model in models]
    with open_job(output, settings.workers, settings.scheduler) as job:
        subdirectories = calibrate_bundles(
            bundles, job, noise_paths, false_alarm_probability, duration, seed, settings.device
        )
    for subdirectory in subdirectories:
        bundle = Bundle.load(output / subdirectory)
        print(*format_calibration_summary(bundle.manifest), f"The bundle is {bundle.path}", sep="\n")

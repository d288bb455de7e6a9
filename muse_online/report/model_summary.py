"""The text that `muse models` prints: detectors, training, calibration, sensitive distances and limitations."""

import csv
from collections.abc import Iterator

from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.errors import MuseError
from muse_online.inference.bundle import SENSITIVITY_FILE, Bundle, Manifest
from muse_online.inference.calibration import Calibration, logit_to_theta
from muse_online.utils.schema import MAX_CONFIG_BYTES, read_text


def format_model_summary(bundle: Bundle) -> str:
    manifest = bundle.manifest
    sections = {
        "Detectors": [f"{detector.get('name')}, noise curve {detector.get('psd')}" for detector in manifest.network],
        "Training": _format_training(manifest),
        "Calibration": format_calibration_summary(manifest),
        "Sensitivity": _format_sensitivity(bundle),
        "Limits": _format_limits(manifest),
    }
    lines = (
        f"  {'' if index else title:<13}{line}"
        for title, section in sections.items()
        for index, line in enumerate(section)
    )
    return "\n".join([f"{manifest.name}: {manifest.description}", *lines])


def _format_training(manifest: Manifest) -> Iterator[str]:
    training = manifest.training
    recipe = "streaming" if manifest.trunk else "paper"
    yield f"{manifest.parameters:,} parameters, {recipe} recipe, seed {training['seed']}, commit {training['commit']}"
    signals = training["dataset"]["signals"]
    initialisation = f", initialised from {training['init']}" if training["init"] else ""
    yield f"{signals['count']:,} phenomenological signals ({', '.join(signals['families'])}){initialisation}"


def format_calibration_summary(manifest: Manifest) -> Iterator[str]:
    """Yield lines with the threshold and the false-alarm rates of each calibrated subset."""
    if not manifest.calibrations:
        yield "Not calibrated yet"
        return
    first_calibration = manifest.calibrations[0]
    yield (
        f"False-alarm probability of {100 * first_calibration.false_alarm_probability:g}% per window "
        f"in {first_calibration.noise}"
    )
    for calibration in manifest.calibrations:
        detectors = ", ".join(calibration.detectors)
        yield f"{detectors}: threshold {calibration.theta_star:.4f}{_format_uncertainties(calibration)}"
        yield (
            f"  livetime {calibration.livetime_s:,.0f} s; "
            f"false-alarm rate {calibration.rates_hz[0] * SECONDS_PER_DAY:,.0f}/day at threshold, "
            f"extrapolated below {calibration.rates_hz[-1] * SECONDS_PER_DAY:.3g}/day"
        )


def _format_uncertainties(calibration: Calibration) -> str:
    if calibration.threshold_error is None or calibration.probability_error is None:
        return ""
    lower_theta = logit_to_theta(calibration.threshold - calibration.threshold_error)
    upper_theta = logit_to_theta(calibration.threshold + calibration.threshold_error)
    return (
        f" +- {(upper_theta - lower_theta) / 2:.2g} "
        f"(logit {calibration.threshold:.3f} +- {calibration.threshold_error:.2g}), false-alarm probability "
        f"{100 * calibration.false_alarm_probability:g}% +- {100 * calibration.probability_error:.2g}%"
    )


def _format_sensitivity(bundle: Bundle) -> list[str]:
    path = bundle.path / SENSITIVITY_FILE
    rows = csv.DictReader(read_text(path, MAX_CONFIG_BYTES).splitlines() if path.is_file() else [])
    try:
        lines = [
            _format_sensitivity_row(
                row["waveform"], _format_distance(row["d50_kpc"]), _format_distance(row["d50_one_a_day_kpc"])
            )
            for row in rows
            if row["model"] == bundle.manifest.name
        ]
    except KeyError, ValueError, TypeError:
        raise MuseError(
            f"{path}: expected the table that `muse evaluate` writes, "
            "with the columns model, waveform, d50_kpc and d50_one_a_day_kpc"
        ) from None
    if not lines:
        return ["Not measured"]
    return [
        "Sensitive distance at 50% detection efficiency (D50), in kpc",
        _format_sensitivity_row("Waveform", "at threshold", "at a false-alarm rate of 1/day"),
        *lines,
    ]


def _format_sensitivity_row(waveform: str, d50_at_threshold: str, d50_at_one_per_day: str) -> str:
    return f"{waveform:<28}{d50_at_threshold:>14}{d50_at_one_per_day:>33}"


def _format_distance(distance_kpc: str) -> str:
    return f"{float(distance_kpc):.3g}" if distance_kpc else "out of range"


def _format_limits(manifest: Manifest) -> Iterator[str]:
    if not manifest.trunk:
        yield "Requires data from all of its detectors, and was not trained to reject glitches"
    elif len(manifest.detectors) > 1:
        yield "The sensitive distance is lower while a detector is down"
        yield "A single-detector search can misclassify a core bounce as a glitch"
    yield "The calibrated false-alarm rates are valid only for noise similar to the calibration noise"

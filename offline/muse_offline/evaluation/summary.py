"""Reduce a study's outcomes to the contents of results.json, which the report displays."""

from typing import Any

import numpy as np

from muse_offline.evaluation.models import Model
from muse_offline.evaluation.outcomes import is_detected, is_false_positive
from muse_offline.evaluation.statistics import (
    Efficiency,
    compute_binned_efficiencies,
    compute_roc_curve,
    fit_50_percent_point,
)
from muse_offline.evaluation.study import CampaignKind, StudyResults
from muse_offline.waveforms.catalog import WaveformSource
from muse_online.core.rates import ONE_PER_DAY_HZ
from muse_online.utils.arrays import BoolArray, FloatArray

_FORMAT_VERSION = 1
_ROC_DECIMALS = 5
_MAX_BIN_COUNT = 12
_TARGET_INJECTIONS_PER_BIN = 20
_LAST_EDGE_FACTOR = 1.001  # bins exclude their upper edge, and the last must include the maximum


def summarise_study(results: StudyResults) -> dict[str, Any]:
    study = results.study
    return {
        "format_version": _FORMAT_VERSION,
        "injections": study.injection_count,
        "max_distance_kpc": study.max_distance_kpc,
        "seed": study.seed,
        "flaws": study.artifacts.model_dump(),
        "noise_s": study.noise_duration_s,
        "slides": study.slide_count if study.noise_duration_s else 0,
        "population": [source.name for source in study.population],
        "models": [_summarise_model(results, model) for model in study.models],
    }


def _summarise_model(results: StudyResults, model: Model) -> dict[str, Any]:
    calibration = model.bundle.calibration
    outcomes = results.get_outcomes(model, CampaignKind.POPULATION)
    detections = is_detected(outcomes)
    false_positives = is_false_positive(outcomes)
    probabilities, efficiencies = compute_roc_curve(outcomes["statistic"], outcomes["noise_statistic"])
    return {
        "model": model.label,
        "detectors": [detector.name for detector in model.network],
        "weights_sha256": model.bundle.manifest.weights_sha256,
        "theta_star": calibration.theta_star,
        "false_alarm_probability": calibration.false_alarm_probability,
        "calibration_livetime_s": calibration.livetime_s,
        "one_a_day_extrapolated": calibration.rates_hz[-1] > ONE_PER_DAY_HZ,
        "false_alarm_counts": results.false_alarms[model.label].counts if results.false_alarms else [],
        "efficiency": Efficiency.from_detections(detections)._asdict(),
        "false_alarms": Efficiency.from_detections(false_positives)._asdict(),
        "confusion": {
            "true_positive": int(detections.sum()),
            "false_negative": int((~detections).sum()),
            "false_positive": int(false_positives.sum()),
            "true_negative": int((~false_positives).sum()),
        },
        "roc_area": float(efficiencies[:-1].mean()),
        "roc": {
            "false_alarm_probability": probabilities.round(_ROC_DECIMALS).tolist(),
            "efficiency": efficiencies.round(_ROC_DECIMALS).tolist(),
        },
        "waveforms": [_summarise_source(results, model, source) for source in results.study.sources],
    }


def _summarise_source(results: StudyResults, model: Model, source: WaveformSource) -> dict[str, Any]:
    chance_efficiency = model.bundle.calibration.false_alarm_probability
    outcomes = results.get_outcomes(model, CampaignKind.SENSITIVE_DISTANCE, source.name)
    lmc_outcomes = results.get_outcomes(model, CampaignKind.LMC, source.name)
    detections = is_detected(outcomes)
    significant_detections = outcomes["far_hz"] <= ONE_PER_DAY_HZ
    medians = results.medians[source.name]
    reference_medians = results.medians[results.study.sources[0].name]
    entry = source.entry
    return {
        "waveform": source.name,
        "credit": entry.credit if entry else "Phenomenological",
        "relative_h_rms": medians.h_rms / reference_medians.h_rms,
        "snr_at_10_kpc": medians.snr,
        "paper_relative_h_rms": entry and entry.paper_relative_h_rms,
        "paper_d50_kpc": entry and entry.paper_d50_kpc,
        "d50_kpc": _summarise_50_percent_point(outcomes["distance_kpc"], detections, chance_efficiency),
        "d50_one_a_day_kpc": _summarise_50_percent_point(outcomes["distance_kpc"], significant_detections, 0),
        "snr50": _summarise_50_percent_point(outcomes["snr"], detections, chance_efficiency),
        "lmc_efficiency": Efficiency.from_detections(is_detected(lmc_outcomes))._asdict(),
        "by_distance": _summarise_efficiency_curve(outcomes["distance_kpc"], detections),
        "by_snr": _summarise_efficiency_curve(outcomes["snr"], detections),
    }


def _summarise_50_percent_point(
    values: FloatArray, detections: BoolArray, chance_efficiency: float
) -> dict[str, float] | None:
    measurement = fit_50_percent_point(values, detections, chance_efficiency)
    return measurement._asdict() if measurement else None


def _summarise_efficiency_curve(values: FloatArray, detections: BoolArray) -> list[dict[str, float]]:
    bin_count = min(_MAX_BIN_COUNT, len(values) // _TARGET_INJECTIONS_PER_BIN + 1)
    bin_edges = np.geomspace(values.min(), values.max() * _LAST_EDGE_FACTOR, bin_count + 1)
    bins = compute_binned_efficiencies(values, detections, bin_edges)
    return [{"at": median} | efficiency._asdict() for median, efficiency in bins]

"""Write a study's self-contained HTML report, and its results as JSON and CSV."""

import base64
import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from muse_offline.evaluation import figures
from muse_offline.evaluation.campaign import INJECTION_SPACING_S
from muse_offline.evaluation.outcomes import MATCH_TOLERANCE_S, OUTCOME_DTYPE
from muse_offline.evaluation.study import LMC_DISTANCE_KPC, StudyResults
from muse_offline.evaluation.summary import summarise_study
from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.inference.bundle import SENSITIVITY_FILE

REPORT_FILE = "report.html"
_SCALAR_COLUMNS = ("waveform", "relative_h_rms", "paper_relative_h_rms", "snr_at_10_kpc", "paper_d50_kpc")
_MEASUREMENT_COLUMNS = ("d50_kpc", "d50_one_a_day_kpc", "snr50")
_FIGURE_DPI = 110


def write_report(results: StudyResults, output_directory: Path) -> dict[str, Any]:
    """Write the report and its tables, and return the contents of results.json."""
    summary = summarise_study(results)
    (output_directory / "results.json").write_text(json.dumps(summary) + "\n")
    _write_injection_table(output_directory / "injections.csv", results)
    _write_sensitivity_table(output_directory / SENSITIVITY_FILE, summary)
    (output_directory / REPORT_FILE).write_text(_render_html(results, summary), encoding="utf-8")
    return summary


def _write_injection_table(path: Path, results: StudyResults) -> None:
    rows = (
        [model_label, campaign_id.kind, *row]
        for model_label, campaign_outcomes in results.outcomes.items()
        for campaign_id, outcomes in campaign_outcomes.items()
        for row in outcomes.tolist()
    )
    _write_csv(path, ["model", "campaign", *(OUTCOME_DTYPE.names or ())], rows)


def _write_sensitivity_table(path: Path, summary: dict[str, Any]) -> None:
    header = ["model", *_SCALAR_COLUMNS, "lmc_efficiency"]
    for column in _MEASUREMENT_COLUMNS:
        header += [column, f"{column}_error"]
    rows = (
        _create_sensitivity_row(model["model"], waveform)
        for model in summary["models"]
        for waveform in model["waveforms"]
    )
    _write_csv(path, header, rows)


def _create_sensitivity_row(model_label: str, waveform: dict[str, Any]) -> list[Any]:
    row = [model_label, *(waveform[column] for column in _SCALAR_COLUMNS), waveform["lmc_efficiency"]["value"]]
    for column in _MEASUREMENT_COLUMNS:
        measurement = waveform[column]
        row += [measurement["value"], measurement["error"]] if measurement else [None, None]
    return row


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def _render_html(results: StudyResults, summary: dict[str, Any]) -> str:
    named_figures = {
        "waveforms": figures.plot_waveforms(results.study),
        "networks": figures.plot_networks(results.study),
        "roc": figures.plot_roc_curves(summary),
        "theta": figures.plot_theta_distributions(results),
        "distance": figures.plot_efficiency_curves(summary, "by_distance", "Distance (kpc)"),
        "snr": figures.plot_efficiency_curves(summary, "by_snr", "Network SNR"),
    }
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(
        summary,
        artifacts=results.study.artifacts,
        image_urls={name: _encode_data_url(figure) for name, figure in named_figures.items()},
        injection_spacing_s=INJECTION_SPACING_S,
        match_tolerance_s=MATCH_TOLERANCE_S,
        lmc_distance_kpc=LMC_DISTANCE_KPC,
        spectrogram_snr=figures.SPECTROGRAM_SNR,
        seconds_per_day=SECONDS_PER_DAY,
    )


def _encode_data_url(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_FIGURE_DPI)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()

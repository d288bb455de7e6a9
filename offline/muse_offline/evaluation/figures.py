"""Plot the paper's six figures from a study."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from scipy.special import expit

from muse_offline.evaluation.models import Model
from muse_offline.evaluation.study import LMC_DISTANCE_KPC, CampaignKind, Study, StudyResults
from muse_offline.simulation.detectors import NETWORKS
from muse_offline.simulation.injections import Injection
from muse_offline.simulation.noise_curve import SHIPPED_CURVES
from muse_offline.simulation.settings import START_GPS
from muse_offline.simulation.stream import simulate_strides
from muse_offline.waveforms.phenomenological import Family, draw_waveform
from muse_offline.waveforms.waveform import Waveform
from muse_online.conditioning.conditioner import Conditioner
from muse_online.core.antenna import compute_local_frame
from muse_online.core.detectors import SPEED_OF_LIGHT_M_S
from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.utils.arrays import FloatArray

SPECTROGRAM_SNR = 60
_SPECTROGRAM_LEAD_IN_S = 60  # for the PSD
_SPECTROGRAM_SIMULATION_S = 66
_SPECTROGRAM_INJECTION_OFFSET_S = 0.5
_SPECTROGRAM_EXTENT = (0, 4, 0, 2048)  # seconds, then hertz
_STRAIN_SCALE = 1e22
_DETECTOR_COLOURS = ("tab:red", "tab:green", "tab:blue")
_PANEL_WIDTH_INCHES = 6
_MAX_FIGURE_WIDTH_INCHES = 11
_SPEED_OF_LIGHT_KM_S = SPEED_OF_LIGHT_M_S / 1000
_MIN_ARM_KM = 10  # the Einstein Telescope triangle's
_MAX_TO_SCALE_ARM_KM = 11
_BASELINE_TO_ARM_RATIO = 3
_MIN_PLOTTED_PROBABILITY = 1e-3
_THETA_BIN_COUNT = 40


def plot_waveforms(study: Study) -> Figure:
    """Plot each source's strain, and its spectrogram in the network with the most detectors."""
    rng = np.random.default_rng(study.seed)
    waveforms = [source.draw(rng) for source in study.sources]
    if study.sources[0].entry:  # a phenomenological waveform, for comparison with the numerical ones
        waveforms.append(draw_waveform(Family.SASI, rng))
    model = max(study.models, key=lambda model: len(model.network))
    figure, panels = _create_panels(2 * len(waveforms), max_columns=4, row_height_inches=2.3)
    for waveform, strain_panel, spectrogram_panel in zip(waveforms, panels[::2], panels[1::2], strict=True):
        times_s = np.arange(waveform.strain.shape[1]) / SAMPLE_RATE
        strain_panel.plot(times_s, waveform.strain.T * _STRAIN_SCALE, linewidth=0.4, alpha=0.8, label=["h+", "h×"])
        strain_panel.set(xlabel="Time (s)", ylabel="Strain at 10 kpc × 10²²")
        strain_panel.set_title(waveform.name, fontsize="medium")
        image = _compute_rgb_spectrogram(waveform, model, rng)
        spectrogram_panel.imshow(image, origin="lower", extent=_SPECTROGRAM_EXTENT, aspect="auto")
        spectrogram_panel.set(xlabel="Time (s)", ylabel="Frequency (Hz)")
    panels[0].legend(fontsize="small")
    return figure


def plot_networks(study: Study) -> Figure:
    """Plot each distinct network's layout, and the noise curves."""
    models_by_network = {tuple(detector.name for detector in model.network): model for model in study.models}
    figure, panels = _create_panels(len(models_by_network) + 1, max_columns=2, row_height_inches=3.6)
    *layout_panels, noise_panel = panels
    for model, panel in zip(models_by_network.values(), layout_panels, strict=True):
        _plot_layout(panel, model)
    _plot_noise_curves(noise_panel, study)
    return figure


def plot_roc_curves(summary: dict[str, Any]) -> Figure:
    figure, panels = _create_panels(2, max_columns=2, row_height_inches=4)
    diagonal = np.geomspace(_MIN_PLOTTED_PROBABILITY, 1)
    for panel, scale in zip(panels, ("linear", "log"), strict=True):
        for model in summary["models"]:
            label = f"{model['model']} (area {model['roc_area']:.3f})"
            panel.plot(model["roc"]["false_alarm_probability"], model["roc"]["efficiency"], label=label)
        panel.plot(diagonal, diagonal, "--", color="grey", label="Chance")
        panel.set(xscale=scale, xlim=(_MIN_PLOTTED_PROBABILITY, 1), xlabel="False-alarm probability")
        panel.set(ylim=(0, 1), ylabel="Efficiency")
    panels[0].legend()
    return figure


def plot_theta_distributions(results: StudyResults) -> Figure:
    figure, panels = _create_panels(len(results.study.models), max_columns=3, row_height_inches=3.4, share_y=True)
    for model, panel in zip(results.study.models, panels, strict=True):
        outcomes = results.get_outcomes(model, CampaignKind.POPULATION)
        for column, label in ("noise_statistic", "Noise"), ("statistic", "Signal and noise"):
            thetas = expit(outcomes[column])
            panel.hist(thetas, _THETA_BIN_COUNT, range=(0, 1), density=True, alpha=0.55, log=True, label=label)
        theta_star = model.bundle.calibration.theta_star
        panel.axvline(theta_star, linestyle="--", color="black", label=f"θ* = {theta_star:.3f}")
        panel.set(title=model.label, xlabel="θ", ylabel="Probability density")
        panel.legend(fontsize="small")
    return figure


def plot_efficiency_curves(summary: dict[str, Any], curve_key: str, x_label: str) -> Figure:
    """Plot the curves under `curve_key`, with one panel per waveform and one line per model."""
    waveform_count = len(summary["models"][0]["waveforms"])
    figure, panels = _create_panels(waveform_count, max_columns=3, row_height_inches=3, share_y=True)
    for model in summary["models"]:
        for waveform, panel in zip(model["waveforms"], panels, strict=True):
            _plot_efficiency_curve(panel, waveform[curve_key], model["model"])
            panel.set(title=waveform["waveform"], xscale="log", ylim=(0, 1.03), xlabel=x_label, ylabel="Efficiency")
    for panel in panels:
        if curve_key == "by_distance":
            panel.axvline(LMC_DISTANCE_KPC, linestyle="--", color="black", linewidth=1, label="Large Magellanic Cloud")
        panel.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)),
            major_formatter=StrMethodFormatter("{x:g}"),
            minor_formatter=NullFormatter(),
        )
        panel.grid(alpha=0.3)
    panels[0].legend(fontsize="x-small")
    return figure


def _create_panels(
    panel_count: int, *, max_columns: int, row_height_inches: float, share_y: bool = False
) -> tuple[Figure, list[Axes]]:
    column_count = min(panel_count, max_columns)
    row_count = math.ceil(panel_count / column_count)
    width_inches = min(_MAX_FIGURE_WIDTH_INCHES, _PANEL_WIDTH_INCHES * column_count)
    figure = Figure(figsize=(width_inches, row_height_inches * row_count), layout="constrained")
    panels = list(figure.subplots(row_count, column_count, squeeze=False, sharey=share_y).flat)
    for unused_panel in panels[panel_count:]:
        unused_panel.remove()
    return figure, panels[:panel_count]


def _compute_rgb_spectrogram(waveform: Waveform, model: Model, rng: np.random.Generator) -> FloatArray:
    """Return the classifier's input (frequency, time, colour), with one detector per colour channel."""
    window_start = seconds_to_samples(START_GPS + _SPECTROGRAM_LEAD_IN_S)
    injection_start = window_start + seconds_to_samples(_SPECTROGRAM_INJECTION_OFFSET_S)
    injection = Injection.draw(waveform, model.network, injection_start, rng, snr=SPECTROGRAM_SNR)
    duration_s = _SPECTROGRAM_SIMULATION_S
    (stride,) = simulate_strides(model.network, rng, duration_s, [injection], stride_s=duration_s)
    settings = model.bundle.manifest.conditioning
    conditioned = Conditioner(len(model.network), settings).process_stride(stride)
    first_column = window_start // settings.stft_hop - conditioned.first_column
    columns = slice(first_column, first_column + settings.window_columns)
    channels = conditioned.magnitudes[: len(_DETECTOR_COLOURS), columns, : settings.row_count]
    normalised_channels = channels / channels.max(axis=(1, 2), keepdims=True)
    unused_channel_count = len(_DETECTOR_COLOURS) - len(channels)
    return np.pad(normalised_channels, ((0, unused_channel_count), (0, 0), (0, 0))).T


def _plot_layout(panel: Axes, model: Model) -> None:
    """Plot the detectors' arms, projected onto the horizontal plane of the first detector."""
    origin = model.network[0]
    _, north, east = compute_local_frame(*np.radians([origin.longitude, origin.latitude]))
    projection = np.array([east, north])
    vertices_km = [
        projection @ (detector.position - origin.position) * _SPEED_OF_LIGHT_KM_S for detector in model.network
    ]
    max_baseline_km = float(np.linalg.norm(vertices_km, axis=1).max())
    arm_km = max(_MIN_ARM_KM, max_baseline_km / _BASELINE_TO_ARM_RATIO)
    for index, (detector, vertex_km) in enumerate(zip(model.network, vertices_km, strict=True)):
        azimuths = np.radians(detector.arms)
        x_end_km, y_end_km = vertex_km + arm_km * np.column_stack([np.sin(azimuths), np.cos(azimuths)])
        east_km, north_km = np.transpose([x_end_km, vertex_km, y_end_km])
        colour = _DETECTOR_COLOURS[index % len(_DETECTOR_COLOURS)]
        panel.plot(east_km, north_km, "-o", markevery=[1], color=colour, label=detector.name, alpha=0.7)
    title = model.label if arm_km < _MAX_TO_SCALE_ARM_KM else f"{model.label} (arms enlarged)"
    panel.set(title=title, xlabel="East (km)", ylabel="North (km)")
    panel.set_aspect("equal", "datalim")
    panel.legend(fontsize="x-small")


def _plot_noise_curves(panel: Axes, study: Study) -> None:
    """Plot each distinct amplitude spectral density, and LIGO's for comparison."""
    detectors = [detector for model in study.models for detector in model.network]
    detectors_by_curve = {
        (detector.psd, detector.psd_column): detector for detector in (*detectors, *NETWORKS["ligo-hl"])
    }
    for (curve_name, _), detector in detectors_by_curve.items():
        label = curve_name if curve_name in SHIPPED_CURVES else detector.name
        panel.loglog(detector.curve.frequencies, np.sqrt(detector.curve.psd), linewidth=0.8, label=label)
    panel.set(xlim=(10, 2048), ylim=(1e-25, 1e-20), xlabel="Frequency (Hz)", ylabel="ASD (1/√Hz)", title="Noise")
    panel.legend(fontsize="small")


def _plot_efficiency_curve(panel: Axes, points: list[dict[str, float]], label: str) -> None:
    medians = [point["at"] for point in points]
    efficiencies = [point["value"] for point in points]
    lower_errors = [point["value"] - point["low"] for point in points]
    upper_errors = [point["high"] - point["value"] for point in points]
    panel.errorbar(medians, efficiencies, [lower_errors, upper_errors], fmt="o-", markersize=3, label=label)

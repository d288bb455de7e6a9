from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from muse_offline.cli.options import CatalogOption, WaveformDirectoryOption, create_artifact_flags, pop_artifact_flags
from muse_online.cli.flags import add_flags, create_model_flags


def _create_flags() -> list[Parameter]:
    from muse_offline.simulation.settings import SimulationSettings

    return create_model_flags(SimulationSettings) + create_artifact_flags()


@add_flags(_create_flags)
def simulate_frames(
    output: Annotated[Path, Option(help="A new directory for the frames and their truth tables.")],
    network: Annotated[
        str, Option(help="et-2l-45, et-2l-parallel, et-triangle, ligo-hl, ligo-virgo, or a training config.")
    ] = "et-2l-45",
    waveform: Annotated[str, Option(help="sasi, no-sasi or short; or the name of a waveform in --catalog.")] = "sasi",
    catalog: CatalogOption = None,
    waveform_directory: WaveformDirectoryOption = None,
    **flags: Any,
) -> None:
    """Write frames of coloured Gaussian noise, optionally with supernovae and noise artifacts."""
    from muse_offline.simulation.detectors import load_network
    from muse_offline.simulation.frame_writer import write_simulation
    from muse_offline.simulation.settings import ArtifactSettings, SimulationSettings
    from muse_offline.waveforms.catalog import load_waveform_sources

    artifacts = ArtifactSettings().with_overrides(**pop_artifact_flags(flags))
    settings = SimulationSettings.from_flags(**flags)
    (source,) = load_waveform_sources([waveform], catalog, waveform_directory)
    write_simulation(settings, artifacts, load_network(network), source, output)
    print(f"Wrote {settings.duration} s with {settings.injections} injection(s) to {output}")

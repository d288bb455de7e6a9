from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def generate_dataset(
    config: Annotated[Path, Argument(help="A training config; its network, signals and noise are used.")],
    output: Annotated[Path, Option(help="A new HDF5 file.")],
    seed: Annotated[int | None, Option(help="The random seed, overriding the config's.")] = None,
) -> None:
    """Generate a training set of phenomenological signals and whitened noise."""
    from muse_offline.datasets.dataset import make_dataset
    from muse_offline.training.config import TrainConfig

    make_dataset(TrainConfig.from_toml(config).with_overrides(seed=seed).dataset, output)
    print(f"Wrote the dataset. Next: muse train {config} --dataset {output} --output RUN")

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from muse_online.cli.flags import add_flags, create_settings_flags
from muse_online.errors import require_extra


@add_flags(partial(create_settings_flags, "device"))
def train_model(
    config: Annotated[Path, Argument(help="A training config, such as configs/train-quick.toml.")],
    output: Annotated[Path, Option(help="A new directory for the run, or an unfinished run to resume.")],
    dataset: Annotated[
        Path | None, Option(help="A file from `muse dataset`. Default: generated from the config.")
    ] = None,
    init: Annotated[Path | None, Option(help="A finished run that provides the initial weights.")] = None,
    threads: Annotated[
        int | None, Option(min=1, max=1024, help="The number of CPU threads. Default: one for each core.")
    ] = None,
    **flags: Any,
) -> None:
    """Train a network, generating its dataset if none is given."""
    from muse_offline.training.config import TrainConfig
    from muse_online.config.settings import Settings

    train_config = TrainConfig.from_toml(config)
    with require_extra("train"):
        import torch

        from muse_offline.training import run

    if threads:
        torch.set_num_threads(threads)
    run.run_training(train_config, output, dataset, init, Settings.from_flags(**flags).device)
    print(f"Trained. Next: muse export {output} --output BUNDLE")

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from muse_online.errors import require_extra


def export_run(
    run: Annotated[Path, Argument(help="A finished training run.")],
    output: Annotated[Path, Option(help="A new directory for the bundle.")],
) -> None:
    """Export a training run as an ONNX bundle, and verify it against PyTorch."""
    with require_extra("train"):
        from muse_offline.training.export import export_bundle

    difference = export_bundle(run, output)
    print(f"Exported; logits agree with PyTorch to {difference:.0e}. Next: muse calibrate {output} --output BUNDLE")

from typing import Annotated

from typer import Argument


def describe_models(
    model: Annotated[str | None, Argument(help="A bundle's directory or a shipped model's name.")] = None,
) -> None:
    """Describe one model, or all shipped models."""
    from muse_online.inference.shipped import list_shipped_models, load_model
    from muse_online.report.model_summary import format_model_summary

    names = [model] if model else list_shipped_models()
    print("\n\n".join(format_model_summary(load_model(name)) for name in names))

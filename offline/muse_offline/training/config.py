"""The TOML file that `muse dataset` and `muse train` read."""

import itertools
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, SerializeAsAny, ValidationInfo, field_validator, model_validator

from muse_offline.datasets.config import DatasetConfig, SnrFloor
from muse_online.inference.bundle import ModelName
from muse_online.utils.schema import AnyCase, Schema

BatchSize = Annotated[int, Field(ge=2, le=4096, multiple_of=2)]

_STREAMING_WINDOW_STEPS = (4, 8)  # Multiples of the streaming network's COLUMNS_PER_STEP.


class TrainingSettings(Schema):
    """The settings that both recipes have."""

    learning_rate: PositiveFloat = 6e-3
    batch_size: BatchSize = 64
    epoch_examples: int = Field(16_384, ge=2)
    """Examples per epoch. A checkpoint is written after each epoch."""
    validation_examples: int = Field(4096, ge=64, le=65_536)


class StreamingSettings(TrainingSettings):
    """The streaming recipe. An example is one signal, with a proportional amount of noise and glitches."""

    batch_size: Annotated[int, Field(ge=16, le=4096, multiple_of=8)] = 64
    epochs: int = Field(32, ge=1)
    snr_range: tuple[PositiveFloat, PositiveFloat] = (8, 22)
    """The log-uniform range of network SNR for three quarters of the signals. The rest are louder."""
    glitch_weight: float = Field(1.2, ge=0)
    """The loss weight of a glitch that is not vetoed, relative to a signal that is."""

    @field_validator("snr_range")
    @classmethod
    def _check_snr_range(cls, snr_range: tuple[float, float]) -> tuple[float, float]:
        min_snr, max_snr = snr_range
        if min_snr > max_snr:
            raise ValueError(f"must be in ascending order, got [{min_snr:g}, {max_snr:g}]")
        return snr_range


class PaperSettings(TrainingSettings):
    """The paper's recipe. An example is one window, and half of the examples contain a signal."""

    learning_rate: PositiveFloat = 1e-3
    curriculum: tuple[PositiveFloat, ...] = (40, 30, 20, 15, 12, 10, 8)
    """Edges of the SNR bins. Each stage adds the next fainter bin, and the last bin ends at `snr_floor`."""
    snr_floor: SnrFloor = 0
    """Excludes the dataset's signals of lower network SNR."""
    positive_weight: PositiveFloat = 1.0
    """The weight of the signal class in the binary cross-entropy."""
    stage_epochs: int = Field(200, ge=1)
    """The maximum number of epochs in each stage but the last."""
    final_epochs: int = Field(200, ge=1)
    """The maximum number of epochs in the last stage, which uses every bin."""
    early_stop_epochs: int = Field(30, ge=1, alias="patience")
    """The minimum number of epochs from a stage's best epoch to its early stop."""
    tolerance: float = Field(1e-3, ge=0)
    """A stage stops early only if its validation loss differs from its best by less than this."""
    plateau_epochs: int = Field(5, ge=0, alias="plateau_patience")
    """The learning rate is reduced after more than this many epochs without a lower validation loss."""
    plateau_factor: float = Field(0.5, gt=0, lt=1)
    """The factor by which the learning rate is reduced."""


class SweepConfig(Schema):
    """Values that override those under [training]. Each combination is one trial."""

    learning_rate: tuple[PositiveFloat, ...] = ()
    batch_size: tuple[BatchSize, ...] = ()
    positive_weight: tuple[PositiveFloat, ...] = ()
    snr_floor: tuple[SnrFloor, ...] = ()

    @property
    def swept_values(self) -> dict[str, tuple[float, ...]]:
        """The values of each setting that has any."""
        return {key: values for key, values in self if values}


class TrainConfig(DatasetConfig):
    """A complete training config."""

    name: ModelName
    description: str = ""
    recipe: Annotated[Literal["streaming", "paper"], AnyCase] = "streaming"
    training: SerializeAsAny[TrainingSettings] = Field(default_factory=dict, validate_default=True)
    sweep: SweepConfig = SweepConfig()

    @field_validator("training", mode="before")
    @classmethod
    def _parse_recipe_settings(cls, values: Any, info: ValidationInfo) -> TrainingSettings:
        settings_class = PaperSettings if info.data.get("recipe") == "paper" else StreamingSettings
        return settings_class.model_validate(values, by_alias=True, by_name=False)

    @model_validator(mode="after")
    def _check_recipe_compatibility(self) -> Self:
        for key in self.sweep.swept_values:
            if key not in type(self.training).model_fields:
                raise ValueError(f"sweep.{key} is not a setting of the {self.recipe} recipe")
        window_step = self.conditioning.window_step
        if self.recipe == "streaming" and window_step not in _STREAMING_WINDOW_STEPS:
            raise ValueError(f"conditioning.window_step must be 4 or 8 in the streaming recipe, got {window_step}")
        return self

    @property
    def dataset(self) -> DatasetConfig:
        """The settings that determine the dataset."""
        return DatasetConfig(**{key: getattr(self, key) for key in DatasetConfig.model_fields})

    @property
    def trials(self) -> list[TrainingSettings]:
        """The settings of each trial. Without a sweep there is one."""
        swept_values = self.sweep.swept_values
        return [
            self.training.with_overrides(**dict(zip(swept_values, combination, strict=True)))
            for combination in itertools.product(*swept_values.values())
        ]

"""The settings of `muse run` and `muse scan`. Their flags, help and reference page are generated from these models."""

from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, SecretStr, ValidationInfo, field_validator

from muse_online.core.rates import DEFAULT_SLIDE_COUNT, MAX_SLIDE_COUNT, ONE_PER_DAY_HZ
from muse_online.frames.gwosc import GWOSC_HOST, GwoscRequest, is_event_name
from muse_online.frames.quality import parse_state_channels
from muse_online.inference.device import Device
from muse_online.utils.schema import AnyCase, ConfigPath, Schema

_SUPERNOVA_TOPICS = (
    "gcn.classic.voevent.SNEWS",
    "gcn.notices.snews2.coincidence",
    "gcn.notices.superk.sn_alert",
    "gcn.classic.voevent.SK_SN",
)


class SearchSettings(Schema):
    paths: tuple[ConfigPath, ...] = ()
    """Frame or text files, directories, LAL caches or FFL lists."""
    gwosc: GwoscRequest | None = None
    """Open data to fetch instead of paths: an event's name, or a start and an end in GPS or UTC."""
    gwosc_host: str = GWOSC_HOST
    """The GWOSC server, or a mirror of it."""
    segments: ConfigPath | None = None
    """A segment list. Only its segments are searched, and the time between them counts as `missing`."""
    channels: tuple[str, ...] = ()
    """Strain channels, where the frames have several, and for Arrakis."""
    state_channels: Annotated[dict[str, int], BeforeValidator(parse_state_channels)] = {}
    """State channels, as NAME or NAME=BITS, that must be present with those bits set for strain to be searched.

    BITS is 3 by default, or 1027 for Virgo. If none is named, the standard state vectors apply where frames have them.
    """
    model: str | None = None
    """A bundle's directory or a shipped model's name. By default, it is chosen from the data's detectors."""
    device: Annotated[Device, AnyCase] = Device.AUTO
    """`cpu`; `cuda`, which is an error if CUDA cannot be loaded; or `auto`, which uses CUDA if it can."""
    alert_far_hz: float = Field(ONE_PER_DAY_HZ, gt=0)
    """The false-alarm rate, in Hz, at or below which a trigger is `significant`. By default, 1/day."""
    slides: int | None = Field(
        None,
        ge=0,
        le=MAX_SLIDE_COUNT,
        description=f"The number of time slides: by default {DEFAULT_SLIDE_COUNT}, or 0 for a model of the paper's "
        "recipe. With 0, false-alarm rates come from the model's calibration.",
    )
    background: ConfigPath | None = None
    """A scan's output or a daemon's state directory, whose background is extended or, with 0 slides, used as it is."""

    @field_validator("model")
    @classmethod
    def _resolve_bundle_path(cls, model: str | None, info: ValidationInfo) -> str | None:
        config_directory = info.context
        if model and config_directory and (config_directory / model).is_dir():
            return str(config_directory / model)
        return model


class Settings(SearchSettings):
    stride: float = Field(1.0, ge=1 / 16, le=64, multiple_of=1 / 16)
    """The stride of a replay, in seconds: a multiple of 1/16."""
    speed: float = Field(0.0, ge=0)
    """The replay speed as a multiple of real time; 0 is unthrottled. Time with no data in any detector is skipped."""
    state: ConfigPath | None = None
    """The daemon's state directory. By default it is under `muse-state/`: one for each live source, or a new one."""
    background_days: float = Field(2.0, gt=0, le=366)
    """Days of the latest data that the daemon's background retains."""
    chunk_s: int | None = Field(None, alias="piece", ge=32, le=1 << 20, multiple_of=32)
    """Seconds of data in each chunk of a scan. By default 16,384, or 4096 with a scheduler."""
    workers: int | None = Field(None, ge=1, le=1024)
    """The number of local worker processes. By default one for each core, up to 8."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers are used instead of local ones."""
    host: str = Field("127.0.0.1", min_length=1)
    """The address to listen on. Any but a loopback address requires `MUSE_TOKEN`."""
    port: int = Field(8000, ge=0, le=65535)
    """The HTTP port; 0 selects a free one."""
    watch: bool = False
    """Watch the directories for live frames. `speed` and `stride` do not apply."""
    arrakis: str | None = None
    """The URL of an Arrakis server to stream the channels from."""
    max_wait: float = Field(10.0, gt=0, le=600)
    """The timeout, in seconds, for a frame that is missing from a detector's sequence."""
    max_lag: float = Field(120.0, gt=0, le=600)
    """How late a detector's frames can be, in seconds, and still be searched together with the others'."""
    keep_days: float = Field(30.0, gt=0)
    """Days to retain scores, images and evidence. Those of significant triggers and of notices never expire."""
    evidence_mb: float = Field(1000.0, ge=0)
    """The maximum total size, in MB, of other triggers' evidence files."""
    strain_buffer_mb: float = Field(2000.0, ge=0, le=65536)
    """MB of recent strain kept on disk for notices' evidence. 2000 MB is 78 minutes of three detectors at 16384 Hz."""
    webhooks: tuple[SecretStr, ...] = ()
    """URLs that significant triggers are posted to, signed with `MUSE_WEBHOOK_SECRET`."""
    kafka: dict[str, SecretStr] = {}
    """librdkafka properties of the consumer of neutrino notices. GCN needs none."""
    notice_topics: tuple[str, ...] = Field(_SUPERNOVA_TOPICS, min_length=1)
    """The Kafka topics of those notices."""

    @field_validator("webhooks")
    @classmethod
    def _check_webhook_urls(cls, urls: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        for url in urls:
            parts = urlsplit(url.get_secret_value())
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("each must be an http or https URL")
        return urls

    @property
    def is_live(self) -> bool:
        return self.watch or bool(self.arrakis)

    @classmethod
    def from_flags(cls, config: Path | None = None, **flags: Any) -> Self:
        """Read the TOML file `config`, if given, and override it with the flags that are not None."""
        if flags.get("gwosc") and not is_event_name(flags["gwosc"]):  # it takes one value, so the rest arrive as paths
            flags |= {"gwosc": [flags["gwosc"], *(flags.get("paths") or ())], "paths": None}
        settings = cls.from_toml(config) if config else cls()
        if flags.get("gwosc") or flags.get("paths"):  # either one replaces the config's data source
            settings = settings.model_copy(update={"gwosc": None, "paths": ()})
        return settings.with_overrides(**flags)

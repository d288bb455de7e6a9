from functools import partial
from typing import Any

from muse_online.cli.flags import ConfigOption, add_flags, create_settings_flags

SEARCH_FIELDS = (
    "paths",
    "gwosc",
    "segments",
    "model",
    "channels",
    "state_channels",
    "device",
    "slides",
    "background",
    "alert_far_hz",
)
_DAEMON_FIELDS = (
    "watch",
    "arrakis",
    "max_wait",
    "max_lag",
    "speed",
    "stride",
    "state",
    "host",
    "port",
    "background_days",
    "webhooks",
)


@add_flags(partial(create_settings_flags, *SEARCH_FIELDS, *_DAEMON_FIELDS))
def run_daemon(config: ConfigOption = None, **flags: Any) -> None:
    """Run the daemon on live or replayed frames, and serve its triggers over HTTP."""
    from muse_online.config.settings import Settings
    from muse_online.daemon import app

    app.run_daemon(Settings.from_flags(config, **flags))

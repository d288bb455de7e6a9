"""The daemon's secrets. They come from the environment, which other users cannot list as they can a command line."""

import ipaddress
import os
from typing import NamedTuple

from muse_online.config.settings import Settings
from muse_online.errors import MuseError

_TOKEN_VARIABLE = "MUSE_TOKEN"
_WEBHOOK_SECRET_VARIABLE = "MUSE_WEBHOOK_SECRET"
GCN_CLIENT_ID_VARIABLE = "MUSE_GCN_CLIENT_ID"
GCN_CLIENT_SECRET_VARIABLE = "MUSE_GCN_CLIENT_SECRET"


class Secrets(NamedTuple):
    http_token: str
    webhook_secret: str
    gcn_client_id: str
    gcn_client_secret: str


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def read_secrets(settings: Settings) -> Secrets:
    """Read the secrets, and raise `MuseError` if `settings` require one that is not set."""
    http_token = _read_variable(_TOKEN_VARIABLE)
    webhook_secret = _read_variable(_WEBHOOK_SECRET_VARIABLE)
    if not http_token and not is_loopback(settings.host):
        raise MuseError(f"listening on {settings.host} needs a token; set {_TOKEN_VARIABLE}")
    if settings.webhooks and not webhook_secret:
        raise MuseError(f"webhooks are signed; set {_WEBHOOK_SECRET_VARIABLE}")
    return Secrets(
        http_token, webhook_secret, _read_variable(GCN_CLIENT_ID_VARIABLE), _read_variable(GCN_CLIENT_SECRET_VARIABLE)
    )


def _read_variable(name: str) -> str:
    return os.environ.get(name, "").strip()

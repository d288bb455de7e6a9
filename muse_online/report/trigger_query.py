"""Query triggers, in time order, from a daemon, a state directory or a scan's output."""

import logging
import math
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from muse_online.core.gps_time import parse_time
from muse_online.core.trigger import Trigger
from muse_online.errors import MuseError
from muse_online.store.database import DATABASE_FILE, DatabaseReader
from muse_online.store.recovery import find_recovery_files
from muse_online.store.trigger_files import TRIGGERS_FILE, read_trigger_file
from muse_online.store.triggers import iterate_stored_triggers

log = logging.getLogger(__name__)

_PAGE_SIZE = 1000
_TIMEOUT_S = 30


def query_triggers(source: str, start: str | None, end: str | None, max_far_hz: float | None) -> Iterator[Trigger]:
    try:
        start_gps = parse_time(start) if start else -math.inf
        end_gps = parse_time(end) if end else math.inf
    except ValueError as error:
        raise MuseError(str(error)) from None
    if source.lower().startswith(("http://", "https://")):
        parameters = {"start": start, "end": end, "max_far": max_far_hz, "limit": _PAGE_SIZE}
        return _request_triggers(source.rstrip("/"), parameters)
    directory = Path(source)
    far_limit_hz = math.inf if max_far_hz is None else max_far_hz
    if (directory / DATABASE_FILE).is_file():
        for path in find_recovery_files(directory):
            log.warning("The results in %s are not listed until a daemon starts with --state %s", path, directory)
        return iterate_stored_triggers(DatabaseReader(directory), start_gps, end_gps, far_limit_hz)
    if (directory / TRIGGERS_FILE).is_file():
        return (
            trigger
            for trigger in read_trigger_file(directory / TRIGGERS_FILE)
            if start_gps <= trigger.gps_time < end_gps and trigger.far_hz <= far_limit_hz
        )
    raise MuseError(f"{source}: neither a daemon's URL, a state directory nor a scan's output")


def _request_triggers(url: str, parameters: dict[str, str | float | None]) -> Iterator[Trigger]:
    import requests

    with requests.Session() as session:
        session.trust_env = url.lower().startswith("https")  # a proxy would see the token in plain HTTP
        if token := os.environ.get("MUSE_TOKEN", "").strip():
            session.headers["Authorization"] = f"Bearer {token}"
        while True:
            try:
                response = session.get(f"{url}/triggers", params=parameters, timeout=_TIMEOUT_S)
                if response.status_code == requests.codes.unauthorized:
                    raise MuseError(f"{url}: set MUSE_TOKEN to the daemon's token")
                page = response.json()
                triggers = [Trigger(**fields) for fields in page["triggers"]]
                parameters["cursor"] = page["next_cursor"]
            except (requests.RequestException, LookupError, TypeError, RecursionError, ValidationError) as error:
                raise MuseError(f"{url}: no response from a MUSE daemon ({type(error).__name__})") from None
            yield from triggers
            if not parameters["cursor"]:
                return

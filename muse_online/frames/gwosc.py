"""Download 4096 Hz HDF5 strain from the Gravitational Wave Open Science Center (GWOSC) to a local cache."""

import hashlib
import json
import logging
import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

from pydantic import BeforeValidator

from muse_online.core.gps_time import TIME_PATTERN, gps_to_utc, parse_time
from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.errors import MuseError
from muse_online.frames.formats.detection import list_recordings
from muse_online.frames.messages import format_read_error
from muse_online.utils.atomic_files import lock_file, write_durably
from muse_online.utils.progress import track_progress
from muse_online.utils.schema import read_json

if TYPE_CHECKING:
    from requests import Response

log = logging.getLogger(__name__)
GWOSC_HOST = "https://gwosc.org"
GWOSC_DETECTORS = ("H1", "L1", "V1")
"""The detectors that are fetched if no model is named."""
_PUBLISHED_DETECTORS = ("G1", "H1", "H2", "K1", "L1", "V1")
_MAX_SPAN_DAYS = 31
_EVENT_PATTERN = re.compile(r"[A-Z]+\d[\w.]*(-V\d+)?")
_FILE_NAME_PATTERN = re.compile(r"\w-(?P<detector>\w\d)_[\w.-]+")
_CHUNK_BYTES = 2**20
_TIMEOUT_S = 60
_MAX_CONSECUTIVE_FAILURES = 3
_TRANSIENT_STATUS_CODES = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.INTERNAL_SERVER_ERROR,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)
_MAX_STATUS_RETRIES = 8
_MAX_RETRY_DELAY_S = 900


def is_event_name(text: str) -> bool:
    """Return whether `text` is a name such as GW150914, as opposed to the beginning of a time span."""
    return bool(_EVENT_PATTERN.fullmatch(text.strip().upper())) and not re.match(TIME_PATTERN, text.strip())


def _parse_request(value: Any) -> str | tuple[float, float]:
    if isinstance(value, str) and is_event_name(value):
        return re.sub(r"-V(?=\d+$)", "-v", value.strip().upper())
    fields = [str(field) for field in value] if isinstance(value, list | tuple) else [str(value)]
    if len(fields) != 2:  # both times are in one string, or the shell has split them at their spaces
        words = " ".join(fields).split()
        fields = re.findall(rf"{TIME_PATTERN}(?!\S)|\S+", " ".join(words))
    if len(fields) < 2:
        raise ValueError("expected an event name, such as GW150914, or a start and an end time")
    start, end, *extra_times = map(parse_time, fields)
    if extra_times:
        raise ValueError(f"expected a start and an end time; got {len(fields)} times")
    if not 0 < end - start <= _MAX_SPAN_DAYS * SECONDS_PER_DAY:
        raise ValueError(f"the end must come after the start, and within {_MAX_SPAN_DAYS} days of it")
    return start, end


GwoscRequest = Annotated[str | tuple[float, float], BeforeValidator(_parse_request)]
"""An event name, or a GPS start and end."""


def select_gwosc_detectors(aliases_by_detector: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the names and aliases of a model's detectors under which GWOSC publishes strain."""
    names = [name for detector, aliases in aliases_by_detector.items() for name in (detector, *aliases)]
    if published_names := [name for name in names if name in _PUBLISHED_DETECTORS]:
        return published_names
    raise MuseError(
        f"GWOSC has strain of {', '.join(_PUBLISHED_DETECTORS)}, but the model is for {', '.join(aliases_by_detector)}"
    )


def fetch_strain_files(request: GwoscRequest, detectors: Sequence[str], host: str) -> list[Path]:
    """Return the 4096 s files of an event, or those that overlap a span. A repeated `request` works offline."""
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "muse", urlsplit(host).netloc)
    request_hash = hashlib.sha256(f"{request} {list(detectors)}".encode()).hexdigest()[:16]
    listing_path = cache_directory / f"{request_hash}.json"
    if listing_path.exists():
        cached_paths = [cache_directory / name for name in read_json(listing_path)]
        if all(path.exists() for path in cached_paths):
            return cached_paths

    urls_by_name = _find_strain_files(request, detectors, host)
    cache_directory.mkdir(parents=True, exist_ok=True)
    for number, (name, url) in enumerate(urls_by_name.items(), 1):
        if not (cache_directory / name).exists():
            log.info("Fetching %s into %s (%d of %d)", name, cache_directory, number, len(urls_by_name))
            _download_file(url, cache_directory / name)
    write_durably(listing_path, json.dumps(list(urls_by_name)).encode())
    return [cache_directory / name for name in urls_by_name]


def _find_strain_files(request: GwoscRequest, detectors: Sequence[str], host: str) -> dict[str, str]:
    """Return the URLs of the files of `detectors`, by file name. Raise MuseError if there are none."""
    urls_by_name = {}
    for url in _query_strain_urls(request, detectors, host.rstrip("/")):
        name = Path(urlsplit(url).path).name
        if (match := _FILE_NAME_PATTERN.fullmatch(name)) and match["detector"] in detectors:
            urls_by_name[name] = url
    if not urls_by_name:
        scope = f"for {request}" if isinstance(request, str) else "between GPS {:.0f} and {:.0f}".format(*request)
        raise MuseError(f"{host} has no {' or '.join(detectors)} strain {scope}")
    return urls_by_name


def _query_strain_urls(request: GwoscRequest, detectors: Sequence[str], host: str) -> list[str]:
    # Imported lazily, here and below, to keep the start-up time of other commands low.
    import requests
    from gwosc.api.v2 import fetch_run_strain_files
    from gwosc.datasets import event_gps
    from gwosc.locate import get_event_urls
    from tenacity import RetryError

    try:
        if isinstance(request, str):
            gps = event_gps(request, host=host)
            log.info("%s is at GPS %s, %s", request, gps, gps_to_utc(gps))
            return list(get_event_urls(request, duration=4096, host=host))
        start, end = request
        query = {"start": start, "end": math.ceil(end), "sample_rate": 4096, "host": host}
        return [file["hdf5_url"] for name in detectors for file in fetch_run_strain_files(detector=name, **query)]
    except RetryError as error:  # the client has already waited as `Retry-After` specifies, and retried
        attempt = error.last_attempt
        reason = "the request timed out" if attempt.failed else _format_status(attempt.result())
        reason += f" after {attempt.attempt_number} attempts; repeat the command later"
    except requests.HTTPError as error:
        assert error.response is not None
        if isinstance(request, str) and error.response.status_code == HTTPStatus.NOT_FOUND:
            raise MuseError(f"{host} has no event named {request}") from None
        reason = _format_status(error.response)
    except requests.ConnectionError:
        reason = "the connection failed"
    except (requests.RequestException, ValueError, LookupError, TypeError, RecursionError) as error:
        reason = str(error)
    raise MuseError(f"cannot list the strain files at {host}: {reason}")


def _format_status(response: Response) -> str:
    return f"HTTP {response.status_code} {response.reason}"


def _download_file(url: str, path: Path) -> None:
    """Download `url` to a partial file, validate it, and rename it to `path`."""
    partial_path = path.with_name(f".{path.name}.part")
    with lock_file(partial_path, f"{path}: another command is fetching it"):
        _download_with_retries(url, partial_path)
        try:
            list_recordings(partial_path)
        except (OSError, ValueError) as error:
            partial_path.unlink()
            raise MuseError(f"{url}: {format_read_error(error)}") from None
        partial_path.replace(path)


def _download_with_retries(url: str, partial_path: Path) -> None:
    """Resume from the end of `partial_path`, which is safe because GWOSC files are immutable."""
    import requests

    failure_count = 0
    status_retry_count = 0
    while True:
        offset = partial_path.stat().st_size
        try:
            _download_from_offset(url, partial_path, offset)
            return
        except requests.HTTPError as error:
            assert error.response is not None
            _wait_before_retry(url, error.response, status_retry_count)
            status_retry_count += 1
        except requests.RequestException as error:
            made_progress = partial_path.stat().st_size > offset
            failure_count = 0 if made_progress else failure_count + 1
            if failure_count >= _MAX_CONSECUTIVE_FAILURES:
                raise MuseError(f"cannot fetch {url} ({type(error).__name__}); repeat the command to resume") from None


def _wait_before_retry(url: str, response: Response, retry_count: int) -> None:
    """Sleep for the `Retry-After` of `response`, or back off exponentially. Raise MuseError if a retry is useless."""
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    status = _format_status(response)
    if response.status_code not in _TRANSIENT_STATUS_CODES:
        raise MuseError(f"cannot fetch {url}: {status}")
    if retry_count == _MAX_STATUS_RETRIES:
        raise MuseError(f"cannot fetch {url}: {status} after {retry_count + 1} attempts; repeat the command to resume")
    try:
        delay_s = Retry().parse_retry_after(response.headers.get("Retry-After", ""))
    except InvalidHeader:
        delay_s = 2**retry_count
    if delay_s > _MAX_RETRY_DELAY_S:
        raise MuseError(
            f"cannot fetch {url}: {status} with Retry-After {response.headers['Retry-After']}, "
            f"above the limit of {_MAX_RETRY_DELAY_S} s; repeat the command later to resume"
        )
    log.warning("%s: %s; retrying in %.0f s", url, status, delay_s)
    time.sleep(delay_s)


def _download_from_offset(url: str, partial_path: Path, offset: int) -> None:
    """Append the bytes from `offset` on to `partial_path`, or overwrite it if the server ignores `Range`."""
    import requests

    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_S) as response:
        if response.status_code == HTTPStatus.RANGE_NOT_SATISFIABLE:  # the file is already complete
            return
        response.raise_for_status()
        chunk_count = int(response.headers.get("Content-Length", 0)) / _CHUNK_BYTES
        with partial_path.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
            file.writelines(track_progress(response.iter_content(_CHUNK_BYTES), "Fetching", chunk_count or None))

"""`/segments`, `/lookback` and `/notices`: what was searched at a given time."""

import math
from collections import defaultdict
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, HTTPException, Query, Request, Response

from muse_online.alerts.lookback import DEFAULT_WINDOW_S, MAX_WINDOW_S, Lookback, Segment, compute_lookback
from muse_online.alerts.notice_formats import MAX_NOTICE_BYTES
from muse_online.alerts.notices import NoticeReport, make_notice_report, receive_notice
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.notice import Notice
from muse_online.search.livetime import SEARCHED
from muse_online.server.routes.common import (
    NOT_FOUND_RESPONSE,
    EndQuery,
    LimitQuery,
    Responses,
    StartQuery,
    StateDependency,
    make_validation_error,
    parse_time_query,
    require_found,
    send_evidence_file,
)
from muse_online.utils.schema import Schema

router = APIRouter()
_SEGMENT_PAGE_SIZE = 10_000
_NOTICE_BODY = {"required": True, "content": {"application/json": {"schema": {}}, "application/xml": {"schema": {}}}}
_NOTICE_ERRORS: Responses = {413: {"description": "Too large"}, 422: {"description": "Not a notice"}}


class Segments(Schema):
    """Each segment has a `start`, an `end` and a `state`."""

    segments: list[Segment]
    """The segments that were searched."""
    lost: list[Segment]
    """The other segments, whose `state` is the reason."""
    livetime_s: float
    """The total time searched, on this page."""
    lost_s: dict[str, float]
    """The total time lost for each reason, on this page."""
    next_start: float | None
    """The `start` of the next page, if there is one."""


@router.get("/segments")
def get_segments(state: StateDependency, start: StartQuery = None, end: EndQuery = None) -> Segments:
    """All time from the daemon's first sample to its last, as searched or lost segments."""
    first_sample = parse_time_query("start", start, -math.inf) * SAMPLE_RATE
    end_sample = parse_time_query("end", end, math.inf) * SAMPLE_RATE
    rows = state.timeline.read_segments(first_sample, end_sample, limit=_SEGMENT_PAGE_SIZE + 1)
    segments = list(map(Segment.from_segment, rows))
    page = segments[:_SEGMENT_PAGE_SIZE]
    durations_s = defaultdict[str, float](float)
    for segment in page:
        durations_s[segment.state] += segment.end - segment.start
    return Segments(
        segments=[segment for segment in page if segment.state == SEARCHED],
        lost=[segment for segment in page if segment.state != SEARCHED],
        livetime_s=durations_s.pop(SEARCHED, 0),
        lost_s=durations_s,
        next_start=segments[-1].start if len(segments) > _SEGMENT_PAGE_SIZE else None,
    )


@router.get("/lookback")
def get_lookback(
    state: StateDependency,
    time: Annotated[str, Query(description="GPS seconds or UTC", min_length=1, max_length=64)],
    window: Annotated[float, Query(description="Seconds on each side", ge=0.25, le=MAX_WINDOW_S)] = DEFAULT_WINDOW_S,
) -> Lookback:
    """Whether a time was searched, and the p-value of its loudest score against off-source time."""
    return compute_lookback(state, parse_time_query("time", time, 0), window)


@router.post("/lookback", openapi_extra={"requestBody": _NOTICE_BODY}, responses=_NOTICE_ERRORS)
async def post_notice(state: StateDependency, request: Request) -> NoticeReport:
    """Submit a SNEWS notice, as VOEvent or JSON. It is stored, with the strain and scores around its time."""
    content = await _read_notice_body(request)
    try:
        notice = await to_thread.run_sync(receive_notice, state, content)
    except ValueError as error:
        raise make_validation_error(["body"], ascii(str(error))[1:-1]) from None
    return await to_thread.run_sync(make_notice_report, state, notice)


@router.get("/notices")
def list_notices(state: StateDependency, limit: LimitQuery = 100) -> list[Notice]:
    """Neutrino notices, newest first."""
    return state.notices.read_latest_notices(limit)


@router.get("/notices/{notice_id}", responses=NOT_FOUND_RESPONSE)
def get_notice(state: StateDependency, notice_id: str) -> NoticeReport:
    """One notice, with its current look-back."""
    return make_notice_report(state, require_found(state.notices.get_notice(notice_id), "no such notice"))


@router.get("/notices/{notice_id}/evidence.h5", response_class=Response, responses=NOT_FOUND_RESPONSE)
def get_notice_evidence(state: StateDependency, notice_id: str) -> Response:
    """The strain and PSDs around the notice's time."""
    return send_evidence_file(state, require_found(state.notices.get_notice(notice_id), "no such notice").id)


async def _read_notice_body(request: Request) -> bytes:
    size_error = HTTPException(413, f"a notice can have at most {MAX_NOTICE_BYTES} bytes")
    if int(request.headers.get("content-length", 0)) > MAX_NOTICE_BYTES:
        raise size_error
    content = b""
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_NOTICE_BYTES:
            raise size_error
    return content

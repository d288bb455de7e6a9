"""`/triggers`: queries, the event stream, and each trigger's files."""

import json
import math
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel

from muse_online.core.gps_time import parse_time
from muse_online.core.trigger import Trigger
from muse_online.report.whitened_strain import WhitenedStrain, describe_whitened_strain
from muse_online.server.event_stream import EventStreams
from muse_online.server.routes.common import (
    NOT_FOUND_RESPONSE,
    EndQuery,
    LimitQuery,
    StartQuery,
    StateDependency,
    make_validation_error,
    parse_time_query,
    require_found,
    send_evidence_file,
)
from muse_online.store.triggers import SortKey

router = APIRouter(prefix="/triggers")
_MAX_CHANGE_NUMBER = 2**62


class TriggerPage(BaseModel):
    triggers: list[Trigger]
    next_cursor: str | None


@router.get("", response_model=TriggerPage)
def list_triggers(
    state: StateDependency,
    start: StartQuery = None,
    end: EndQuery = None,
    max_far: Annotated[float | None, Query(description="The maximum `far_hz`", ge=0)] = None,
    limit: LimitQuery = 100,
    cursor: Annotated[str | None, Query(description="The previous page's `next_cursor`", max_length=256)] = None,
    order: Annotated[Literal["oldest", "newest"], Query(description="`oldest` or `newest` first")] = "oldest",
) -> Response:
    """A page of triggers in time order, as `triggers` and `next_cursor`."""
    after = parse_time_query("start", start, -math.inf), ""
    before = parse_time_query("end", end, math.inf), ""
    newest_first = order == "newest"
    if cursor and newest_first:
        before = min(before, _parse_cursor(cursor))
    elif cursor:
        after = max(after, _parse_cursor(cursor))
    max_far_hz = math.inf if max_far is None else max_far
    rows = state.triggers.read_page(after, before, max_far_hz, limit + 1, newest_first=newest_first)
    next_cursor = f"{rows[limit - 1].gps_time!r}_{rows[limit - 1].id}" if len(rows) > limit else None
    triggers_json = ",".join(row.json for row in rows[:limit])  # as stored, since parsing them would dominate the cost
    page_json = f'{{"triggers":[{triggers_json}],"next_cursor":{json.dumps(next_cursor)}}}'
    return Response(page_json, media_type="application/json")


async def _open_event_stream(
    request: Request,
    state: StateDependency,
    last_event_id: Annotated[int | None, Header(ge=0, le=_MAX_CHANGE_NUMBER)] = None,
    after: Annotated[
        int | None, Query(description="As Last-Event-ID; 0 is the beginning", ge=0, le=_MAX_CHANGE_NUMBER)
    ] = None,
) -> AsyncIterator[AsyncIterator[ServerSentEvent]]:
    """Check the stream limit and fix the starting point before the response's headers are sent."""
    streams: EventStreams = request.app.state.event_streams
    starting_points = last_event_id, after, state.triggers.latest_change_number
    with streams.reserve_stream():
        yield streams.iterate_events(next(number for number in starting_points if number is not None))


@router.get("/stream", response_class=EventSourceResponse, responses={429: {"description": "Too many streams"}})
async def stream_triggers(
    events: Annotated[AsyncIterator[ServerSentEvent], Depends(_open_event_stream)],
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events: a trigger each time it is created or changed, from now or after an event's id."""
    async for event in events:
        yield event


@router.get("/{trigger_id}", responses=NOT_FOUND_RESPONSE)
def get_trigger(state: StateDependency, trigger_id: str) -> Trigger:
    """One trigger."""
    return require_found(state.triggers.get_trigger(trigger_id), "no such trigger")


@router.get("/{trigger_id}/spectrogram.png", response_class=Response, responses=NOT_FOUND_RESPONSE)
def get_spectrogram(state: StateDependency, trigger_id: str) -> Response:
    """The trigger's spectrogram, 4 s by 2048 Hz. The detectors are red, green and blue, in order."""
    png = require_found(state.previews.read_image(trigger_id), "no spectrogram is stored for that trigger id")
    return Response(png, media_type="image/png")


@router.get("/{trigger_id}/whitened", responses=NOT_FOUND_RESPONSE)
def get_whitened_strain(state: StateDependency, trigger_id: str) -> WhitenedStrain:
    """Two seconds of whitened strain around the trigger."""
    trigger = get_trigger(state, trigger_id)
    error_message = f"no whitened strain is stored for trigger {trigger.id}"
    return describe_whitened_strain(trigger, require_found(state.previews.read_excerpt(trigger.id), error_message))


@router.get("/{trigger_id}/evidence.h5", response_class=Response, responses=NOT_FOUND_RESPONSE)
def get_trigger_evidence(state: StateDependency, trigger_id: str) -> Response:
    """The trigger's strain, PSDs and spectrogram, if it was or could have become significant."""
    return send_evidence_file(state, get_trigger(state, trigger_id).id)


def _parse_cursor(cursor: str) -> SortKey:
    try:
        gps_time, trigger_id = cursor.split("_")
        return parse_time(gps_time), trigger_id
    except ValueError:
        raise make_validation_error(["query", "cursor"], "not a next_cursor from this server") from None

"""Dependencies, parameters and errors that several routers share."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse

from muse_online.core.gps_time import parse_time
from muse_online.server.snapshot import DaemonSnapshot
from muse_online.store.evidence import READ_ERRORS
from muse_online.store.state import State

MAX_PAGE_SIZE = 1000
Responses = dict[int | str, dict[str, Any]]
NOT_FOUND_RESPONSE: Responses = {404: {"description": "Not found"}}
_HDF5_MEDIA_TYPE = "application/x-hdf5"


# These are coroutines so that FastAPI does not run them in its thread pool.
async def _get_state(request: Request) -> State:
    state: State = request.app.state.store
    return state


async def _get_snapshot(request: Request) -> DaemonSnapshot:
    snapshot: DaemonSnapshot = request.app.state.get_snapshot()
    return snapshot


StateDependency = Annotated[State, Depends(_get_state)]
SnapshotDependency = Annotated[DaemonSnapshot, Depends(_get_snapshot)]
StartQuery = Annotated[str | None, Query(description="GPS seconds or UTC; inclusive", max_length=64)]
EndQuery = Annotated[str | None, Query(description="GPS seconds or UTC; exclusive", max_length=64)]
LimitQuery = Annotated[int, Query(description=f"The page size, up to {MAX_PAGE_SIZE}", ge=1, le=MAX_PAGE_SIZE)]


def require_found[Item](item: Item | None, error_message: str) -> Item:
    if item is None:
        raise HTTPException(404, error_message)
    return item


def make_validation_error(location: list[str], message: str) -> HTTPException:
    """Return a 422 in the layout of FastAPI's own validation errors."""
    return HTTPException(422, [{"loc": location, "msg": message, "type": "value_error"}])


def parse_time_query(name: str, text: str | None, default: float) -> float:
    try:
        return parse_time(text) if text else default
    except ValueError as error:
        raise make_validation_error(["query", name], str(error)) from None


def send_evidence_file(state: State, subject_id: str) -> Response:
    """Send a trigger's file with its current state, even if the file on disk has not been updated yet."""
    if not state.evidence.has_file(subject_id):
        raise HTTPException(404, f"no evidence is stored for {subject_id}")
    if trigger := state.triggers.get_trigger(subject_id):
        with suppress(*READ_ERRORS):  # a corrupt file is sent as it is
            if content := state.evidence.render_updated_file(trigger):
                return Response(content, media_type=_HDF5_MEDIA_TYPE)
    return FileResponse(state.evidence.get_path(subject_id), media_type=_HDF5_MEDIA_TYPE)

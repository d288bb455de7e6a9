"""The dashboard's page, and the data that it plots."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from muse_online.server.overview import Overview, make_overview
from muse_online.server.routes.common import SnapshotDependency, StateDependency

router = APIRouter()
STATIC_DIRECTORY = Path(__file__).parents[1] / "static"
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-cache",
}


@router.get("/", response_class=Response)
async def get_dashboard() -> Response:
    """The dashboard."""
    return FileResponse(STATIC_DIRECTORY / "index.html", headers=_PAGE_HEADERS)


@router.get("/overview")
def get_overview(state: StateDependency, snapshot: SnapshotDependency) -> Overview | None:
    """The latest spectrograms, scores, ASDs and trigger rates; null before any data."""
    if snapshot.spec is None or snapshot.search is None:
        return None
    return make_overview(snapshot.spec, snapshot.search, state)

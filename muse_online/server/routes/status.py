"""`/status`, the health checks and `/metrics`."""

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from muse_online.server.routes.common import SnapshotDependency
from muse_online.server.status import Status

router = APIRouter()


@router.get("/status")
async def get_status(snapshot: SnapshotDependency) -> Status:
    """The state of the search and of each detector, and counts since the daemon started."""
    return Status.from_snapshot(snapshot)


@router.get("/healthz", responses={503: {"description": "The search has hung"}})
async def check_liveness(snapshot: SnapshotDependency) -> dict[str, str]:
    """200 while the main loop runs; 503 once it has hung for a minute. If the search fails, the daemon exits."""
    if not snapshot.is_alive():
        raise HTTPException(503, "the search has hung")
    return {"status": "ok"}


@router.get("/readyz", responses={503: {"description": "Warming up, in a gap, stalled or finished"}})
async def check_readiness(snapshot: SnapshotDependency) -> dict[str, str]:
    """200 while fresh data is being searched; 503 during warm-up, a gap or a stall, and after a replay."""
    if not snapshot.is_searching():
        raise HTTPException(503, "not searching fresh data")
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
def get_metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(generate_latest(request.app.state.metrics_registry), media_type=CONTENT_TYPE_LATEST)

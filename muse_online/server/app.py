"""The FastAPI application."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from anyio import to_thread
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from muse_online import __version__
from muse_online.server.auth import AuthMiddleware
from muse_online.server.event_stream import EventStreams
from muse_online.server.metrics import create_registry
from muse_online.server.routes import dashboard, lookback, status, triggers
from muse_online.server.snapshot import DaemonSnapshot
from muse_online.store.state import State

_WORKER_THREAD_COUNT = 2  # each one competes with the search for the GIL


def create_app(state: State, get_snapshot: Callable[[], DaemonSnapshot], token: str) -> FastAPI:
    @asynccontextmanager
    async def run_lifespan(app: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = _WORKER_THREAD_COUNT
        app.state.event_streams = EventStreams(state, asyncio.get_running_loop())
        yield

    app = FastAPIOffline(title="MUSE", version=__version__, redoc_url=None, lifespan=run_lifespan)
    app.state.store = state
    app.state.get_snapshot = get_snapshot
    app.state.metrics_registry = create_registry(get_snapshot)
    app.add_middleware(AuthMiddleware, token=token)
    for routes in triggers, lookback, status, dashboard:
        app.include_router(routes.router)
    app.mount("/dashboard", StaticFiles(directory=dashboard.STATIC_DIRECTORY))
    return app

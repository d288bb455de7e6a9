"""Trigger changes as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from anyio import to_thread
from fastapi import HTTPException
from fastapi.sse import ServerSentEvent

from muse_online.store.state import State
from muse_online.store.triggers import TriggerChange

MAX_STREAMS = 256


class EventStreams:
    """Each client reads from the store at its own pace, so a slow client accumulates no queue."""

    def __init__(self, state: State, loop: asyncio.AbstractEventLoop) -> None:
        self._state = state
        self._loop = loop
        self._change_event = asyncio.Event()
        self._stream_count = 0
        state.add_listener(self._schedule_wakeup)

    @contextmanager
    def reserve_stream(self) -> Iterator[None]:
        if self._stream_count >= MAX_STREAMS:
            raise HTTPException(429, f"the limit of {MAX_STREAMS} streams is reached")
        self._stream_count += 1
        try:
            yield
        finally:
            self._stream_count -= 1

    async def iterate_events(self, after: int) -> AsyncIterator[ServerSentEvent]:
        """Yield the changes after number `after`, until the daemon stops."""
        triggers = self._state.triggers
        # An id without data sets a client's resumption point, and dispatches no event.
        yield ServerSentEvent(comment="open", id=str(after))
        while not self._state.is_closing:
            change_event = self._change_event
            changes = triggers.get_recent_changes(after)
            if changes is None:
                changes = await to_thread.run_sync(triggers.read_changes, after)
            for change in changes:
                yield ServerSentEvent(id=str(change.number), raw_data=change.json)
                after = change.number
            if not changes:
                await change_event.wait()

    def _schedule_wakeup(self, _: list[TriggerChange]) -> None:
        if self._stream_count and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._wake_streams)

    def _wake_streams(self) -> None:
        self._change_event.set()
        self._change_event = asyncio.Event()

"""Keep one early session for each group of detectors whose frames arrive before the others'."""

from muse_online.core.subsets import make_subset
from muse_online.daemon.session import EarlySession, SearchSession, Session
from muse_online.frames.live.reorder_buffer import ReorderBuffer
from muse_online.search.spec import SearchSpec

_MIN_LEAD_S = 0.5  # frames that arrive closer together than this are searched only once
_IDLE_TIMEOUT_S = 30


class EarlySessionPool:
    def __init__(self, spec: SearchSpec, detectors: list[str], buffer: ReorderBuffer) -> None:
        """`detectors` are the data's names for the model's detectors."""
        self._spec = spec
        self._detectors = detectors
        self._buffer = buffer
        self._sessions: dict[frozenset[str], EarlySession] = {}
        self._last_lead_times: dict[frozenset[str], float] = {}

    def clear_sessions(self) -> None:
        self._sessions = {}

    def update_sessions(self, live: SearchSession, now: float) -> list[EarlySession]:
        """Fork and drop sessions to match the groups that lead `live`, and return them, largest group first."""
        leading_groups = self._buffer.find_leading_groups(live.position, _MIN_LEAD_S, now)
        if leading_groups:
            self._buffer.load_pending_recordings(live.position)
        self._last_lead_times |= dict.fromkeys(leading_groups, now)
        sessions: dict[frozenset[str], EarlySession] = {}
        for group in sorted({*self._sessions, *leading_groups}, key=len, reverse=True):
            parents: list[Session] = [live, *(session for other, session in sessions.items() if other > group)]
            parent = max(parents, key=lambda session: session.position)
            session = self._sessions.get(group)
            if session and session.position >= parent.position and now < self._last_lead_times[group] + _IDLE_TIMEOUT_S:
                sessions[group] = session
            elif group in leading_groups and self._is_searchable(group):
                sessions[group] = EarlySession(parent, group)
        self._sessions = sessions
        return list(sessions.values())

    def _is_searchable(self, group: frozenset[str]) -> bool:
        available = make_subset(name in group for name in self._detectors)
        return any(subset & available == subset for subset in self._spec.thresholds)

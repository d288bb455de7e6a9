"""Space out connections to Kafka, across restarts too, because each one uses some of GCN's token quota."""

import logging
import time

from muse_online.store.notices import ConnectionAttempts, NoticeStore

log = logging.getLogger(__name__)

INITIAL_DELAY_S = 5
MAX_DELAY_S = 600
UNRECORDED_DELAY_S = 60
"""The delay before an attempt that cannot be stored, and that a restart would therefore not count."""
_MAX_DOUBLINGS = 16


class ConnectionBackoff:
    """The delay doubles with each attempt. A different `fingerprint`, as of corrected credentials, resets it."""

    def __init__(self, store: NoticeStore, fingerprint: str) -> None:
        self._store = store
        self._attempts = store.read_connection_attempts()
        if self._attempts.fingerprint != fingerprint:
            self._attempts = ConnectionAttempts(fingerprint=fingerprint)

    def get_delay_s(self) -> float:
        """Return the time until the next attempt is allowed."""
        if not self._attempts.count:
            return 0
        delay_s = min(INITIAL_DELAY_S << min(self._attempts.count - 1, _MAX_DOUBLINGS), MAX_DELAY_S)
        elapsed_s = max(time.time() - self._attempts.latest_time, 0)  # the clock may have been set back
        return max(delay_s - elapsed_s, 0)

    def record_attempt(self) -> float:
        """Count an attempt that is about to start, and return any further delay that it needs."""
        is_stored = self._update_attempts(self._attempts.count + 1)
        return 0 if is_stored else UNRECORDED_DELAY_S

    def reset_delay(self) -> None:
        if self._attempts.count:
            self._update_attempts(0)

    def _update_attempts(self, count: int) -> bool:
        self._attempts = self._attempts.model_copy(update={"count": count, "latest_time": time.time()})
        try:
            self._store.write_connection_attempts(self._attempts)
        except OSError as error:
            log.warning("Cannot store the count of Kafka connections: %s", error)
            return False
        return True

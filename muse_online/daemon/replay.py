"""Schedule the daemon's strides from data that already exists."""

import logging
import time
from collections.abc import Iterable

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.strain import Gap, Stride
from muse_online.daemon.loop import Daemon
from muse_online.daemon.session import SessionBounds
from muse_online.inference.bundle import Bundle

log = logging.getLogger(__name__)

_STALE_MARGIN_S = 5.0  # after the next window is due


def run_replay(daemon: Daemon, bundle: Bundle, strides: Iterable[Stride], unthrottled_s: float = 0) -> None:
    """Search `strides` at the configured speed, after `unthrottled_s` of data, until they end or the daemon stops."""
    settings = daemon.settings
    session = daemon.create_session(daemon.load_model(bundle), SessionBounds())
    wall_s_per_data_s = 1 / settings.speed if settings.speed else 0.0
    freshness_s = max(settings.stride, 1) * wall_s_per_data_s + _STALE_MARGIN_S
    detectors: Iterable[str] = ()
    replayed_s = 0.0
    due_time = time.monotonic()
    for stride in daemon.timer.measure_iterator("read", strides):
        detectors = stride.data
        duration_s = (stride.end - stride.start) / SAMPLE_RATE
        replayed_s += duration_s
        is_empty = all(isinstance(data, Gap) for data in stride.data.values())  # such a gap may last years
        if settings.speed and replayed_s > unthrottled_s and not is_empty:
            due_time += duration_s * wall_s_per_data_s
        else:
            due_time = time.monotonic()
        if not daemon.sleep(due_time - time.monotonic()):
            break
        daemon.process_stride(session, stride, due_time, freshness_s)
    else:
        session.finish_stream()
        daemon.counters.livetime.require_livetime(bundle.manifest, detectors)
        log.info("End of data: %s", daemon.format_summary())
    session.close()
    daemon.finish_replay()

"""Start the daemon from its settings. Bad input is rejected before anything is written."""

import logging
import math
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from muse_online.alerts.kafka import consume_notices
from muse_online.config.factory import open_frames, open_live_source, resolve_state_directory
from muse_online.config.initial_background import load_verified_background
from muse_online.config.secrets import read_secrets
from muse_online.config.settings import Settings
from muse_online.daemon.live import run_live
from muse_online.daemon.loop import Daemon
from muse_online.daemon.replay import run_replay
from muse_online.daemon.systemd import notify_systemd
from muse_online.frames.replay import replay_strides
from muse_online.inference.session import check_device
from muse_online.inference.shipped import DEFAULT_MODELS, load_model
from muse_online.server.app import create_app
from muse_online.server.runner import get_listener_url, open_listener, serve_app
from muse_online.store.state import open_state
from muse_online.utils.signals import handle_termination_signals

log = logging.getLogger(__name__)

# The search releases the GIL at every array operation, and must not wait the default 5 ms to reacquire it.
_GIL_SWITCH_INTERVAL_S = 2e-4


def run_daemon(settings: Settings) -> None:
    """Search live or replayed data, and serve the results until a signal arrives."""
    if settings.is_live:
        bundle = load_model(settings.model) if settings.model else None
        # An unusable device is reported now, rather than when the first frames arrive.
        check_device(settings.device, (bundle or load_model(DEFAULT_MODELS[0])).weights)
        with closing(open_live_source(settings)) as source, start_daemon(settings) as daemon:
            if larger_bundle := run_live(daemon, source, bundle):
                log.warning("A new detector has appeared; changing to the model %s", larger_bundle.manifest.name)
                source.close()
                with closing(open_live_source(settings)) as reopened_source:  # delivers the lead-in again
                    run_live(daemon, reopened_source, larger_bundle)
    else:
        frame_index, bundle = open_frames(settings)
        check_device(settings.device, bundle.weights)
        load_verified_background(settings, bundle, frame_index)
        with start_daemon(settings) as daemon:
            run_replay(daemon, bundle, replay_strides(frame_index, settings.stride))
            daemon.sleep(math.inf)


@contextmanager
def start_daemon(settings: Settings) -> Iterator[Daemon]:
    """Open the state directory, install the signal handlers, and run the HTTP and Kafka threads."""
    secrets = read_secrets(settings)
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_S)
    with ExitStack() as stack:
        listener = stack.enter_context(open_listener(settings.host, settings.port))
        state = stack.enter_context(open_state(resolve_state_directory(settings)))
        daemon = Daemon(settings, state, secrets.webhook_secret)
        signal.signal(signal.SIGINT, lambda *_: daemon.request_stop())
        handle_termination_signals(lambda _: daemon.request_stop())
        stack.enter_context(consume_notices(state, settings, secrets))
        app = create_app(state, daemon.get_snapshot, secrets.http_token)
        daemon.supervise_thread(stack.enter_context(serve_app(app, listener)))
        stack.callback(state.announce_closing)
        print(f"Serving on {get_listener_url(listener)}  (open it in a browser for the dashboard)", flush=True)
        notify_systemd("READY=1")
        yield daemon
        log.info("Stopped: %s", daemon.format_summary())

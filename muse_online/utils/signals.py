"""The signals that request a clean stop."""

import signal
import sys
from collections.abc import Callable

_RETRY_DELAY_S = 0.01


def handle_termination_signals(handler: Callable[[int], object]) -> None:
    """Call `handler` with the number of each SIGTERM and of the first SIGHUP, unless that is ignored, as by nohup."""

    def handle_hangup(signal_number: int, _: object) -> None:
        # A closed terminal sends SIGHUP twice, and the second must not interrupt the clean-up.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        handler(signal_number)

    signal.signal(signal.SIGTERM, lambda signal_number, _: handler(signal_number))
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, handle_hangup)


def exit_on_termination_signals() -> None:
    """Raise `SystemExit` on SIGTERM or SIGHUP. Unwinding the stack removes temporary files."""
    handle_termination_signals(lambda signal_number: sys.exit(128 + signal_number))
    sys.unraisablehook = _retry_discarded_exit


def _retry_discarded_exit(unraisable: sys.UnraisableHookArgs) -> None:
    """Raise an exit again shortly. Python discards one whose signal interrupts a finaliser or an at-fork callback."""
    exception = unraisable.exc_value
    if not isinstance(exception, SystemExit | KeyboardInterrupt):
        sys.__unraisablehook__(unraisable)
        return

    def raise_exception(*_: object) -> None:
        raise exception

    signal.signal(signal.SIGALRM, raise_exception)
    signal.setitimer(signal.ITIMER_REAL, _RETRY_DELAY_S)

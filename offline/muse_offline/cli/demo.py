import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from muse_online.cli.flags import add_flags, create_settings_flags

if TYPE_CHECKING:
    from muse_online.core.strain import Stride
    from muse_online.inference.bundle import Bundle

_BATCH_STRIDE_S = 32
_UNTHROTTLED_S = 37 * _BATCH_STRIDE_S  # time slides of this much data give over a day of background livetime
_FIRST_INJECTION_S = _UNTHROTTLED_S - 8
_INJECTION_INTERVAL_S = 60  # longer than the largest lag, so that no slide pairs two injections
_INJECTION_SNRS = (40, 30, 60, 25, 100)


@add_flags(partial(create_settings_flags, "host", "port"))
def run_demo(
    duration: Annotated[int | None, Option(min=1, help="Stop after this many seconds. Default: never.")] = None,
    **flags: Any,
) -> None:
    """Run the daemon on simulated Einstein Telescope data, with a supernova every minute."""
    from muse_online.config.settings import Settings
    from muse_online.daemon.app import start_daemon
    from muse_online.daemon.replay import run_replay
    from muse_online.inference.shipped import load_model

    bundle = load_model("et-2l-45")
    with (
        tempfile.TemporaryDirectory(prefix="muse-demo-") as state_directory,
        start_daemon(Settings.from_flags(state=state_directory, speed=1, **flags)) as daemon,
    ):
        run_replay(daemon, bundle, _simulate_demo_strides(bundle, duration), _UNTHROTTLED_S)


def _simulate_demo_strides(bundle: Bundle, duration_s: int | None) -> Iterator[Stride]:
    """Yield long strides for the unthrottled start, and then strides of 1 s."""
    import numpy as np

    from muse_offline.simulation.detectors import get_bundle_network
    from muse_offline.simulation.injections import Injection
    from muse_offline.simulation.settings import START_GPS
    from muse_offline.simulation.stream import simulate_strides
    from muse_offline.waveforms.phenomenological import Family, draw_waveform
    from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples

    network = get_bundle_network(bundle)
    noise_rng, signal_rng = np.random.default_rng(0).spawn(2)
    gps_times = itertools.count(START_GPS + _FIRST_INJECTION_S, _INJECTION_INTERVAL_S)
    injections = (
        Injection.draw(draw_waveform(Family.SASI, signal_rng), network, seconds_to_samples(gps), signal_rng, snr=snr)
        for gps, snr in zip(gps_times, itertools.cycle(_INJECTION_SNRS))
    )
    total_s = None if duration_s is None else _UNTHROTTLED_S + duration_s
    strides = simulate_strides(network, noise_rng, total_s, injections, stride_s=_BATCH_STRIDE_S)
    yield from itertools.islice(strides, _UNTHROTTLED_S // _BATCH_STRIDE_S)
    for stride in strides:
        for start in range(stride.start, stride.end, SAMPLE_RATE):
            yield stride.crop(start, start + SAMPLE_RATE)

"""Load the daemon's backgrounds, check them against the data's noise, and save them with its PSDs."""

import logging
import math
import sys
import time
from collections import defaultdict

from muse_online.conditioning.conditioner import READY, ConditionedStride
from muse_online.config.initial_background import BackgroundMismatchError, load_initial_background, warn_of_missing_psds
from muse_online.config.settings import Settings
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.core.subsets import get_member_indices
from muse_online.search.background import Backgrounds
from muse_online.search.background_record import BackgroundRecord
from muse_online.search.band_psd import compute_band_psd, describe_psd_mismatch
from muse_online.search.livetime import SEARCHED
from muse_online.search.spec import SearchSpec
from muse_online.store.state import State
from muse_online.utils.arrays import FloatArray
from muse_online.utils.timing import StageTimer

log = logging.getLogger(__name__)

_SAVE_INTERVAL_S = 60
_SAVE_GROWTH_FACTOR = 1.1  # so that a short background, which grows quickly, is saved more often
_WARNING_INTERVAL_S = 3600


class BackgroundKeeper:
    """Live data is unknown at the start, so `--background` is checked against each detector's first PSD."""

    def __init__(self, spec: SearchSpec, settings: Settings, state: State, timer: StageTimer) -> None:
        self._spec = spec
        self._state = state
        self._timer = timer
        self._source = settings.background
        self._retention_s = settings.background_days * SECONDS_PER_DAY
        self._initial = load_initial_background(settings, spec.bundle)
        self._stored = state.backgrounds.load_record(spec.bundle) if spec.slide_count else BackgroundRecord()
        self._unchecked_indices: set[int] = set()
        if settings.is_live:  # a replay's data is checked before the daemon starts
            self._unchecked_indices = self._initial.detector_indices
            warn_of_missing_psds(self._initial, self._source)
        merged = self._initial.merge_with(self._stored)
        self.starting_backgrounds = merged.backgrounds
        self._band_psds = merged.band_psds
        self._psd_durations_s = {index: merged.get_livetime_s(index) for index in merged.band_psds}
        self._saved_backgrounds = self._stored.backgrounds
        self._next_save_time = 0.0
        self._next_warning_times: dict[int, float] = {}
        self._checked_log_psds: dict[int, FloatArray] = {}
        self._pending_durations_s = defaultdict[int, float](float)
        """The data since each detector's PSD last changed."""

    @property
    def stored_start_gps(self) -> float:
        """The earliest time in the background that an earlier run saved, or 0 if there is none."""
        starts = [start for background in self._stored.backgrounds.values() for start in background.segments["start"]]
        return int(min(starts, default=0)) / SAMPLE_RATE

    def check_noise(self, conditioned: ConditionedStride, backgrounds: Backgrounds) -> Backgrounds:
        """Record a stride's PSDs, and return `backgrounds` itself, or a copy without the part that they refute.

        Raises `BackgroundMismatchError` instead if nothing has ever been searched with this state directory.
        """
        duration_s = (conditioned.end - conditioned.start) / SAMPLE_RATE
        for index, (name, detector) in enumerate(conditioned.detectors.items()):
            if detector.state != READY:
                continue
            self._pending_durations_s[index] += duration_s
            if detector.log_psd is self._checked_log_psds.get(index):
                continue
            self._checked_log_psds[index] = detector.log_psd
            band_psd = compute_band_psd(detector.log_psd)
            if index in self._unchecked_indices:
                if mismatch := self._initial.describe_mismatch(index, name, band_psd, conditioned.end):
                    backgrounds = self._reject_initial_background(index, mismatch, backgrounds)
                self._unchecked_indices.remove(index)
            self._warn_of_changed_noise(index, name, band_psd)
            self._update_mean_psd(index, band_psd, self._pending_durations_s.pop(index))
        return backgrounds

    def save_backgrounds(self, backgrounds: Backgrounds, *, force: bool = False) -> None:
        """Stage changed backgrounds once a minute, or sooner if they have grown by a tenth."""
        if backgrounds is self._saved_backgrounds or not backgrounds:
            return
        has_grown = _sum_livetimes(backgrounds) > _SAVE_GROWTH_FACTOR * _sum_livetimes(self._saved_backgrounds)
        if not (force or has_grown or time.monotonic() > self._next_save_time):
            return
        # A later run trusts the saved file, so it must hold nothing unchecked.
        band_psds = {index: psd for index, psd in self._band_psds.items() if index not in self._unchecked_indices}
        record = BackgroundRecord(
            self._revert_to_stored(backgrounds, self._unchecked_indices), self._stored.band_psds | band_psds
        )
        with self._timer.measure("store"), self._state.transaction(deferred=True):
            self._state.backgrounds.save_record(self._spec.bundle, record)
        self._saved_backgrounds = backgrounds
        self._next_save_time = time.monotonic() + _SAVE_INTERVAL_S

    def _reject_initial_background(self, index: int, mismatch: str, backgrounds: Backgrounds) -> Backgrounds:
        error = BackgroundMismatchError(self._source, [mismatch])
        segments = self._state.timeline.read_segments(-math.inf, math.inf, limit=sys.maxsize)
        if not any(label == SEARCHED for _, _, label in segments):
            raise error
        if not self._spec.slide_count:  # nothing would replace the rejected subsets
            log.error("%s. The search continues with the calibration's rates", error)
            self._band_psds = {}
            self._initial = BackgroundRecord()
            return {}
        log.error("%s. The search continues without this background for that detector", error)
        self._band_psds.pop(index, None)
        if index in self._stored.band_psds:
            self._band_psds[index] = self._stored.band_psds[index]
        self._psd_durations_s[index] = self._stored.get_livetime_s(index) if index in self._band_psds else 0
        return self._revert_to_stored(backgrounds, {index})

    def _revert_to_stored(self, backgrounds: Backgrounds, indices: set[int]) -> Backgrounds:
        """Replace the subsets that include any of the detectors `indices`, to which this run has added no slides."""
        unaffected = {
            subset: background
            for subset, background in backgrounds.items()
            if indices.isdisjoint(get_member_indices(subset))
        }
        return self._stored.backgrounds | unaffected

    def _warn_of_changed_noise(self, index: int, name: str, band_psd: FloatArray) -> None:
        now = time.monotonic()
        if index not in self._band_psds or now < self._next_warning_times.get(index, 0):
            return
        if mismatch := describe_psd_mismatch(name, band_psd, self._band_psds[index]):
            log.warning("The noise has changed, so false-alarm rates may be inaccurate: %s", mismatch)
            self._next_warning_times[index] = now + _WARNING_INTERVAL_S

    def _update_mean_psd(self, index: int, band_psd: FloatArray, duration_s: float) -> None:
        """Update a moving average over as much data as the background retains."""
        if not self._spec.slide_count:
            return
        total_s = min(self._psd_durations_s.get(index, 0), self._retention_s) + duration_s
        mean_psd = self._band_psds.get(index, band_psd)
        self._band_psds[index] = mean_psd + (band_psd - mean_psd) * (duration_s / total_s)
        self._psd_durations_s[index] = total_s


def _sum_livetimes(backgrounds: Backgrounds) -> float:
    return sum(background.background_livetime_s for background in backgrounds.values())

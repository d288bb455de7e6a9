"""Rank each trigger of a running search at once, and again as the background grows."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.subsets import Subset
from muse_online.core.trigger import Flag, Trigger
from muse_online.search.background import Background, Backgrounds, get_background, merge_backgrounds
from muse_online.search.spec import SearchSpec
from muse_online.search.time_slides import SlideResult
from muse_online.significance.far import (
    FarEstimate,
    apply_far,
    estimate_fars,
    estimate_fars_hierarchically,
    remove_trigger_data,
)

_SUFFICIENT_EVENT_COUNT = 10  # a background is sufficient once it should contain this many events at the alert FAR
_MAX_TRACKED_TRIGGERS = 100  # of each subset, while its background is insufficient
_SLIDE_CLOSING_S = 40  # after the largest lag, until the clusters that contain a trigger's data have closed
_MIN_PUBLISHED_FAR_RATIO = 1.2


def compute_sufficient_livetime_s(alert_far_hz: float) -> float:
    """Return the background livetime beyond which a trigger's FAR is no longer revised."""
    return _SUFFICIENT_EVENT_COUNT / alert_far_hz


class RankedTrigger(NamedTuple):
    trigger: Trigger
    needs_slides: bool
    """Whether sliding the trigger's own data could change its significance, and so should not wait for a batch."""


class RankingUpdate(NamedTuple):
    revised_triggers: list[Trigger]
    backgrounds: Backgrounds


@dataclass(slots=True)
class _TrackedTrigger:
    trigger: Trigger
    """As last published."""
    subset: Subset
    estimate: FarEstimate
    stream: Hashable
    """The stream that produced it, or None for an earlier run."""
    is_slid: bool
    """Whether its current statistic has been ranked against slides of its own data."""
    is_early: bool = False
    """Whether the background lacks its data, which is still to be searched in full. Its FAR is then not revised."""


class OnlineRanker:
    """Tracks the triggers whose FARs may still change. Several streams of data can share one ranker.

    With no time slides and no background, triggers keep the calibration's FARs.
    """

    def __init__(
        self, spec: SearchSpec, backgrounds: Backgrounds, retention_s: float, unsettled: Iterable[Trigger] = ()
    ) -> None:
        """Retain each background's latest `retention_s` of data, or as much as makes it sufficient.

        `unsettled` are an earlier run's triggers whose ranking is to continue.
        """
        self._spec = spec
        self._retention_s = retention_s
        self._sufficient_livetime_s = compute_sufficient_livetime_s(spec.alert_far_hz)
        self._backgrounds = backgrounds
        self._backgrounds_after_removal = backgrounds
        self._stream_gps_times: dict[Hashable, float] = {}
        self._tracked: dict[str, _TrackedTrigger] = {}
        for trigger in unsettled:
            louder_count = 0 if Flag.BACKGROUND_LIMITED in trigger.flags else 1
            estimate = FarEstimate(trigger.far_hz, louder_count, trigger.background_s or 0)
            subset = spec.manifest.get_subset(trigger.detectors)
            self._tracked[trigger.id] = _TrackedTrigger(
                trigger, subset, estimate, stream=None, is_slid=True, is_early=not trigger.final
            )

    def replace_backgrounds(self, backgrounds: Backgrounds) -> None:
        self._backgrounds = backgrounds
        self._backgrounds_after_removal = backgrounds

    def record_progress(self, stream: Hashable, gps_time: float) -> None:
        """Record that `stream` has been searched up to `gps_time`."""
        self._stream_gps_times[stream] = gps_time

    def end_stream(self, stream: Hashable) -> None:
        """Record that no more slides will contain the data of the stream's triggers."""
        self._stream_gps_times.pop(stream, None)

    def rank_trigger(self, trigger: Trigger, stream: Hashable) -> RankedTrigger:
        """Rank a new trigger, or a new state of one, against the current background."""
        if not self._spec.slide_count and not self._backgrounds:
            return RankedTrigger(trigger, needs_slides=False)
        subset = self._spec.manifest.get_subset(trigger.detectors)
        previous = self._tracked.get(trigger.id)
        has_grown = previous is None or previous.is_early or previous.trigger.statistic != trigger.statistic
        # A significant trigger stays so until the slides of its own data decide.
        if previous and (previous.trigger.significant or not has_grown):
            estimate = previous.estimate
            needs_slides = has_grown
        else:
            estimate, needs_slides = self._estimate_before_slides(trigger.statistic, subset)
        trigger = apply_far(trigger, estimate, self._spec.alert_far_hz)
        if self._spec.slide_count:
            is_slid = previous is not None and previous.is_slid and not has_grown
            self._tracked[trigger.id] = _TrackedTrigger(trigger, subset, estimate, stream, is_slid)
        return RankedTrigger(trigger, needs_slides)

    def rank_early_trigger(self, trigger: Trigger, own_slides: Backgrounds) -> Trigger:
        """Rank a trigger that lacks a late detector, given the slides that contain its data. It is never retracted."""
        if not self._spec.slide_count and not self._backgrounds:
            return trigger
        subset = self._spec.manifest.get_subset(trigger.detectors)
        background = get_background(self._backgrounds_after_removal, subset).merge_with(
            get_background(own_slides, subset)
        )
        estimate = estimate_fars(background, np.array([trigger.statistic])).get_estimate(0)
        previous = self._tracked.get(trigger.id)
        if previous and previous.trigger.significant and estimate.far_hz > self._spec.alert_far_hz:
            estimate = previous.estimate
        trigger = apply_far(trigger, estimate, self._spec.alert_far_hz)
        if self._spec.slide_count:
            self._tracked[trigger.id] = _TrackedTrigger(trigger, subset, estimate, None, is_slid=False, is_early=True)
        return trigger

    def forget_trigger(self, trigger_id: str) -> None:
        self._tracked.pop(trigger_id, None)

    def finalise_trigger(self, trigger: Trigger) -> Trigger:
        """Mark as final a trigger that an earlier stream left open."""
        final_trigger = trigger.model_copy(update={"final": True})
        if tracked := self._tracked.get(trigger.id):
            tracked.trigger = final_trigger
            tracked.is_early = False
        return final_trigger

    def can_become_significant(self, trigger_id: str) -> bool:
        tracked = self._tracked.get(trigger_id)
        if tracked is None:
            return False
        count_at_alert_far = tracked.estimate.background_livetime_s * self._spec.alert_far_hz
        return tracked.estimate.louder_count < max(_SUFFICIENT_EVENT_COUNT, count_at_alert_far)

    def add_slides(self, slides: SlideResult) -> RankingUpdate:
        """Extend the backgrounds, and return them with the triggers whose FARs changed enough to be published."""
        revised_triggers: list[Trigger] = []
        if slides.backgrounds:
            self._backgrounds = {
                subset: background.trim_oldest(self._retention_s, self._sufficient_livetime_s)
                for subset, background in merge_backgrounds(self._backgrounds, slides.backgrounds).items()
            }
            self._backgrounds_after_removal = dict(self._backgrounds)
            subsets = {tracked.subset for tracked in self._tracked.values() if not tracked.is_early}
            for subset in subsets & self._backgrounds.keys():
                revised_triggers += self._revise_triggers(subset, slides.open_backgrounds[subset])
        return RankingUpdate(revised_triggers, self._backgrounds)

    def _estimate_before_slides(self, statistic: float, subset: Subset) -> tuple[FarEstimate, bool]:
        """Return a conservative FAR, and whether it could be significant once the trigger's own data is slid."""
        background = get_background(self._backgrounds_after_removal, subset)
        estimate = estimate_fars(background, np.array([statistic])).get_estimate(0)
        if not (self._spec.slide_count and background.detector_count > 1 and background.zero_lag_livetime_s):
            return estimate, False
        # Until its own data is slid, a glitch lacks its copies, which may add one event to every slide.
        conservative = estimate._replace(far_hz=estimate.far_hz + 1 / background.zero_lag_livetime_s)
        return conservative, estimate.far_hz <= self._spec.alert_far_hz

    def _revise_triggers(self, subset: Subset, open_background: Background) -> Iterator[Trigger]:
        alert_far_hz = self._spec.alert_far_hz
        loudest_first = [
            tracked for tracked in self._tracked.values() if tracked.subset == subset and not tracked.is_early
        ]
        loudest_first.sort(key=lambda tracked: -tracked.trigger.statistic)
        statistics = np.array([tracked.trigger.statistic for tracked in loudest_first])
        gps_times = np.array([tracked.trigger.gps_time for tracked in loudest_first])
        background = self._backgrounds[subset]
        fars = estimate_fars_hierarchically(background.merge_with(open_background), statistics, gps_times, alert_far_hz)
        self._backgrounds_after_removal[subset] = fars.remaining_background
        is_sufficient = background.background_livetime_s >= self._sufficient_livetime_s
        for index, tracked in enumerate(loudest_first):
            estimate = fars.estimates.get_estimate(index)
            if tracked.trigger.significant and not estimate.louder_count and estimate.far_hz > alert_far_hz:
                estimate = tracked.estimate  # an upper limit from a shorter background does not contradict it
            is_settled = not self._awaits_own_slides(tracked) and (is_sufficient or index >= _MAX_TRACKED_TRIGGERS)
            if is_settled or self._is_worth_publishing(tracked, estimate):
                tracked.trigger = apply_far(tracked.trigger, estimate, alert_far_hz)
                tracked.estimate = estimate
                tracked.is_slid = True
                yield tracked.trigger
            if is_settled:
                del self._tracked[tracked.trigger.id]
                if fars.is_removed[index]:
                    self._backgrounds[subset] = remove_trigger_data(self._backgrounds[subset], gps_times[index])

    def _awaits_own_slides(self, tracked: _TrackedTrigger) -> bool:
        """Return whether slides that contain the trigger's data are still to come."""
        stream_gps_time = self._stream_gps_times.get(tracked.stream)
        if stream_gps_time is None:
            return False
        return stream_gps_time - tracked.trigger.gps_time < self._spec.max_lag_samples / SAMPLE_RATE + _SLIDE_CLOSING_S

    def _is_worth_publishing(self, tracked: _TrackedTrigger, estimate: FarEstimate) -> bool:
        published = tracked.trigger
        return (
            not tracked.is_slid
            or max(estimate.far_hz / published.far_hz, published.far_hz / estimate.far_hz) > _MIN_PUBLISHED_FAR_RATIO
            or published.significant != (estimate.far_hz <= self._spec.alert_far_hz)
            or bool(estimate.louder_count) != bool(tracked.estimate.louder_count)
        )

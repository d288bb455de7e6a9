"""Rank, store and announce the triggers of all of the daemon's sessions."""

from collections.abc import Hashable
from typing import NamedTuple

from muse_online.alerts.webhooks import WebhookDispatcher
from muse_online.conditioning.conditioner import ConditionedStride
from muse_online.config.settings import Settings
from muse_online.core.gps_time import seconds_to_samples
from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.core.trigger import Flag, Trigger
from muse_online.daemon.background_keeper import BackgroundKeeper
from muse_online.daemon.counters import RunCounters
from muse_online.search.background import Backgrounds
from muse_online.search.spec import SearchSpec
from muse_online.search.time_slides import SlideResult
from muse_online.significance.online_ranking import OnlineRanker, compute_sufficient_livetime_s
from muse_online.store.state import State
from muse_online.store.triggers import TriggerChange
from muse_online.utils.timing import StageTimer


class Publication(NamedTuple):
    change: TriggerChange | None
    """None if the stored trigger is unchanged."""
    needs_slides: bool


class Publisher:
    def __init__(
        self,
        spec: SearchSpec,
        settings: Settings,
        state: State,
        webhooks: WebhookDispatcher,
        counters: RunCounters,
        timer: StageTimer,
    ) -> None:
        """Resume from the stored background, and from the triggers that an earlier run had not finished ranking."""
        self._spec = spec
        self._state = state
        self._webhooks = webhooks
        self._counters = counters
        self._timer = timer
        self._keeper = BackgroundKeeper(spec, settings, state, timer)
        self._backgrounds = self._keeper.starting_backgrounds
        unsettled = self._read_unsettled_triggers() if spec.slide_count else []
        self._ranker = OnlineRanker(spec, self._backgrounds, settings.background_days * SECONDS_PER_DAY, unsettled)

    def get_backgrounds(self) -> Backgrounds:
        return self._backgrounds

    def check_noise(self, conditioned: ConditionedStride) -> None:
        """Record a stride's PSDs, and stop ranking against a background that they refute."""
        backgrounds = self._keeper.check_noise(conditioned, self._backgrounds)
        if backgrounds is not self._backgrounds:
            self._backgrounds = backgrounds
            self._ranker.replace_backgrounds(backgrounds)

    def record_progress(self, stream: Hashable, gps_time: float) -> None:
        self._ranker.record_progress(stream, gps_time)

    def end_stream(self, stream: Hashable) -> None:
        self._ranker.end_stream(stream)

    def can_become_significant(self, trigger_id: str) -> bool:
        return self._ranker.can_become_significant(trigger_id)

    def stage_trigger(self, trigger: Trigger, stream: Hashable) -> Publication:
        """Rank a new trigger, or a new state of one, and stage it in the caller's transaction."""
        ranked = self._ranker.rank_trigger(trigger, stream)
        if trigger.final:
            self._counters.trigger_count += 1
        return Publication(self._stage_change(ranked.trigger), ranked.needs_slides)

    def stage_early_trigger(self, trigger: Trigger, own_slides: Backgrounds) -> TriggerChange | None:
        """Rank and stage a trigger that was found before all detectors had delivered."""
        return self._stage_change(self._ranker.rank_early_trigger(trigger, own_slides))

    def stage_finalisation(self, trigger: Trigger) -> None:
        """Close a trigger that the complete search did not find. It is superseded if more detectors refute it."""
        if self._is_refuted(trigger):
            self._ranker.forget_trigger(trigger.id)
            flags = tuple(sorted({*trigger.flags, Flag.SUPERSEDED}))
            self._stage_change(trigger.model_copy(update={"final": True, "significant": False, "flags": flags}))
        else:
            self._stage_change(self._ranker.finalise_trigger(trigger))

    def publish_slides(self, slides: SlideResult) -> None:
        """Extend the backgrounds, and commit the triggers whose FARs that changes."""
        with self._timer.measure("slides"):
            revised_triggers, self._backgrounds = self._ranker.add_slides(slides)
        if revised_triggers:
            with self._timer.measure("store"), self._state.transaction():
                for trigger in revised_triggers:
                    self._stage_change(trigger, is_revision=True)

    def save_backgrounds(self, *, force: bool = False) -> None:
        self._keeper.save_backgrounds(self._backgrounds, force=force)

    def _stage_change(self, trigger: Trigger, *, is_revision: bool = False) -> TriggerChange | None:
        self._counters.record_significance(trigger)
        change = self._state.triggers.put_trigger(trigger, is_revision=is_revision)
        if change:
            self._webhooks.stage_messages(change)
        return change

    def _is_refuted(self, trigger: Trigger) -> bool:
        """Return whether every window that contains the trigger has since been scored with more detectors."""
        subset = self._spec.manifest.get_subset(trigger.detectors)
        peak = seconds_to_samples(trigger.gps_time)
        stored = self._state.scores.read_scores(peak - self._spec.conditioning.window_span_samples, peak)
        subsets = {int(scored) for _, scores in stored for scored in scores.subsets}
        return bool(subsets) and all(scored != subset and scored & subset == subset for scored in subsets)

    def _read_unsettled_triggers(self) -> list[Trigger]:
        start_gps = self._keeper.stored_start_gps
        sufficient_livetime_s = compute_sufficient_livetime_s(self._spec.alert_far_hz)
        triggers = self._state.triggers.read_unsettled_triggers(
            self._spec.fingerprint, start_gps, sufficient_livetime_s
        )
        return [trigger for trigger in triggers if Flag.SUPERSEDED not in trigger.flags]

"""Livetime accounting: every sample is either searched or lost for a named reason."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from muse_online.conditioning.conditioner import WARM_UP
from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.segments import LabelledSegment
from muse_online.core.strain import Gap
from muse_online.errors import MuseError
from muse_online.inference.bundle import Manifest

SEARCHED = "searched"
EDGE = "edge"
"""Usable data after a segment's last window."""
LOSS_REASONS = (*(gap.value for gap in Gap), WARM_UP, EDGE)


@dataclass(slots=True)
class LivetimeSummary:
    """Total durations, in seconds."""

    livetime_s: float = 0.0
    lost_s: dict[str, float] = field(default_factory=lambda: dict.fromkeys(LOSS_REASONS, 0.0))

    def add_segments(self, segments: Iterable[LabelledSegment]) -> None:
        for start, end, label in segments:
            duration_s = (end - start) / SAMPLE_RATE  # exact, because the sample rate is a power of two
            if label == SEARCHED:
                self.livetime_s += duration_s
            else:
                self.lost_s[label] += duration_s

    def require_livetime(self, manifest: Manifest, detectors: Iterable[str]) -> None:
        """Raise `MuseError` if no window was searched."""
        if self.livetime_s:
            return
        settings = manifest.conditioning
        required_s = settings.psd_warmup + settings.window_span_samples // SAMPLE_RATE + 1
        required_detectors = " or ".join(detectors) if manifest.trunk else f"{' and '.join(detectors)} at once"
        losses = ", ".join(f"{reason} {seconds:g} s" for reason, seconds in self.lost_s.items() if seconds)
        raise MuseError(
            f"too little data: a search needs {required_s} s without a gap in {required_detectors} "
            f"(time lost: {losses})"
        )


class LivetimeTracker:
    """Labels time, given windows and gaps in time order. Each method returns the segments that it settles."""

    def __init__(self, start: int) -> None:
        self._labelled_end = start
        self._searched_end: int | None = None

    def record_windows(self, start: int, end: int) -> list[LabelledSegment]:
        """Record that windows cover the sample indices [start, end)."""
        self._searched_end = end
        return self._label_until(start, WARM_UP) + self._label_until(end, SEARCHED)

    def record_gap(self, start: int, end: int, reason: Gap) -> list[LabelledSegment]:
        return self.record_data_end(start) + self._label_until(end, reason.value)

    def record_data_end(self, end: int) -> list[LabelledSegment]:
        """Record that no later window covers any sample before `end`."""
        follows_window = self._searched_end is not None and end - self._searched_end < SAMPLE_RATE
        return self._label_until(end, EDGE if follows_window else WARM_UP)

    def _label_until(self, end: int, label: str) -> list[LabelledSegment]:
        start = self._labelled_end
        if end <= start:
            return []
        self._labelled_end = end
        return [(start, end, label)]

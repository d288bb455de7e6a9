"""A model's backgrounds, with the PSDs of the noise from which they were made."""

from dataclasses import dataclass, field

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.rates import SECONDS_PER_DAY
from muse_online.core.subsets import get_member_indices
from muse_online.search.background import Backgrounds, merge_backgrounds
from muse_online.search.band_psd import BandPsds, describe_psd_mismatch
from muse_online.utils.arrays import FloatArray

MAX_UNVERIFIED_SEPARATION_DAYS = 365
"""The longest time between the data and a background that has no PSD to compare."""


@dataclass(frozen=True, slots=True)
class BackgroundRecord:
    backgrounds: Backgrounds = field(default_factory=dict)
    band_psds: BandPsds = field(default_factory=dict)
    """Empty for a file of format 1."""

    @property
    def detector_indices(self) -> set[int]:
        """The detectors whose data is in any of the backgrounds."""
        subsets = [subset for subset, background in self.backgrounds.items() if len(background.segments)]
        return {index for subset in subsets for index in get_member_indices(subset)}

    def get_livetime_s(self, detector_index: int) -> float:
        """Return the zero-lag livetime of the longest background that includes the detector."""
        backgrounds = self._select_backgrounds(detector_index).values()
        return max((background.zero_lag_livetime_s for background in backgrounds), default=0.0)

    def merge_with(self, newer: BackgroundRecord) -> BackgroundRecord:
        """Merge the backgrounds, and average the PSDs in proportion to their livetimes."""
        band_psds = newer.band_psds | self.band_psds
        for index in self.band_psds.keys() & newer.band_psds.keys():
            if newer_s := newer.get_livetime_s(index):
                weight = newer_s / (newer_s + self.get_livetime_s(index))
                band_psds[index] = weight * newer.band_psds[index] + (1 - weight) * self.band_psds[index]
        return BackgroundRecord(merge_backgrounds(self.backgrounds, newer.backgrounds), band_psds)

    def describe_mismatch(self, detector_index: int, name: str, band_psd: FloatArray, sample_index: int) -> str | None:
        """Return why the backgrounds do not apply to a detector that has `band_psd` at `sample_index`, if so."""
        if detector_index not in self.detector_indices:
            return None
        if detector_index in self.band_psds:
            return describe_psd_mismatch(name, band_psd, self.band_psds[detector_index])
        separation_samples = min(
            max(start - sample_index, sample_index - stop)
            for background in self._select_backgrounds(detector_index).values()
            for start, stop, _ in background.segments.tolist()
        )
        separation_days = separation_samples / SAMPLE_RATE / SECONDS_PER_DAY
        if separation_days <= MAX_UNVERIFIED_SEPARATION_DAYS:
            return None
        return (
            f"it has no PSD of {name} to compare, and its time is {separation_days:.0f} days from the data's "
            f"(the limit is {MAX_UNVERIFIED_SEPARATION_DAYS})"
        )

    def _select_backgrounds(self, detector_index: int) -> Backgrounds:
        return {subset: background for subset, background in self.backgrounds.items() if subset >> detector_index & 1}

"""Store incoming neutrino notices, and report on them. Any thread can call these functions."""

import logging
from typing import Literal

from muse_online.alerts.lookback import Lookback, compute_lookback
from muse_online.alerts.notice_formats import parse_notice
from muse_online.core.notice import Notice
from muse_online.store.evidence import MissingStrain
from muse_online.store.state import State
from muse_online.utils.schema import Schema

log = logging.getLogger(__name__)

EvidenceState = Literal["pending", "complete", "partial", "unavailable"]


class NoticeReport(Schema):
    notice: Notice
    evidence: bool
    """Whether the evidence file has strain at the event's own time, in at least one detector."""
    evidence_state: EvidenceState
    """`pending` until the search has passed that time; then `complete`, `partial`, or `unavailable` with no file."""
    missing_strain: dict[str, list[tuple[float, float]]] | None
    """For each detector, the GPS segments that the evidence file lacks. Null if there is no file."""
    lookback: Lookback | None


def receive_notice(state: State, content: bytes) -> Notice:
    """Parse and store a notice, or raise `ValueError` with the reason."""
    notice = parse_notice(content)
    with state.transaction():
        state.notices.add_notice(notice, content)
    log.info("Notice %s: %r at GPS %s", notice.id, notice.name, notice.gps_time)
    return notice


def make_notice_report(state: State, notice: Notice) -> NoticeReport:
    lookback = None if notice.gps_time is None else compute_lookback(state, notice.gps_time)
    is_pending = state.notices.is_pending(notice.id)  # read first, because it is cleared after the file is written
    missing_strain = state.evidence.read_missing_strain(notice.id)
    return NoticeReport(
        notice=notice,
        evidence=_has_strain_at(notice.gps_time, missing_strain),
        evidence_state=_get_evidence_state(missing_strain, is_pending=is_pending),
        missing_strain=missing_strain,
        lookback=lookback,
    )


def _has_strain_at(gps_time: float | None, missing_strain: MissingStrain | None) -> bool:
    if gps_time is None or missing_strain is None:
        return False
    return any(not any(start <= gps_time < end for start, end in segments) for segments in missing_strain.values())


def _get_evidence_state(missing_strain: MissingStrain | None, *, is_pending: bool) -> EvidenceState:
    if missing_strain and not any(missing_strain.values()):
        return "complete"
    if is_pending:
        return "pending"
    return "unavailable" if missing_strain is None else "partial"

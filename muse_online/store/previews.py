"""Each trigger's preview: a spectrogram image, and its whitened strain quantised to 8 bits."""

import io
import time
from typing import NamedTuple

import numpy as np

from muse_online.store.database import Database
from muse_online.utils.arrays import FloatArray

_MAX_INT8 = 127


class WhitenedExcerpt(NamedTuple):
    start: int
    samples: FloatArray
    """(detector, sample), for the trigger's detectors."""


class PreviewStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_preview(self, trigger_id: str, png: bytes, excerpt: WhitenedExcerpt) -> None:
        scale = max(float(np.abs(excerpt.samples).max()), 1) / _MAX_INT8
        archive = io.BytesIO()
        np.savez(archive, start=excerpt.start, scale=scale, samples=np.round(excerpt.samples / scale).astype(np.int8))
        row = trigger_id, time.time(), png, archive.getvalue()
        self._database.stage_statement(("preview", trigger_id), "REPLACE INTO pictures VALUES (?, ?, ?, ?)", *row)

    def read_image(self, trigger_id: str) -> bytes | None:
        rows = self._database.fetch_rows("SELECT png FROM pictures WHERE id = ?", trigger_id)
        return rows[0][0] if rows else None

    def read_excerpt(self, trigger_id: str) -> WhitenedExcerpt | None:
        rows = self._database.fetch_rows("SELECT excerpt FROM pictures WHERE id = ? AND excerpt NOT NULL", trigger_id)
        if not rows:
            return None
        with np.load(io.BytesIO(rows[0][0])) as archive:
            return WhitenedExcerpt(int(archive["start"]), archive["samples"] * float(archive["scale"]))

    def prune_previews(self, expiry_time: float) -> None:
        """Delete those written before `expiry_time`, unless their trigger has ever been significant."""
        statement = "DELETE FROM pictures WHERE written < ? AND id NOT IN (SELECT id FROM triggers WHERE kept)"
        self._database.stage_statement("prune previews", statement, expiry_time)

"""The daemon's score for every window, in cells of 64 s for each model."""

import bisect
import time
from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.subsets import Subset
from muse_online.search.scores import Scores
from muse_online.search.spec import SearchSpec
from muse_online.store.database import Database
from muse_online.utils.schema import Schema

_CELL_SAMPLES = 64 * SAMPLE_RATE
_WINDOW_DTYPE = np.dtype([("offset", "<u4"), ("statistic", "<f4"), ("subset", "u1")])
_PROTECTED_MARGIN_S = 3600


class ScoreMetadata(Schema):
    """What is needed to interpret a model's scores without its bundle."""

    name: str
    detectors: tuple[str, ...]
    thresholds: dict[Subset, float]
    step_samples: int = Field(alias="step_ticks")
    window_span_samples: int = Field(alias="window_ticks")


class ScoreStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cached_cells: dict[tuple[int, str], bytes] = {}
        """By start and fingerprint: the cells that are not stored yet, and the latest one."""
        self._metadata = {
            fingerprint: ScoreMetadata.model_validate_json(text)
            for fingerprint, text in database.fetch_rows("SELECT fingerprint, json FROM models")
        }

    def add_scores(self, spec: SearchSpec, detectors: Sequence[str], scores: Scores) -> None:
        """Stage `scores`, replacing any that the same model gave to that time."""
        if spec.fingerprint not in self._metadata:
            self._add_metadata(spec, detectors)
        windows = np.empty(scores.window_count, _WINDOW_DTYPE)
        windows["offset"] = scores.starts % _CELL_SAMPLES
        windows["statistic"] = scores.statistics
        windows["subset"] = scores.subsets
        starts = scores.starts.tolist()
        for cell_start in range(starts[0] - starts[0] % _CELL_SAMPLES, starts[-1] + 1, _CELL_SAMPLES):
            first = bisect.bisect_left(starts, cell_start)
            stop = bisect.bisect_left(starts, cell_start + _CELL_SAMPLES)
            replaced_offsets = starts[first] - cell_start, starts[stop - 1] - cell_start + 1
            self._update_cell(cell_start, spec.fingerprint, replaced_offsets, windows[first:stop].tobytes())

    def get_networks(self) -> list[tuple[str, ...]]:
        """Return the detectors of each model that has stored scores."""
        return [metadata.detectors for metadata in self._metadata.values()]

    def evict_stored_cells(self) -> None:
        self._cached_cells = dict(list(self._cached_cells.items())[-1:])

    def read_scores(self, start: int, end: int) -> Iterator[tuple[ScoreMetadata, Scores]]:
        """Yield each model's windows that start in the sample indices [start, end), in time order."""
        with self._database.lock:
            cached = {key: cell for key, cell in self._cached_cells.items() if start - _CELL_SAMPLES < key[0] < end}
        query = "SELECT start, model, windows FROM scores WHERE start > ? AND start < ?"
        rows = self._database.fetch_rows(query, start - _CELL_SAMPLES, end)
        cells = {(cell_start, fingerprint): cell for cell_start, fingerprint, cell in rows} | cached
        for fingerprint in sorted({fingerprint for _, fingerprint in cells}):
            cell_starts = sorted(cell_start for cell_start, model in cells if model == fingerprint)
            contents = [cells[cell_start, fingerprint] for cell_start in cell_starts]
            windows = np.frombuffer(b"".join(contents), _WINDOW_DTYPE)
            starts = np.repeat(cell_starts, [len(content) // _WINDOW_DTYPE.itemsize for content in contents])
            starts += windows["offset"]
            in_range = (starts >= start) & (starts < end)
            scores = Scores(starts[in_range], windows["statistic"][in_range], windows["subset"][in_range])
            yield self._metadata[fingerprint], scores

    def prune_scores(self, expiry_time: float) -> None:
        """Delete cells written before `expiry_time`, except near a real notice or a once significant trigger."""
        is_near = f"gps_time BETWEEN start / {SAMPLE_RATE} - ?2 AND (start + {_CELL_SAMPLES}) / {SAMPLE_RATE} + ?2"
        statement = f"""
            DELETE FROM scores WHERE written < ?1
            AND NOT EXISTS (SELECT 1 FROM triggers WHERE kept AND {is_near})
            AND NOT EXISTS (SELECT 1 FROM real_notices WHERE {is_near})
        """
        self._database.stage_statement("prune scores", statement, expiry_time, _PROTECTED_MARGIN_S)

    def _update_cell(
        self, cell_start: int, fingerprint: str, replaced_offsets: tuple[int, int], content: bytes
    ) -> None:
        cell = self._cached_cells.get((cell_start, fingerprint)) or self._read_cell(cell_start, fingerprint)
        first, stop = np.frombuffer(cell, _WINDOW_DTYPE)["offset"].searchsorted(replaced_offsets)
        cell = cell[: first * _WINDOW_DTYPE.itemsize] + content + cell[stop * _WINDOW_DTYPE.itemsize :]
        self._cached_cells[cell_start, fingerprint] = cell
        row = cell_start, fingerprint, time.time(), cell
        self._database.stage_statement(
            ("scores", cell_start, fingerprint), "REPLACE INTO scores VALUES (?, ?, ?, ?)", *row
        )

    def _read_cell(self, cell_start: int, fingerprint: str) -> bytes:
        query = "SELECT windows FROM scores WHERE start = ? AND model = ?"
        rows = self._database.fetch_rows(query, cell_start, fingerprint)
        return bytes(rows[0][0]) if rows else b""

    def _add_metadata(self, spec: SearchSpec, detectors: Sequence[str]) -> None:
        metadata = ScoreMetadata(
            name=spec.manifest.name,
            detectors=tuple(detectors),
            thresholds=spec.thresholds,
            step_samples=spec.conditioning.step_samples,
            window_span_samples=spec.conditioning.window_span_samples,
        )
        self._metadata[spec.fingerprint] = metadata
        row = spec.fingerprint, metadata.model_dump_json()
        self._database.stage_statement(("model", spec.fingerprint), "REPLACE INTO models VALUES (?, ?)", *row)

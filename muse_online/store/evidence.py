"""Evidence files: the strain around a trigger or notice, its PSDs and its spectrogram, in HDF5."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE, seconds_to_samples
from muse_online.core.strain import Block, Stride, convert_sample_count
from muse_online.core.trigger import Trigger
from muse_online.store.database import Database
from muse_online.utils.arrays import FloatArray
from muse_online.utils.atomic_files import write_durably

FORMAT_VERSION = 1
EVIDENCE_BEFORE_S = 32
EVIDENCE_AFTER_S = 12
READ_ERRORS = OSError, KeyError, ValueError, RuntimeError
"""What h5py raises for an absent or corrupt file."""

type MissingStrain = dict[str, list[tuple[float, float]]]
"""For each detector, the GPS segments for which an evidence file has no strain."""


def get_evidence_segment(gps_time: float) -> tuple[int, int]:
    """Return the sample indices of the whole seconds that the evidence for `gps_time` covers."""
    gps_second = int(gps_time)
    return (gps_second - EVIDENCE_BEFORE_S) * SAMPLE_RATE, (gps_second + EVIDENCE_AFTER_S) * SAMPLE_RATE


@dataclass(frozen=True, slots=True)
class Evidence:
    gps_time: float
    strides: Sequence[Stride]
    """Within the evidence segment. Later ones overwrite earlier ones, and time that they lack is stored as NaN."""
    log_psds: Mapping[str, FloatArray]
    """For every detector; empty for one that has no PSD yet."""


class EvidenceStore:
    """Files are named after the id of their trigger or notice."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._directory = database.path.parent / "evidence"
        self._staged_ids: set[str] = set()

    def get_path(self, subject_id: str) -> Path:
        return self._directory / f"{subject_id}.h5"

    def has_file(self, subject_id: str) -> bool:
        return self.get_path(subject_id).is_file()

    def list_subject_ids(self) -> list[str]:
        return [path.stem for path in self._directory.glob("*.h5")]

    def add_file(
        self, subject_id: str, subject_json: str, evidence: Evidence, magnitudes: FloatArray | None = None
    ) -> None:
        """Stage a file in the caller's transaction."""
        self._database.stage_file(self.get_path(subject_id), _encode_file(subject_json, evidence, magnitudes))
        self._staged_ids.add(subject_id)

    def write_file(self, subject_id: str, subject_json: str, evidence: Evidence) -> None:
        """Write a file outside any transaction, so that an `OSError` cannot hold back a trigger."""
        write_durably(self.get_path(subject_id), _encode_file(subject_json, evidence, None))

    def take_staged_ids(self) -> set[str]:
        """Return the ids of the files staged since the previous call."""
        staged_ids = self._staged_ids
        self._staged_ids = set()
        return staged_ids

    def read_evidence(self, subject_id: str) -> Evidence | None:
        """Return a file's strain, with its NaNs, and its PSDs. Return None if it is absent or corrupt."""
        with suppress(*READ_ERRORS), self._open_file(subject_id) as file:
            gps_time = float(file.attrs["gps_time"])
            blocks = {name: _read_block(dataset) for name, dataset in file.get("strain", {}).items()}
            log_psds = {name: np.log(dataset[:]) for name, dataset in file.get("psd", {}).items()}
            return Evidence(gps_time, [Stride(*get_evidence_segment(gps_time), dict(blocks))], log_psds)
        return None

    def read_missing_strain(self, subject_id: str) -> MissingStrain | None:
        """Return None if the file is absent or corrupt."""
        with suppress(*READ_ERRORS), self._open_file(subject_id) as file:
            if "missing_strain" in file.attrs:
                missing = json.loads(file.attrs["missing_strain"])
                return {name: [(start, end) for start, end in segments] for name, segments in missing.items()}
            strain = file.get("strain", {})  # MUSE 0.1 did not write the attribute
            return {
                name: _find_missing_segments(
                    _read_block(strain[name]) if name in strain else None, file.attrs["gps_time"]
                )
                for name in (*strain, *file.get("psd", {}))
            }
        return None

    def render_updated_file(self, trigger: Trigger) -> bytes | None:
        """Return the content of the file with `trigger` as its `json`, or None if it already has that."""
        with self._open_file(trigger.id) as file, suppress(ValueError):
            if Trigger.model_validate_json(file.attrs["json"]) == trigger:
                return None
        content = io.BytesIO(self.get_path(trigger.id).read_bytes())
        with h5py.File(content, "r+") as file:
            file.attrs["json"] = trigger.model_dump_json()
        return content.getvalue()

    def prune_files(self, expiry_time: float, max_total_mb: float) -> None:
        """Delete the oldest files beyond either limit, except those of real notices and once significant triggers."""
        query = "SELECT id FROM triggers INDEXED BY kept_by_time WHERE kept UNION SELECT id FROM real_notices"
        protected_paths = {self.get_path(subject_id) for (subject_id,) in self._database.fetch_rows(query)}
        total_bytes = 0
        with suppress(OSError):  # the next commit reports a failing disk
            stats = {path: path.stat() for path in set(self._directory.glob("*.h5")) - protected_paths}
            for path, stat in sorted(stats.items(), key=lambda item: -item[1].st_mtime):
                total_bytes += stat.st_size
                if total_bytes > max_total_mb * 1e6 or stat.st_mtime < expiry_time:
                    path.unlink()

    @contextmanager
    def _open_file(self, subject_id: str) -> Iterator[h5py.File]:
        """Open through a Python file object, which takes no HDF5 file lock."""
        with self.get_path(subject_id).open("rb") as raw_file, h5py.File(raw_file) as file:
            yield file


def _encode_file(subject_json: str, evidence: Evidence, magnitudes: FloatArray | None) -> bytes:
    content = io.BytesIO()
    missing: MissingStrain = {}
    with h5py.File(content, "w") as file:
        for detector, log_psd in evidence.log_psds.items():
            block = _assemble_strain(detector, evidence)
            missing[detector] = _find_missing_segments(block, evidence.gps_time)
            if block:
                _write_strain(file, detector, block, evidence.gps_time)
            if len(log_psd):
                psd = file.create_dataset(f"psd/{detector}", data=np.exp(log_psd))
                psd.attrs.update(x0=0.0, dx=SAMPLE_RATE / 2 / (len(log_psd) - 1), xunit="Hz")
        if magnitudes is not None:
            file["spectrogram"] = magnitudes
        file.attrs.update(
            format_version=FORMAT_VERSION,
            gps_time=evidence.gps_time,
            json=subject_json,
            missing_strain=json.dumps(missing),
        )
    return content.getvalue()


def _assemble_strain(detector: str, evidence: Evidence) -> Block | None:
    """Join one detector's blocks over the evidence segment, at the sample rate of the one nearest to the event."""
    blocks = [(stride, data) for stride in evidence.strides if isinstance(data := stride.data.get(detector), Block)]
    if not blocks:
        return None
    event_index = seconds_to_samples(evidence.gps_time)
    _, nearest = min(
        reversed(blocks), key=lambda item: max(item[0].start - event_index, event_index + 1 - item[0].end, 0)
    )
    start, end = get_evidence_segment(evidence.gps_time)
    samples = np.full(convert_sample_count(end - start, nearest.sample_rate), np.nan)
    for stride, block in blocks:
        if block.sample_rate == nearest.sample_rate:
            samples[convert_sample_count(stride.start - start, block.sample_rate) :][: len(block.samples)] = (
                block.samples
            )
    return Block(samples, nearest.sample_rate)


def _find_missing_segments(block: Block | None, gps_time: float) -> list[tuple[float, float]]:
    """Return the GPS segments in which `block`, which spans the evidence segment of `gps_time`, is NaN."""
    start_gps, end_gps = (index / SAMPLE_RATE for index in get_evidence_segment(gps_time))
    if block is None:
        return [(start_gps, end_gps)]
    edges = np.flatnonzero(np.diff(np.isnan(block.samples), prepend=False, append=False))
    return [(start, end) for start, end in (start_gps + edges.reshape(-1, 2) / block.sample_rate).tolist()]


def _write_strain(file: h5py.File, detector: str, block: Block, gps_time: float) -> None:
    """Write one detector's strain in gwpy's layout."""
    start, _ = get_evidence_segment(gps_time)
    dataset = file.create_dataset(f"strain/{detector}", data=block.samples)
    dataset.attrs.update(
        name=f"{detector}:STRAIN", unit="strain", x0=start / SAMPLE_RATE, dx=1 / block.sample_rate, xunit="s"
    )


def _read_block(dataset: h5py.Dataset) -> Block:
    return Block(dataset[:], round(1 / dataset.attrs["dx"]))

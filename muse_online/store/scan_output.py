"""A scan's scores.h5 and summary.json."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from muse_online.core.gps_time import SAMPLE_RATE
from muse_online.core.subsets import format_subset
from muse_online.search.scores import Scores
from muse_online.search.spec import SearchSpec
from muse_online.utils.arrays import RecordArray

FORMAT_VERSION = 1
_HDF5_CHUNK_ROWS = 8192


def make_score_columns(scores: Scores, spec: SearchSpec, detectors: Sequence[str]) -> dict[str, RecordArray]:
    """Return the columns of scores.h5. `detectors` are the data's names for the model's detectors."""
    subsets = range(1 << len(detectors))
    statistics = scores.statistics.astype(float)
    return {
        "gps_start": scores.starts / SAMPLE_RATE,
        "statistic": statistics,
        "theta": np.exp(-np.logaddexp(0, -statistics)),
        "detectors": np.array([format_subset(subset, detectors).encode() for subset in subsets])[scores.subsets],
        "threshold": np.array([spec.thresholds.get(subset, np.nan) for subset in subsets])[scores.subsets],
    }


class ScoreFileWriter:
    def __init__(self, directory: Path, spec: SearchSpec, detectors: Sequence[str]) -> None:
        self._spec = spec
        self._detectors = detectors
        self._file = h5py.File(directory / "scores.h5", "w")
        self._file.attrs.update(
            format_version=FORMAT_VERSION, threshold=spec.calibration.threshold, theta_star=spec.calibration.theta_star
        )

    def append_scores(self, scores: Scores) -> None:
        for name, values in make_score_columns(scores, self._spec, self._detectors).items():
            if name not in self._file:
                self._file.create_dataset(
                    name, (0,), values.dtype, maxshape=(None,), chunks=(_HDF5_CHUNK_ROWS,), compression="gzip"
                )
            dataset = self._file[name]
            row_count = len(dataset)
            dataset.resize(row_count + len(values), axis=0)
            dataset[row_count:] = values

    def close(self) -> None:
        self._file.close()


def write_summary(directory: Path, summary: dict[str, Any]) -> None:
    versioned = {"format_version": FORMAT_VERSION} | summary
    (directory / "summary.json").write_text(json.dumps(versioned, indent=1) + "\n")

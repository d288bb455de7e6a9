"""Backgrounds in HDF5: one file for each model, with one group for each subset of detectors."""

import io
import logging
import time
from pathlib import Path

import h5py
import numpy as np

from muse_online.core.subsets import format_subset
from muse_online.errors import MuseError
from muse_online.inference.bundle import Bundle
from muse_online.search.background import EVENT_DTYPE, SEGMENT_DTYPE, Background, Backgrounds
from muse_online.search.background_record import BackgroundRecord
from muse_online.search.band_psd import BAND_COUNT, BAND_EDGES_HZ, BandPsds
from muse_online.store.database import Database

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
_FIRST_VERSION_WITH_PSDS = 2
_HDF5_VERSIONS = ("v110", "v110")  # unlike the default, this format has checksums of its metadata


class DamagedBackgroundError(MuseError):
    """The file is truncated, corrupt or not a background."""


def get_background_path(directory: Path, bundle: Bundle) -> Path:
    return directory / f"background-{bundle.fingerprint}.h5"


def encode_background_record(bundle: Bundle, record: BackgroundRecord) -> bytes:
    psds = np.full((len(bundle.manifest.detectors), BAND_COUNT), np.nan)
    for index, band_psd in record.band_psds.items():
        psds[index] = np.exp(band_psd)
    content = io.BytesIO()
    with h5py.File(content, "w", libver=_HDF5_VERSIONS) as file:
        file.attrs.update(format_version=FORMAT_VERSION, psd=psds, psd_edges_hz=BAND_EDGES_HZ)
        # Variable-length strings, as in format 1, have no checksum, and HDF5 can loop for ever on a corrupt one.
        file.attrs.update(model=np.bytes_(bundle.manifest.name), fingerprint=np.bytes_(bundle.fingerprint))
        for subset, background in record.backgrounds.items():
            group = file.create_group(format_subset(subset, bundle.manifest.detectors))
            group.attrs.update(
                subset=subset, slid_s=background.background_livetime_s, livetime_s=background.zero_lag_livetime_s
            )
            group.create_dataset("events", data=background.events, maxshape=(None,), fletcher32=True)
            group.create_dataset("spans", data=background.segments, maxshape=(None,), fletcher32=True)
    return content.getvalue()


def read_background_record(source: Path, bundle: Bundle, *, check_model: bool = True) -> BackgroundRecord:
    """Read a background file, or the one for `bundle` in the directory `source`."""
    path = get_background_path(source, bundle) if source.is_dir() else source
    if not path.is_file():
        reason = (
            f"holds no background of this {bundle.manifest.name}" if source.is_dir() else "no such file or directory"
        )
        raise MuseError(f"{source}: {reason}; `muse scan` writes one, given the same model and --slides above 0")
    try:
        with h5py.File(path) as file:
            version = file.attrs["format_version"]
            if version > FORMAT_VERSION:
                raise MuseError(f"{path}: background format {version} needs a newer MUSE")
            if check_model and np.asarray(file.attrs["fingerprint"], str) != bundle.fingerprint:
                model_name = np.asarray(file.attrs["model"], str)
                raise MuseError(f"{path}: made by another model or calibration ({model_name})")
            band_psds = _read_band_psds(file) if version >= _FIRST_VERSION_WITH_PSDS else {}
            return BackgroundRecord(_read_backgrounds(file), band_psds)
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise DamagedBackgroundError(f"{path}: cannot be read as a background: {error}") from None


def _read_backgrounds(file: h5py.File) -> Backgrounds:
    backgrounds = {}
    for name in file:
        group = file[name]  # `file.values()` would yield None for a corrupt group
        subset = int(group.attrs["subset"])
        events = np.array(group["events"], EVENT_DTYPE)
        backgrounds[subset] = Background(subset.bit_count(), events, np.array(group["spans"], SEGMENT_DTYPE))
    return backgrounds


def _read_band_psds(file: h5py.File) -> BandPsds:
    psds = np.reshape(file.attrs["psd"], (-1, BAND_COUNT))
    return {index: np.log(psd) for index, psd in enumerate(psds) if (psd > 0).all()}


class BackgroundStore:
    """The background files in a daemon's state directory."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._directory = database.path.parent

    def load_record(self, bundle: Bundle) -> BackgroundRecord:
        """Return the stored background, or an empty one. A damaged file is renamed, and an error is logged."""
        path = get_background_path(self._directory, bundle)
        try:
            # The name identifies the model, and reading a corrupt string of format 1 could hang the daemon.
            return read_background_record(path, bundle, check_model=False) if path.exists() else BackgroundRecord()
        except DamagedBackgroundError as error:
            log.error("%s. %s; the search continues with a new background", error, _rename_damaged_file(path))
            return BackgroundRecord()

    def save_record(self, bundle: Bundle, record: BackgroundRecord) -> None:
        path = get_background_path(self._directory, bundle)
        self._database.stage_file(path, encode_background_record(bundle, record))


def _rename_damaged_file(path: Path) -> str:
    """Rename `path`, and return a description of the outcome."""
    new_path = path.with_name(f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{path.name}")
    try:
        path.rename(new_path)
    except OSError as error:
        return f"It cannot be renamed ({error.strerror})"
    return f"It is renamed to {new_path.name}"

import json
import shutil

import pytest

from muse_online.errors import MuseError
from muse_online.inference.bundle import MANIFEST_FILE, Bundle
from muse_online.inference.shipped import list_shipped_models, load_model


def read_manifest_without_nulls(directory):
    """Older manifests omit optional keys that are now written as null."""
    return json.loads(
        (directory / MANIFEST_FILE).read_text(),
        object_pairs_hook=lambda pairs: {key: value for key, value in pairs if value is not None},
    )


@pytest.fixture
def bundle_directory(tmp_path):
    return shutil.copytree(load_model("et-2l-45").path, tmp_path / "bundle")


@pytest.mark.parametrize("file_name", ["model.onnx", "trunk.onnx"])
def test_truncated_weights_are_rejected(bundle_directory, file_name):
    path = bundle_directory / file_name
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(MuseError, match=f"{file_name}: SHA-256 checksum does not match"):
        Bundle.load(bundle_directory)


def test_newer_format_version_is_rejected(bundle_directory):
    (bundle_directory / MANIFEST_FILE).write_text(json.dumps({"format_version": 2}))
    with pytest.raises(MuseError, match="unsupported bundle format 2"):
        Bundle.load(bundle_directory)


@pytest.mark.parametrize("model_name", list_shipped_models())
def test_written_manifest_keeps_released_keys_and_values(model_name, tmp_path):
    bundle = load_model(model_name)
    bundle.manifest.write(tmp_path)
    assert read_manifest_without_nulls(tmp_path) == read_manifest_without_nulls(bundle.path)

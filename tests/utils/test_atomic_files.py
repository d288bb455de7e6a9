import pytest

from muse_online.errors import MuseError
from muse_online.utils.atomic_files import create_directory_atomically, create_file_atomically


@pytest.mark.parametrize("already_exists", [False, True])
def test_directory_creation_is_atomic(tmp_path, already_exists):
    output_directory = tmp_path / "out"
    if already_exists:
        output_directory.mkdir()
    with pytest.raises(KeyboardInterrupt), create_directory_atomically(output_directory) as staging_directory:
        (staging_directory / "partial").touch()
        raise KeyboardInterrupt
    assert list(tmp_path.rglob("*")) == ([output_directory] if already_exists else [])

    with create_directory_atomically(output_directory) as staging_directory:
        (staging_directory / "complete").touch()
    assert sorted(tmp_path.rglob("*")) == [output_directory, output_directory / "complete"]


@pytest.mark.parametrize("create_atomically", [create_file_atomically, create_directory_atomically])
def test_existing_output_is_not_overwritten(tmp_path, create_atomically):
    (tmp_path / "existing").write_text("original")
    for path in tmp_path, tmp_path / "existing":
        with pytest.raises(MuseError, match="already exists"), create_atomically(path):
            pass
    assert (tmp_path / "existing").read_text() == "original"

import sqlite3
from contextlib import closing

import pytest

from muse_online.errors import MuseError
from muse_online.store.database import DatabaseReader
from muse_online.store.state import open_state


def write_database(directory, version):
    path = directory / "triggers.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"CREATE TABLE triggers (id TEXT PRIMARY KEY); PRAGMA user_version = {version};")
    return path


@pytest.mark.parametrize("version", [1, 2])
def test_unreleased_format_is_rejected_and_left_unchanged(tmp_path, version):
    path = write_database(tmp_path, version)
    content = path.read_bytes()
    expected_message = rf"triggers\.sqlite: trigger database format {version} was never released"
    with pytest.raises(MuseError, match=expected_message), open_state(tmp_path):
        pass
    with pytest.raises(MuseError, match=expected_message):
        DatabaseReader(tmp_path)
    assert path.read_bytes() == content


def test_newer_format_is_rejected(tmp_path):
    write_database(tmp_path, 99)
    with pytest.raises(MuseError, match="format 99 needs a newer"), open_state(tmp_path):
        pass


def test_file_of_another_type_is_rejected(tmp_path):
    (tmp_path / "triggers.sqlite").write_text("not a database" * 100)
    with pytest.raises(MuseError, match=r"triggers\.sqlite: file is not a database"), open_state(tmp_path):
        pass

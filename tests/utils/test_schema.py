import pytest

from muse_online.errors import MuseError
from muse_online.utils.schema import Schema, read_json

DEPTH = 400_000


class Entry(Schema):
    name: str


class Config(Schema):
    entries: tuple[Entry, ...] = ()


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        pytest.param("entries = " + "[" * DEPTH + "]" * DEPTH, "values are nested too deeply", id="arrays"),
        pytest.param("a." * DEPTH + "a = 1", "values are nested too deeply", id="dotted key"),
        pytest.param("entries = " + "1" * 5000, "Exceeds the limit", id="long integer"),
    ],
)
def test_oversized_toml_value_is_rejected(tmp_path, text, expected_message):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(MuseError, match=f"config.toml: not valid TOML: {expected_message}"):
        Config.from_toml(tmp_path / "config.toml")


def test_deeply_nested_json_is_rejected(tmp_path):
    (tmp_path / "manifest.json").write_text("[" * DEPTH + "]" * DEPTH)
    with pytest.raises(MuseError, match=r"manifest\.json: not valid JSON: values are nested too deeply"):
        read_json(tmp_path / "manifest.json")

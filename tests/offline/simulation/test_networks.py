import pytest

from muse_offline.simulation.detectors import NETWORKS, Detector, load_network
from muse_online.errors import MuseError


def write_network(directory, names):
    path = directory / "network.toml"
    keys = 'latitude = 0\nlongitude = 0\narms = [0, 90]\npsd = "et-10km"\n'
    path.write_text("".join(f'[[network]]\nname = "{name}"\n{keys}' for name in names))
    return str(path)


def test_manifest_key_order():
    assert list(NETWORKS["ligo-hl"][0].model_dump()) == ["name", "latitude", "longitude", "arms", "psd", "aliases"]


@pytest.mark.parametrize(
    ("names", "message"),
    [(["X1", "X1"], "must be unique; got X1, X1"), ([f"X{index}" for index in range(9)], "1 to 8 detectors; got 9")],
)
def test_invalid_network_is_rejected(tmp_path, names, message):
    with pytest.raises(MuseError, match=message):
        load_network(write_network(tmp_path, names))


def test_psd_column_selects_curve_and_is_stored(tmp_path):
    (tmp_path / "curves.txt").write_text("10 inf 1e-47 2e-47\n3000 1e-47 1e-47 2e-47\n")
    keys = 'latitude = 0\nlongitude = 0\narms = [0, 90]\npsd = "curves.txt"\n'
    path = tmp_path / "network.toml"
    path.write_text("".join(f'[[network]]\nname = "X{column}"\n{keys}psd_column = {column}\n' for column in (3, 4)))
    stored_network = [detector.model_dump() for detector in load_network(str(path))]
    assert [Detector.from_values(values, "test").curve(100) for values in stored_network] == [1e-47, 2e-47]

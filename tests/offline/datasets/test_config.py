import numpy as np
import pytest

from muse_offline.datasets.config import DistanceDistribution, NoiseConfig
from muse_online.errors import MuseError


@pytest.mark.parametrize(
    ("law", "mean", "variance"), [("uniform", 4, 64 / 12), ("exponential", 8, 64), ("poisson", 8, 8)]
)
def test_distance_distribution_moments(law, mean, variance):
    rng = np.random.default_rng(0)
    distribution = DistanceDistribution(law=law, scale_kpc=8)
    distances = [distribution.draw_distance_kpc(rng) for _ in range(20_000)]
    assert (np.mean(distances), np.var(distances)) == pytest.approx((mean, variance), rel=0.05)


def test_two_noise_sources_are_rejected():
    with pytest.raises(MuseError, match="paths and gwosc are mutually exclusive"):
        NoiseConfig.from_values({"paths": ["frames"], "gwosc": [0, 100]}, "test")


@pytest.mark.parametrize("start", ["1126259400", "2015-09-14T11:49:43+02:00", '"14 Sep 2015 09:49:43"'])
def test_gwosc_span_accepts_gps_and_utc(tmp_path, start):
    (tmp_path / "noise.toml").write_text(f"gwosc = [{start}, 2015-09-14 09:50:45]")
    assert NoiseConfig.from_toml(tmp_path / "noise.toml").gwosc == (1126259400, 1126259462)

import numpy as np
import pytest

from muse_offline.evaluation.campaign import Campaign
from muse_offline.waveforms.catalog import WaveformSource
from muse_offline.waveforms.phenomenological import Family


@pytest.fixture
def campaign():
    sources = [WaveformSource(family) for family in (Family.SASI, Family.NO_SASI, Family.SHORT)]
    return Campaign(sources, np.linspace(1, 100, 2500), seed=[7])


def list_injections(campaign):
    source_count = len(campaign.sources)
    return [(campaign.sources[index % source_count].name, kpc) for index, kpc in enumerate(campaign.distances_kpc)]


def test_chunks_preserve_sources_and_distances(campaign):
    injections = [injection for chunk in campaign.split_into_chunks() for injection in list_injections(chunk)]
    assert injections == list_injections(campaign)


def test_chunks_have_distinct_seeds(campaign):
    assert [chunk.seed for chunk in campaign.split_into_chunks()] == [[7, 0], [7, 1], [7, 2]]

import numpy as np
import pytest
import torch

from muse_offline.datasets.dataset import Dataset, DatasetSplit
from muse_offline.training.device_dataset import copy_splits_to_device
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import compute_spectrogram


@pytest.fixture
def device_dataset():
    """Three segments of ten samples for two detectors, in which each value is its own flat index."""
    noise = np.arange(60, dtype=np.float16).reshape(3, 2, 10)
    split = DatasetSplit(noise, signals=np.zeros((2, 1)), injections=np.empty(0), glitches=np.zeros((1, 1)))
    training_data, _ = copy_splits_to_device(Dataset({}, split, split), ConditioningSettings(), "cpu")
    return training_data


def test_gather_noise_uses_each_detectors_segment_and_offset(device_dataset):
    noise = device_dataset.gather_noise(segment_indices=np.array([[2, 0]]), offsets=np.array([[1, 7]]), length=3)
    assert noise.tolist() == [[[41, 42, 43], [17, 18, 19]]]


def test_gather_transients_crops_scales_and_excludes_adjacent_samples(device_dataset):
    windows = device_dataset.gather_transients(
        torch.arange(100.0)[None],
        source_offsets=np.array([40, 40, 40]),
        source_lengths=np.array([3, 3, 3]),
        output_offsets=np.array([-1, 1, 3]),
        scales=np.array([1.0, 2.0, 1.0]),
        output_length=5,
    )
    assert windows[:, 0].tolist() == [[41, 42, 0, 0, 0], [0, 80, 82, 84, 0], [0, 0, 0, 40, 41]]


def test_matmul_spectrogram_matches_search_spectrogram(device_dataset):
    whitened = np.random.default_rng(0).standard_normal((3, 2, 9344), np.float32)
    actual = device_dataset.compute_spectrogram_by_matmul(torch.from_numpy(whitened))
    np.testing.assert_allclose(actual, compute_spectrogram(whitened, ConditioningSettings()), atol=1e-5)

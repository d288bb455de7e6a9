"""Generated datasets, and the paper recipe's examples from them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from muse_offline.datasets.config import DatasetConfig
from muse_offline.datasets.dataset import Dataset, make_dataset
from muse_offline.training.device_dataset import copy_splits_to_device
from muse_offline.training.paper_sampler import draw_paper_batch, draw_whitened_windows
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import compute_spectrogram
from muse_online.errors import MuseError
from support.mock_gwosc import STARTS
from support.searches import load_classifier
from support.strain import ET_NETWORK

CONDITIONING = ConditioningSettings()
WINDOW_SAMPLES = CONDITIONING.window_input_samples


def generate_dataset(path, **overrides):
    defaults = {"network": "et-2l-45", "signals": {"count": 16}, "noise": {"duration": 96}, "glitches": 20}
    make_dataset(DatasetConfig.from_values(defaults | overrides, "test"), path)
    return Dataset.load(path)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    signals = {"count": 600, "snr_floor": 10, "families": ["sasi", "no-sasi", "short"]}
    return generate_dataset(tmp_path_factory.mktemp("dataset") / "dataset.h5", signals=signals, noise={"duration": 480})


@pytest.fixture
def training_data(dataset):
    return copy_splits_to_device(dataset, CONDITIONING, "cpu")[0]


def test_seed_determines_file_contents(tmp_path):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        generate_dataset(tmp_path / name, seed=seed)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


def test_splits_share_no_noise_and_no_signals(dataset):
    training, validation = dataset.training, dataset.validation
    assert (len(training.noise), len(validation.noise), len(training.injections)) == (30, 10, 450)
    assert not set(training.injections["first"]) & set(validation.injections["first"])
    training_bytes = training.noise[:, 0].tobytes()
    for segment in validation.noise:
        assert segment[0, :16].tobytes() not in training_bytes
        assert segment[0, -16:].tobytes() not in training_bytes
    assert training.noise.astype(float).var() == pytest.approx(1, abs=0.03)


def test_injections_follow_snr_floor_families_and_polarisation_prior(dataset):
    injections = dataset.training.injections
    assert 10 < injections["snr"].min() < 10.5
    assert np.unique(injections["family"], return_counts=True)[1].tolist() == [150] * 3
    assert stats.kstest(injections["polarisation"] / np.pi, "uniform").pvalue > 0.001


def test_windows_contain_signals_at_recorded_snr_and_uniform_offset(training_data):
    injections = training_data.split.injections
    noiseless_data = replace(training_data, noise=0 * training_data.noise)
    windows = draw_whitened_windows(noiseless_data, np.arange(len(injections)), np.random.default_rng(0)).numpy()
    signal_windows, noise_windows = np.split(windows, 2)
    assert not noise_windows.any()
    np.testing.assert_allclose(np.linalg.norm(signal_windows, axis=(1, 2)), injections["snr"], rtol=0.02)
    relative_offsets = (signal_windows[:, 0] != 0).argmax(axis=1) / (WINDOW_SAMPLES - injections["length"])
    assert stats.kstest(relative_offsets, "uniform").pvalue > 0.01


def test_paper_batch_is_balanced_and_drawn_from_requested_bins(training_data):
    loudest_bin = training_data.split.bin_injections_by_snr([20, 40], snr_floor=12)[0]
    magnitudes, labels = draw_paper_batch(training_data, [loudest_bin], 32, np.random.default_rng(0))
    assert magnitudes.shape == (32, 2, 129, 129)
    assert labels.mean() == 0.5
    energies = (magnitudes**2).sum(dim=(1, 2, 3))
    assert energies[labels == 1].mean() > energies[labels == 0].mean() + 40**2


def test_shipped_paper_model_efficiency_is_independent_of_signal_offset(dataset):
    classifier = load_classifier("et-2l-45-paper")
    split = dataset.training
    rng = np.random.default_rng(0)
    signals = [
        split.signals[:, offset : offset + length].astype(np.float32)
        for offset, length in split.injections[["first", "length"]].tolist()
    ]
    efficiencies = []
    for relative_offset in np.linspace(0, 1, 6):
        windows = rng.standard_normal((len(signals), 2, WINDOW_SAMPLES), np.float32)
        for window, signal in zip(windows, signals, strict=True):
            offset = round(relative_offset * (WINDOW_SAMPLES - signal.shape[1]))
            window[:, offset : offset + signal.shape[1]] += 14 * signal
        scores = classifier.compute_scores(compute_spectrogram(windows, classifier.bundle.manifest.conditioning))
        efficiencies.append(np.mean(scores > classifier.bundle.calibration.threshold))
    assert 0.3 < np.mean(efficiencies) < 0.8
    assert efficiencies == pytest.approx([np.mean(efficiencies)] * 6, abs=0.07)


def test_snr_scales_with_custom_noise_curve(tmp_path):
    curve = ET_NETWORK[0].curve
    np.savetxt(tmp_path / "asd.txt", np.column_stack([curve.frequencies, 2 * np.sqrt(curve.psd)]))
    network = [detector.model_dump() | {"psd": str(tmp_path / "asd.txt")} for detector in ET_NETWORK]
    custom_snrs = generate_dataset(tmp_path / "custom.h5", network=network).training.injections["snr"]
    default_snrs = generate_dataset(tmp_path / "default.h5").training.injections["snr"]
    np.testing.assert_allclose(2 * custom_snrs, default_snrs, rtol=0.01)


def test_failure_leaves_no_file(tmp_path, frames):
    with pytest.raises(MuseError, match=r"no signal exceeded signals\.snr_floor = 1e\+12"):
        generate_dataset(tmp_path / "a", signals={"snr_floor": 1e12, "families": ["short"]})
    short_noise = {"paths": list(frames.rglob("*1577491218-32.gwf"))}
    with pytest.raises(MuseError, match="too little noise"):
        generate_dataset(tmp_path / "b", noise=short_noise, conditioning={"psd_warmup": 16})
    assert not any(tmp_path.iterdir())


def test_gwosc_noise_is_cached_and_limited_to_requested_span(tmp_path, gwosc):
    def count_training_segments(name, end_s):
        noise = {"gwosc": [STARTS[0] + 10, STARTS[0] + end_s], "gwosc_host": gwosc.host}
        signals = {"count": 16, "distance": {"scale_kpc": 1}}
        return len(generate_dataset(tmp_path / name, network="ligo-hl", signals=signals, noise=noise).training.noise)

    assert count_training_segments("a", end_s=114) == 6
    assert count_training_segments("b", end_s=66) == 3
    assert len(gwosc.downloads) == 4

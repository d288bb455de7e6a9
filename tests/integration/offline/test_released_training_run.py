"""Training runs of format version 1, as release 499e85d wrote them."""

import json
import shutil

import numpy as np
import pytest
import torch

from muse_offline.datasets.dataset import Dataset
from muse_offline.networks.streaming import StreamingNetwork
from muse_offline.training.config import TrainConfig
from muse_offline.training.export import export_bundle
from muse_offline.training.migration import migrate_checkpoint
from muse_offline.training.run import run_training
from muse_offline.training.run_directory import FORMAT_VERSION, FinishedRun
from muse_online.conditioning.stft import compute_spectrogram
from muse_online.errors import MuseError
from muse_online.inference.bundle import Bundle
from muse_online.inference.classifier import open_classifier
from muse_online.inference.device import Device
from muse_online.utils.atomic_files import lock_file

# `compute_logits` of the bundle that release 499e85d exports from the released run.
RELEASED_LOGITS = [0.611687, 0.605905, 0.716839, 0.787371, 1.122664, 1.483421]
RELEASED_STEP_COUNT = 4


@pytest.fixture(scope="module")
def release_directory(public_data):
    directory = public_data / "release-499e85d"
    if not directory.is_dir():
        pytest.skip(f"{directory} does not exist")
    return directory


@pytest.fixture
def config(release_directory):
    return TrainConfig.from_toml(release_directory / "train.toml")


@pytest.fixture
def finished_run(release_directory, tmp_path):
    return copy_run(release_directory / "run", tmp_path / "finished")


@pytest.fixture
def unfinished_run(release_directory, tmp_path):
    """The released run as if it had been killed just after its last checkpoint."""
    return copy_run(release_directory / "run", tmp_path / "unfinished", exclude=("weights.pt", "result.json"))


def copy_run(source, destination, exclude=()):
    """Copy the files without their read-only permissions."""
    destination.mkdir()
    for path in source.iterdir():
        if path.name not in exclude:
            shutil.copyfile(path, destination / path.name)
    return destination


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def read_plan(run_directory):
    return json.loads((run_directory / "plan.json").read_text())


def update_plan(run_directory, **values):
    (run_directory / "plan.json").write_text(json.dumps(read_plan(run_directory) | values))


def compute_logits(bundle_directory):
    """Score one window of noise with bursts of increasing amplitude, for one detector and for two."""
    classifier = open_classifier(Bundle.load(bundle_directory), Device.CPU)
    logits = []
    for amplitude in 1, 3, 100:
        whitened = np.random.default_rng(0).standard_normal((2, 169 * 128), np.float32)
        whitened[:, 16_000:17_000] *= amplitude
        features = classifier.compute_features(compute_spectrogram(whitened, classifier.bundle.manifest.conditioning))
        logits += [classifier.compute_scores(features[np.newaxis, :count]).item() for count in (1, 2)]
    return logits


def test_dataset_loads(finished_run, config):
    dataset = Dataset.load(finished_run / "dataset.h5")
    assert dataset.config == config.dataset.model_dump(mode="json")
    splits = dataset.training, dataset.validation
    assert [split.noise.shape for split in splits] == [(6, 2, 49_152), (2, 2, 49_152)]
    assert [len(split.injections) for split in splits] == [18, 6]
    assert [len(split.glitches) for split in splits] == [9, 3]


def test_export_gives_released_logits_and_leaves_run_unchanged(finished_run, tmp_path):
    original_files = read_files(finished_run)
    export_bundle(finished_run, tmp_path / "bundle")
    assert compute_logits(tmp_path / "bundle") == pytest.approx(RELEASED_LOGITS, abs=1e-4)
    assert read_files(finished_run) == original_files


def test_init_accepts_released_run(finished_run, config, tmp_path):
    config = config.with_overrides(seed=1, training=config.training.with_overrides(learning_rate=1e-9))
    run_training(config, tmp_path / "tuned", finished_run / "dataset.h5", finished_run, Device.CPU)
    tuned = FinishedRun.load(tmp_path / "tuned")
    assert tuned.result["init"] == "tiny at commit 499e85d7494c"
    torch.testing.assert_close(tuned.weights, FinishedRun.load(finished_run).weights, rtol=0, atol=1e-6)


@pytest.mark.parametrize("migration_was_interrupted", [False, True])
def test_resume_after_last_epoch_gives_released_weights(
    finished_run, unfinished_run, config, migration_was_interrupted
):
    if migration_was_interrupted:
        migrate_checkpoint(unfinished_run / "trial-1.pt", "streaming")
    run_training(config, unfinished_run, device=Device.CPU)
    resumed, released = FinishedRun.load(unfinished_run), FinishedRun.load(finished_run)
    torch.testing.assert_close(resumed.weights, released.weights, rtol=0, atol=0)
    assert resumed.result["best"]["history"] == released.result["best"]["history"]
    assert read_plan(unfinished_run) == read_plan(finished_run) | {"format_version": FORMAT_VERSION}


def test_resume_continues_from_released_optimiser_state(unfinished_run, config):
    released_weights, released_muon, released_adamw = torch.load(unfinished_run / "trial-1.pt")["parts"]
    config = config.with_overrides(training=config.training.with_overrides(epochs=2))
    update_plan(unfinished_run, config=config.model_dump(mode="json"))
    migrated_path = shutil.copyfile(unfinished_run / "trial-1.pt", unfinished_run.parent / "migrated.pt")
    migrate_checkpoint(migrated_path, "streaming")
    migrated = torch.load(migrated_path)["states"]
    torch.testing.assert_close(migrated["muon"]["state"], released_muon["state"], rtol=0, atol=0)
    torch.testing.assert_close(migrated["adamw"]["state"], released_adamw["state"], rtol=0, atol=0)
    # Optimiser state is matched to parameters by index, so the network must keep the released parameter order.
    network = StreamingNetwork(config.conditioning)
    network.load_state_dict(migrated["network"])
    torch.testing.assert_close(list(network.parameters()), list(released_weights.values()), rtol=0, atol=0)

    run_training(config, unfinished_run, device=Device.CPU)
    adamw_state = torch.load(unfinished_run / "trial-1.pt")["states"]["adamw"]["state"]
    assert {int(state["step"]) for state in adamw_state.values()} == {2 * RELEASED_STEP_COUNT}
    assert len(FinishedRun.load(unfinished_run).result["best"]["history"]) == 2


def test_resume_accepts_plan_that_embeds_released_init_result(finished_run, unfinished_run, config):
    update_plan(unfinished_run, init=json.loads((finished_run / "result.json").read_text()))
    with pytest.raises(MuseError, match="different config, --dataset or --init"):
        run_training(config, unfinished_run, device=Device.CPU)
    run_training(config, unfinished_run, init_directory=finished_run, device=Device.CPU)
    assert FinishedRun.load(unfinished_run).result["init"] == "tiny at commit 499e85d7494c"


def test_rejected_resume_does_not_migrate(unfinished_run, config):
    original_files = read_files(unfinished_run)
    with pytest.raises(MuseError, match="different config"):
        run_training(config.with_overrides(seed=1), unfinished_run)
    with lock_file(unfinished_run / "plan.json", "locked"), pytest.raises(MuseError, match="locked by another"):
        run_training(config, unfinished_run)
    assert read_files(unfinished_run) == original_files


def test_newer_format_version_is_rejected(finished_run, unfinished_run, config, tmp_path):
    for run_directory in finished_run, unfinished_run:
        update_plan(run_directory, format_version=FORMAT_VERSION + 1)
    expected_error = f"format version {FORMAT_VERSION + 1} needs a newer MUSE"
    with pytest.raises(MuseError, match=expected_error):
        export_bundle(finished_run, tmp_path / "bundle")
    with pytest.raises(MuseError, match=expected_error):
        run_training(config, tmp_path / "tuned", init_directory=finished_run)
    with pytest.raises(MuseError, match=expected_error):
        run_training(config, unfinished_run)

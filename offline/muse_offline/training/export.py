"""Export a finished run as an ONNX bundle, and verify its logits against PyTorch."""

import hashlib
import logging
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from muse_offline.networks.paper import PaperNetwork
from muse_offline.networks.streaming import COLUMNS_PER_STEP, HEAD_CONTEXT, TRUNK_CONTEXT, StreamingNetwork
from muse_offline.simulation.detectors import Detector
from muse_offline.simulation.noise_curve import SHIPPED_CURVES
from muse_offline.training.run_directory import FinishedRun
from muse_online.conditioning.settings import ConditioningSettings
from muse_online.conditioning.stft import compute_spectrogram
from muse_online.errors import MuseError
from muse_online.inference.bundle import TRUNK_WEIGHTS_FILE, WEIGHTS_FILE, Bundle, Manifest, TrunkSpec
from muse_online.inference.classifier import open_classifier
from muse_online.inference.device import Device
from muse_online.utils.atomic_files import create_directory_atomically

_LOGIT_TOLERANCE = 1e-3
_ONNX_OPSET_VERSION = 18

# The test input, on which the graphs are traced and verified.
_TEST_EXAMPLE_COUNT = 16
_TEST_COLUMN_COUNT = 192  # 6 s
_TEST_BURST_SAMPLES = slice(16_000, 17_000)
_TEST_MAX_BURST_AMPLITUDE = 1000


class _MethodModule(nn.Module):
    """Expose one method of a network as `forward`, which is what the ONNX exporter traces."""

    def __init__(self, network: nn.Module, method_name: str) -> None:
        super().__init__()
        self.network = network
        self._method_name = method_name

    def forward(self, x: Tensor) -> Any:
        return getattr(self.network, self._method_name)(x)


@torch.no_grad()
def export_bundle(run_directory: Path, output_directory: Path) -> float:
    """Write an uncalibrated bundle, and return the maximum logit difference between ONNX Runtime and PyTorch."""
    run = FinishedRun.load(run_directory)
    config = run.config
    network = PaperNetwork(len(config.network)) if config.recipe == "paper" else StreamingNetwork(config.conditioning)
    network.eval().load_state_dict(run.weights)
    test_columns = _make_test_columns(len(config.network), config.conditioning)

    with create_directory_atomically(output_directory) as staging_directory:
        if isinstance(network, PaperNetwork):
            trunk = None
            weights_sha256 = _export_paper_network(network, test_columns, config.conditioning, staging_directory)
        else:
            trunk, weights_sha256 = _export_streaming_network(network, test_columns, staging_directory)
        Manifest(
            name=config.name,
            description=config.description,
            detectors={detector.name: detector.aliases for detector in config.network},
            conditioning=config.conditioning,
            parameters=sum(parameter.numel() for parameter in network.parameters()),
            weights_sha256=weights_sha256,
            trunk=trunk,
            network=tuple(_export_detector(detector, staging_directory) for detector in config.network),
            training=_summarise_training(run),
        ).write(staging_directory)

        max_difference = _measure_max_logit_difference(network, Bundle.load(staging_directory), test_columns)
        if not max_difference <= _LOGIT_TOLERANCE:  # Also true for NaN.
            raise MuseError(
                f"{run_directory}: the ONNX model's logits differ from PyTorch's by {max_difference:.2g}; "
                f"the tolerance is {_LOGIT_TOLERANCE:g}"
            )
    return max_difference


def _export_paper_network(
    network: PaperNetwork, test_columns: Tensor, conditioning: ConditioningSettings, bundle_directory: Path
) -> str:
    """Write the network's graph and return its SHA-256."""
    magnitudes = test_columns[:, :, -conditioning.window_columns :, : conditioning.row_count]
    return _write_onnx(network, magnitudes, "magnitudes", [0], bundle_directory / WEIGHTS_FILE)


def _export_streaming_network(
    network: StreamingNetwork, test_columns: Tensor, bundle_directory: Path
) -> tuple[TrunkSpec, str]:
    """Write the trunk's graph and the head's, and return the trunk's specification and the head's SHA-256."""
    columns = test_columns[:, 0]
    features = network.compute_features(columns)
    trunk_module = _MethodModule(network, "compute_features")
    trunk = TrunkSpec(
        weights_sha256=_write_onnx(trunk_module, columns, "columns", [0, 1], bundle_directory / TRUNK_WEIGHTS_FILE),
        step=COLUMNS_PER_STEP,
        context=TRUNK_CONTEXT,
        span=HEAD_CONTEXT + network.steps_per_window,
        features=features.shape[-1],
    )
    # The example has two detectors, because the exporter treats an axis of size 1 as static.
    paired_features = torch.unflatten(features, 0, (-1, 2))
    head_module = _MethodModule(network, "compute_scores")
    return trunk, _write_onnx(head_module, paired_features, "features", [0, 1, 2], bundle_directory / WEIGHTS_FILE)


def _write_onnx(module: nn.Module, example: Tensor, input_name: str, dynamic_axes: list[int], path: Path) -> str:
    """Trace `module` on `example`, write the graph to `path` and return the file's SHA-256."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(
        module.eval(),
        (example.contiguous(),),
        input_names=[input_name],
        dynamic_shapes=(dict.fromkeys(dynamic_axes, torch.export.Dim.DYNAMIC),),
        opset_version=_ONNX_OPSET_VERSION,
        dynamo=True,
        verbose=False,
    )
    assert program
    model = program.model_proto
    for node in model.graph.node:  # The metadata holds stack traces, with paths from the exporting machine.
        del node.metadata_props[:]
    serialised_model = model.SerializeToString()
    path.write_bytes(serialised_model)
    return hashlib.sha256(serialised_model).hexdigest()


def _export_detector(detector: Detector, bundle_directory: Path) -> dict[str, Any]:
    """Return the detector's manifest entry. A custom noise curve is copied, so that the bundle is self-contained."""
    if detector.psd in SHIPPED_CURVES:
        return detector.model_dump()
    file_name = f"{detector.name}-noise.txt"
    shutil.copyfile(detector.psd, bundle_directory / file_name)
    return detector.model_dump() | {"psd": file_name}


def _summarise_training(run: FinishedRun) -> dict[str, Any]:
    """Return the manifest's `training` section."""
    best_trial = run.result["best"]
    return {
        "commit": run.result["commit"],
        "seed": run.config.seed,
        "init": run.result["init"],
        "dataset": {key: run.result["dataset"][key] for key in ("seed", "signals", "noise", "glitches")},
        "settings": best_trial["settings"],
        "epochs": len(best_trial["history"]),
        "validation_efficiency": best_trial["validation_efficiency"],
    }


def _make_test_columns(detector_count: int, conditioning: ConditioningSettings) -> Tensor:
    """Return spectrograms (example, detector, column, value) of noise with bursts of increasing amplitude."""
    shape = (_TEST_EXAMPLE_COUNT, detector_count, (_TEST_COLUMN_COUNT + 1) * conditioning.stft_hop)
    whitened = np.random.default_rng(0).standard_normal(shape, np.float32)
    amplitudes = np.geomspace(1, _TEST_MAX_BURST_AMPLITUDE, _TEST_EXAMPLE_COUNT)
    whitened[:, :, _TEST_BURST_SAMPLES] *= amplitudes[:, np.newaxis, np.newaxis]
    return torch.from_numpy(compute_spectrogram(whitened, conditioning))


def _measure_max_logit_difference(
    network: PaperNetwork | StreamingNetwork, bundle: Bundle, test_columns: Tensor
) -> float:
    """Compare the last window's logit between `network` and `bundle`, for each supported number of detectors."""
    classifier = open_classifier(bundle, Device.CPU)
    window_column_count = classifier.context_columns + classifier.steps_per_window * classifier.columns_per_step
    differences = []
    for detector_count in {subset.bit_count() for subset in bundle.manifest.subsets}:
        windows = test_columns[:, :detector_count, -window_column_count:]
        if isinstance(network, PaperNetwork):
            expected = network(windows[..., : classifier.feature_size])
        else:
            scores, _ = network.compute_scores(torch.stack([network.compute_features(window) for window in windows]))
            expected = scores[:, 0]
        onnx_features = np.array([classifier.compute_features(window) for window in windows.numpy()])
        actual = classifier.compute_scores(onnx_features)[:, 0]
        differences.append(np.abs(actual - expected.numpy()))
    return float(np.max(differences))

"""The default network: a Mini Inception-ResNet with a per-detector trunk and a head for any number of detectors."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, avg_pool2d, max_pool2d

from muse_offline.networks.bands import BandPower, compress_band_power, compute_power_above_noise
from muse_offline.networks.layers import CausalConv, CausalInceptionResNet, SoftRmsLimit, TimeKernel
from muse_online.conditioning.settings import ConditioningSettings

COLUMNS_PER_STEP = 4
"""STFT columns per feature vector."""
TRUNK_CONTEXT = 24
"""The number of earlier columns that a feature vector depends on."""
HEAD_CONTEXT = 4
"""The number of earlier feature vectors that a step's logit depends on."""
MAX_LOGIT = 30.0
"""The cap on the logit of two or more detectors. Candidates at the cap are ranked by loudness alone."""
MAX_SINGLE_DETECTOR_LOGIT = 10.0
"""The cap on the logit of one detector."""

# The trunk.
_BANDS_PER_PATCH = 4  # Adjacent bands that the stem takes as its input channels.
_STEM_CHANNELS = 32
_REDUCTION_CHANNELS = 16
_ENCODER_CHANNELS = 80
_ENCODER_BRANCH_CHANNELS = 36
_ENCODER_KERNELS = ([TimeKernel(1)], [TimeKernel(1), TimeKernel(3)], [TimeKernel(1), TimeKernel(3, dilation=2)])
_FEATURE_COUNT = 96

# The head.
_MAX_POOLED_FEATURE_COUNT = 32  # The leading features, whose maximum over detectors is also an input.
_HEAD_CHANNELS = 84
_HEAD_BRANCH_CHANNELS = 42
_HEAD_KERNELS = ([TimeKernel(1)], [TimeKernel(3, dilation=2)])
_LOGIT_SCALE = 3
_NOISE_LOGIT_OFFSET = -3
_GLITCH_LOGIT_OFFSET = 10  # An untrained network vetoes nothing.
_MIN_STEP_LOGIT = -50.0  # Keeps the odds above float32 underflow.

# Ranking by loudness, which is log(1 + power above the noise / `_LOUDNESS_POWER_SCALE`).
_LOUDNESS_COLUMNS = 2 * COLUMNS_PER_STEP  # 0.25 s
_LOUDNESS_POWER_SCALE = 50.0
_LOUDNESS_RAMP_WIDTH = 2  # The weight of loudness rises from 0 to 1 over this many logits below the cap.
_SINGLE_DETECTOR_LOUDNESS_DIVISOR = 4


class StreamingNetwork(nn.Module):
    """A trunk and a head whose weights are shared by all detectors, and so fit any detector network.

    Checkpoints refer to parameters by name and by order, so changing either needs a new run format version.
    """

    def __init__(self, settings: ConditioningSettings) -> None:
        super().__init__()
        self.steps_per_window = (settings.window_columns - 1) // COLUMNS_PER_STEP
        self._window_stride_steps = settings.window_step // COLUMNS_PER_STEP
        self.band_power = BandPower(settings)
        patch_count = self.band_power.band_count // _BANDS_PER_PATCH

        self.stem = CausalConv(_BANDS_PER_PATCH, _STEM_CHANNELS, time_size=4, frequency_size=3, stride=2)
        # A positional encoding: the convolutions alone cannot distinguish one frequency from another.
        self.frequency_bias = nn.Parameter(torch.zeros(patch_count * _STEM_CHANNELS))
        self.reduction = nn.Sequential(
            nn.SiLU(),
            CausalConv(_STEM_CHANNELS, _REDUCTION_CHANNELS, time_size=3, frequency_size=3, stride=2),
            nn.SiLU(),
        )
        self.encoder = nn.Sequential(
            CausalConv(patch_count * _REDUCTION_CHANNELS, _ENCODER_CHANNELS),
            SoftRmsLimit(),
            CausalInceptionResNet(_ENCODER_CHANNELS, _ENCODER_BRANCH_CHANNELS, _ENCODER_KERNELS),
            CausalConv(_ENCODER_CHANNELS, _FEATURE_COUNT, time_size=2),
            SoftRmsLimit(),
        )

        self.detector_fusion = CausalConv(_FEATURE_COUNT + _MAX_POOLED_FEATURE_COUNT, _HEAD_CHANNELS)
        self.detector_count_bias = nn.Parameter(torch.zeros(_HEAD_CHANNELS))  # Divided by the number of detectors.
        self.classifier = nn.Sequential(
            CausalInceptionResNet(_HEAD_CHANNELS, _HEAD_BRANCH_CHANNELS, _HEAD_KERNELS),
            nn.SiLU(),
            CausalConv(_HEAD_CHANNELS, 2),
        )

    def run_trunk(self, band_power: Tensor) -> Tensor:
        """Map band power (sequence, `TRUNK_CONTEXT` + n × `COLUMNS_PER_STEP`, band) to (sequence, n, feature)."""
        x = self.stem(torch.unflatten(compress_band_power(band_power), 2, (-1, _BANDS_PER_PATCH)))
        x = self.reduction(x + self.frequency_bias.view(x.shape[2:]).to(x.dtype))
        features: Tensor = self.encoder(x.flatten(2).unsqueeze(2))
        return features.squeeze(2)

    def run_head(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Combine the detectors' features into logits.

        The sum over detectors accumulates evidence, and the maximum shows whether one detector has all of it.

        Args:
            features: From `run_trunk`, shape (batch, detector, `HEAD_CONTEXT` + n, feature).

        Returns:
            The log odds of a supernova against noise, and against a glitch, each of shape (batch, n).
        """
        detector_count = _count_detectors(features)
        feature_sum = features.sum(dim=1) * detector_count.rsqrt()
        feature_max = features[..., :_MAX_POOLED_FEATURE_COUNT].amax(dim=1)
        x = self.detector_fusion(torch.cat([feature_sum, feature_max], dim=2).unsqueeze(2))
        x = x + (self.detector_count_bias / detector_count.unsqueeze(2)).to(x.dtype)
        against_noise, against_glitch = (_LOGIT_SCALE * self.classifier(x).squeeze(2).float()).unbind(2)
        return against_noise + _NOISE_LOGIT_OFFSET, against_glitch + _GLITCH_LOGIT_OFFSET

    def compute_features(self, columns: Tensor) -> Tensor:
        """Compute each detector's features. This is the graph that is exported as `trunk.onnx`.

        Args:
            columns: STFT magnitudes, shape (detector, `TRUNK_CONTEXT` + n × `COLUMNS_PER_STEP`, value).

        Returns:
            The trunk's features followed by the loudness, shape (detector, n, feature + 1).
        """
        band_power = self.band_power(columns)
        first_column = TRUNK_CONTEXT + COLUMNS_PER_STEP - _LOUDNESS_COLUMNS
        column_power = compute_power_above_noise(band_power[:, first_column:]).sum(dim=2).unsqueeze(1)
        mean_power = avg_pool1d(column_power, _LOUDNESS_COLUMNS, COLUMNS_PER_STEP)
        loudness = torch.log1p(mean_power * (_LOUDNESS_COLUMNS / _LOUDNESS_POWER_SCALE))
        return torch.cat([self.run_trunk(band_power), loudness.transpose(1, 2)], dim=2)

    def compute_scores(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Compute the ranking statistic. This is the graph that is exported as `model.onnx`.

        Args:
            features: From `compute_features`, shape (batch, detector, `HEAD_CONTEXT` + n, feature + 1).

        Returns:
            The score of each complete window, shape (batch, window), and of each step, shape (batch, n).
        """
        is_single_detector = (_count_detectors(features)[:, 0] == 1).float()
        max_logit = MAX_LOGIT + is_single_detector * (MAX_SINGLE_DETECTOR_LOGIT - MAX_LOGIT)
        step_logits = combine_logits(*self.run_head(features[..., :-1])).clamp(_MIN_STEP_LOGIT, MAX_LOGIT)

        # The loudest of several detectors is excluded, so that a coincidence outranks any excess in one detector.
        detector_loudness = features[:, :, HEAD_CONTEXT:, -1]
        excluded_fraction = 1 - is_single_detector / _SINGLE_DETECTOR_LOUDNESS_DIVISOR
        step_loudness = detector_loudness.sum(dim=1) - excluded_fraction * detector_loudness.amax(dim=1)

        kernel = (1, self.steps_per_window)
        stride = (1, self._window_stride_steps)
        window_odds = avg_pool2d(step_logits.exp()[:, None, None], kernel, stride)[:, 0, 0] * self.steps_per_window
        window_loudness = max_pool2d(step_loudness[:, None, None], kernel, stride)[:, 0, 0]
        return (
            _add_loudness(window_odds.log(), window_loudness, max_logit),
            _add_loudness(step_logits, step_loudness, max_logit),
        )


def combine_logits(against_noise: Tensor, against_glitch: Tensor) -> Tensor:
    """Return the log odds against noise or a glitch: -log(exp(-`against_noise`) + exp(-`against_glitch`))."""
    return torch.minimum(against_noise, against_glitch) - torch.log1p((-(against_noise - against_glitch).abs()).exp())


def _add_loudness(logits: Tensor, loudness: Tensor, max_logit: Tensor) -> Tensor:
    """Cap `logits` and add `loudness` near the cap, where the network's output no longer increases with SNR."""
    logits = torch.minimum(logits, max_logit)
    return logits + loudness * ((logits - max_logit) / _LOUDNESS_RAMP_WIDTH + 1).relu()


def _count_detectors(features: Tensor) -> Tensor:
    """Return the detector count as a tensor (batch, 1, 1), so that it is not a constant in the exported graph."""
    return torch.ones_like(features[:, :, :1, :1].detach()).sum(dim=1)

"""The streaming network's loss: a detection term against noise, and a separate veto term against glitches.

An example's logit is the log-sum-exp of its steps over 1 s, as a search window's is over 4 s. The veto terms are
softplus penalties on logits that are below a minimum or above a maximum. For scale, θ* is at a logit near 1.3, and a
false-alarm rate of 1/day is near 8 in Gaussian noise and near 11 in noise with glitches.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from muse_offline.networks.streaming import MAX_LOGIT, MAX_SINGLE_DETECTOR_LOGIT, StreamingNetwork, combine_logits
from muse_offline.training.streaming_batch import SIGNALS_PER_LOUD_SIGNAL, StreamingBatch

_TIME_SLIDE_COUNT = 3  # Including zero lag.
_SIGNALS_PER_ISOLATED_SIGNAL = 2

# The weights of the loss terms.
_NOISE_LOG_WEIGHT = 2.5  # Upweighting noise concentrates the network's capacity on low false-alarm rates.
_VETO_WEIGHT = 0.4
_INCOHERENT_SIGNAL_WEIGHT = 0.3
_BURST_WEIGHT = 0.1
_SUBSET_WEIGHT = 0.3

# The logit bounds of each class of example.
_MAX_GLITCH_LOGIT = 6.0
_MAX_GLITCH_PAIR_LOGIT = 7.0
_MAX_MISMATCHED_LOGIT = 16.0
_MIN_ISOLATED_SIGNAL_LOGIT = 3.0
_MAX_FAINT_ISOLATED_SIGNAL_LOGIT = 9.0
_MAX_LOUD_ISOLATED_SIGNAL_LOGIT = 15.0
_MIN_SIGNAL_LOGIT = 10.0
_MIN_LOUD_NONCOINCIDENT_SIGNAL_LOGIT = 17.0
_MIN_LOUD_COINCIDENT_SIGNAL_LOGIT = MAX_LOGIT + 3
_MIN_LOUD_SINGLE_DETECTOR_SIGNAL_LOGIT = MAX_SINGLE_DETECTOR_LOGIT + 5
_FAINT_SECOND_DETECTOR_LOGIT_REDUCTION = 2
_MIN_COINCIDENT_BURST_LOGIT = 16.0

# The SNR ranges over which a bound moves linearly between its two values.
_LOUD_NETWORK_SNR_RAMP = (15, 30)
_LOUD_ISOLATED_SNR_RAMP = (12, 22)
_COINCIDENT_SNR_RAMP = (5, 15)  # In the second loudest detector.
_FAINT_SECOND_DETECTOR_SNR_RAMP = (3, 7)


class _ExampleClasses(NamedTuple):
    """The features or the logits of each class of example. Unless stated, the remaining detectors have noise."""

    signals: Tensor
    noise: Tensor
    glitches: Tensor
    """A glitch in the first detector."""
    glitch_pairs: Tensor
    """Independent glitches in the first two detectors."""
    isolated_signals: Tensor
    """A signal in the first detector only."""
    mismatched: Tensor
    """Accidental coincidences of a loud signal with other loud signals or with a glitch, as time slides produce."""
    bursts: Tensor


def compute_loss(network: StreamingNetwork, batch: StreamingBatch, glitch_weight: float, subset_size: int) -> Tensor:
    """Compute the loss of all detectors together, plus that of the first `subset_size` detectors unless it is 0.

    The detectors of `batch` must be in random order, because glitches are assigned to the first ones.
    """
    features = batch.run_trunk(network)
    loss = _compute_head_loss(network, features, glitch_weight)
    if subset_size:
        subset_features = features.select_detectors(slice(subset_size))
        loss = loss + _SUBSET_WEIGHT * _compute_head_loss(network, subset_features, glitch_weight)
    return loss


def compute_example_logits(
    network: StreamingNetwork, *feature_groups: Tensor
) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
    """Run the head once on all `feature_groups`, and pool each example's steps.

    Returns:
        Each group's logits against noise, and each group's logits against noise or a glitch. The gradient of the
        latter flows only through the head's glitch output.
    """
    against_noise, against_glitch = network.run_head(torch.cat(feature_groups))
    combined = combine_logits(against_noise.detach(), against_glitch)
    group_sizes = [len(group) for group in feature_groups]
    return torch.split(against_noise.logsumexp(1), group_sizes), torch.split(combined.logsumexp(1), group_sizes)


def _compute_head_loss(network: StreamingNetwork, features: StreamingBatch, glitch_weight: float) -> Tensor:
    against_noise, combined = compute_example_logits(network, *_assemble_examples(features))
    detection_loss = _compute_detection_loss(_ExampleClasses(*against_noise))
    veto_loss = _compute_veto_loss(_ExampleClasses(*combined), features, glitch_weight)
    return detection_loss + _VETO_WEIGHT * veto_loss


def _assemble_examples(features: StreamingBatch) -> _ExampleClasses:
    """Recombine the detectors' features into every class of example, at the cost of the head alone."""
    signal_count, detector_count = features.signal_snrs.shape
    slide_count = _TIME_SLIDE_COUNT if detector_count > 1 else 1
    slid_noise = [_apply_time_slide(features.noise, shift) for shift in range(1, slide_count)]

    isolated_signals = features.signals[: signal_count // _SIGNALS_PER_ISOLATED_SIGNAL]
    loud_count = signal_count // SIGNALS_PER_LOUD_SIGNAL
    loud_signals = features.signals[:loud_count]
    mismatched = [_apply_time_slide(loud_signals, shift=1)]
    if len(features.glitches):
        glitch_and_signal = torch.cat([features.glitches[:loud_count, :1], loud_signals[:, 1:2]], dim=1)
        mismatched.append(_pad_with_noise(glitch_and_signal, features.noise))

    return _ExampleClasses(
        signals=features.signals,
        noise=torch.cat([features.noise, *slid_noise]),
        glitches=_pad_with_noise(features.glitches[:, :1], features.noise),
        glitch_pairs=_pad_with_noise(features.glitches[:, :2], features.noise),
        isolated_signals=_pad_with_noise(isolated_signals[:, :1], features.noise),
        mismatched=torch.cat(mismatched),
        bursts=features.bursts,
    )


def _apply_time_slide(features: Tensor, shift: int) -> Tensor:
    """Roll the examples of detector i by i × `shift`."""
    rolled = [examples.roll(shift * index, 0) for index, examples in enumerate(features.unbind(1))]
    return torch.stack(rolled, dim=1)


def _pad_with_noise(features: Tensor, noise: Tensor) -> Tensor:
    """Complete the `features` of the first detectors with the `noise` of the remaining ones."""
    example_count, detector_count = features.shape[:2]
    return torch.cat([features, noise[:example_count, detector_count:]], dim=1)


def _compute_detection_loss(logits: _ExampleClasses) -> Tensor:
    """Compute a weighted cross-entropy of signals against noise, offset so that the optimal logit is the log odds."""
    signal_loss = softplus(_NOISE_LOG_WEIGHT - logits.signals).mean()
    noise_loss = softplus(logits.noise - _NOISE_LOG_WEIGHT).mean()
    return signal_loss + math.exp(_NOISE_LOG_WEIGHT) * noise_loss


def _compute_veto_loss(logits: _ExampleClasses, batch: StreamingBatch, glitch_weight: float) -> Tensor:
    loss = _penalise_below(logits.signals, _compute_min_signal_logits(batch.signal_snrs))
    if not len(logits.glitches):
        return loss
    loss = loss + glitch_weight * _penalise_above(logits.glitches, _MAX_GLITCH_LOGIT)
    # An isolated signal may be a glitch or a linearly polarised wave, so it must stay above θ* and be published.
    loss = loss + _penalise_below(logits.isolated_signals, _MIN_ISOLATED_SIGNAL_LOGIT)
    detector_count = batch.signal_snrs.shape[1]
    if detector_count == 1:
        return loss

    # It may rank higher once it is loud enough to resolve its morphology, but stays below a clear coincidence.
    isolated_loudness = _compute_ramp(batch.signal_snrs[: len(logits.isolated_signals), 0], _LOUD_ISOLATED_SNR_RAMP)
    max_isolated_logits = _interpolate(
        _MAX_FAINT_ISOLATED_SIGNAL_LOGIT, _MAX_LOUD_ISOLATED_SIGNAL_LOGIT, isolated_loudness
    )
    isolated_loss = _penalise_above(logits.isolated_signals, max_isolated_logits)
    mismatched_loss = _penalise_above(logits.mismatched, _MAX_MISMATCHED_LOGIT)
    loss = loss + _INCOHERENT_SIGNAL_WEIGHT * (isolated_loss + mismatched_loss)
    loss = loss + glitch_weight * _penalise_above(logits.glitch_pairs, _MAX_GLITCH_PAIR_LOGIT)

    # A transient that is coincident between detectors is unlikely to be a glitch, whatever its morphology.
    coincidence = _compute_ramp(_get_second_loudest_snrs(batch.burst_snrs), _COINCIDENT_SNR_RAMP)
    min_burst_logits = _interpolate(_MIN_SIGNAL_LOGIT, _MIN_COINCIDENT_BURST_LOGIT, coincidence)
    return loss + _BURST_WEIGHT * (coincidence * softplus(min_burst_logits - logits.bursts)).mean()


def _compute_min_signal_logits(snrs: Tensor) -> Tensor:
    """Return the minimum logit for signals with `snrs` (example, detector).

    It exceeds the network's cap for a signal that is loud in two detectors, or in the only detector.
    """
    second_snrs = _get_second_loudest_snrs(snrs)
    loudness = _compute_ramp(snrs.norm(dim=1), _LOUD_NETWORK_SNR_RAMP)
    coincidence = _compute_ramp(second_snrs, _COINCIDENT_SNR_RAMP)
    if snrs.shape[1] == 1:
        return _MIN_SIGNAL_LOGIT + (_MIN_LOUD_SINGLE_DETECTOR_SIGNAL_LOGIT - _MIN_SIGNAL_LOGIT) * loudness * coincidence
    coincident_increase = (_MIN_LOUD_COINCIDENT_SIGNAL_LOGIT - _MIN_SIGNAL_LOGIT) * coincidence
    noncoincident_increase = (_MIN_LOUD_NONCOINCIDENT_SIGNAL_LOGIT - _MIN_SIGNAL_LOGIT) * (1 - coincidence)
    faintness = 1 - _compute_ramp(second_snrs, _FAINT_SECOND_DETECTOR_SNR_RAMP)
    increase = (coincident_increase + noncoincident_increase) * loudness
    return _MIN_SIGNAL_LOGIT + increase - _FAINT_SECOND_DETECTOR_LOGIT_REDUCTION * faintness


def _get_second_loudest_snrs(snrs: Tensor) -> Tensor:
    """Return each example's SNR in its second loudest detector, or in its only one."""
    second_snrs: Tensor = snrs.topk(min(2, snrs.shape[1])).values[:, -1]
    return second_snrs


def _penalise_below(logits: Tensor, min_logit: Tensor | float) -> Tensor:
    return softplus(min_logit - logits).mean()


def _penalise_above(logits: Tensor, max_logit: Tensor | float) -> Tensor:
    return softplus(logits - max_logit).mean()


def _compute_ramp(snrs: Tensor, snr_range: tuple[float, float]) -> Tensor:
    """Return 0 below `snr_range` and 1 above it, with a linear transition."""
    start, end = snr_range
    return ((snrs - start) / (end - start)).clamp(0, 1)


def _interpolate(start: float, end: float, fraction: Tensor) -> Tensor:
    return start + (end - start) * fraction

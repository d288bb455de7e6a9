import torch

from muse_offline.networks.streaming import COLUMNS_PER_STEP, HEAD_CONTEXT, TRUNK_CONTEXT, StreamingNetwork
from muse_online.conditioning.settings import ConditioningSettings


def test_receptive_field_of_step_matches_declared_context():
    settings = ConditioningSettings()
    network = StreamingNetwork(settings)
    column_count = 200
    columns = (torch.rand(2, column_count, settings.column_size) + 0.5).requires_grad_()
    _, step_scores = network.compute_scores(network.compute_features(columns)[None])
    step_scores[0, -3].backward()
    used_columns = columns.grad.abs().sum(dim=(0, 2)).nonzero().ravel()
    stop = column_count - 2 * COLUMNS_PER_STEP
    start = stop - TRUNK_CONTEXT - (HEAD_CONTEXT + 1) * COLUMNS_PER_STEP
    assert used_columns.tolist() == list(range(start, stop))

"""The paper recipe's migration. The streaming recipe's is tested on a released run, in the integration tests."""

import torch

from muse_offline.networks.paper import PaperNetwork
from muse_offline.training.migration import migrate_checkpoint, migrate_weights


def make_version_1_weights():
    """Return a paper network's weights under their version 1 keys, and under their current keys."""
    weights = PaperNetwork(2).state_dict()
    version_1_weights = {
        key.replace("frequency_projection", "spectrum").replace("projection", "mix").replace("branches", "paths"): value
        for key, value in weights.items()
    }
    return version_1_weights, weights


def test_paper_weights_get_current_keys():
    version_1_weights, expected = make_version_1_weights()
    released_keys = {"row_bias", "spectrum.1.running_mean", "blocks.2.paths.1.4.weight", "blocks.4.mix.bias"}
    assert released_keys <= set(version_1_weights)
    torch.testing.assert_close(migrate_weights(version_1_weights, "paper"), expected, rtol=0, atol=0)


def test_paper_checkpoint_migration_converts_every_copy_of_the_weights(tmp_path):
    path = tmp_path / "trial-1.pt"
    (weights, expected), (ema_weights, expected_ema), (best_weights, expected_best) = (
        make_version_1_weights() for _ in range(3)
    )
    optimiser_state, scheduler_state = {"state": {0: {"step": torch.tensor(8.0)}}}, {"num_bad_epochs": 1}
    position = {"epoch": 2, "best_weights": best_weights}
    torch.save({"parts": [weights, ema_weights, optimiser_state, scheduler_state], "position": position}, path)
    expected_checkpoint = {
        "states": {
            "network": expected,
            "ema_network": expected_ema,
            "adamw": optimiser_state,
            "scheduler": scheduler_state,
        },
        "progress": {"epoch": 2, "best_weights": expected_best},
    }
    for _ in range(2):  # The migration is idempotent.
        migrate_checkpoint(path, "paper")
        torch.testing.assert_close(torch.load(path), expected_checkpoint, rtol=0, atol=0)

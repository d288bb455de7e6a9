import pytest

from muse_offline.training.config import PaperSettings
from muse_offline.training.paper_trainer import CurriculumProgress


@pytest.mark.parametrize(
    ("epoch", "validation_loss", "expected"), [(40, 0.5005, True), (39, 0.5005, False), (40, 0.502, False)]
)
def test_early_stop_follows_equation_6(epoch, validation_loss, expected):
    progress = CurriculumProgress(epoch=epoch, best_epoch=10, best_loss=0.5)
    assert progress.should_stop_early(validation_loss, PaperSettings()) == expected

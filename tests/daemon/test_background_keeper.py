"""The comparison of `--background` with live data."""

import numpy as np
import pytest

from muse_online.config.initial_background import BackgroundMismatchError
from muse_online.search.band_psd import BAND_EDGES_HZ, compute_asd_ratio
from muse_online.store.backgrounds import get_background_path
from support.backgrounds import LIVETIME_S, make_record, write_record
from support.daemons import load_bundle, make_frames, open_daemon, open_live_driver
from support.stores import read_all_triggers
from support.strain import ET_DETECTORS, ET_NETWORK

BAND_PSD = np.log(ET_NETWORK[0].curve(np.sqrt(BAND_EDGES_HZ[:-1] * BAND_EDGES_HZ[1:])))
NOISIER_PSD = BAND_PSD + np.log(9)
WARM_UP_S = 16


def open_driver(tmp_path, band_psds, slides=2):
    path = write_record(tmp_path / "initial.h5", make_record(dict(enumerate(band_psds))))
    return open_live_driver(tmp_path / "state", watch=True, background=path, slides=slides, max_wait=1e-6, max_lag=1e-6)


def select_loaded_subsets(backgrounds):
    return {subset for subset, background in backgrounds.items() if background.zero_lag_livetime_s >= LIVETIME_S}


def load_saved_record(tmp_path):
    with open_daemon(tmp_path / "state") as daemon:
        return daemon.state.backgrounds.load_record(load_bundle())


def test_background_of_similar_noise_is_extended(tmp_path):
    with open_driver(tmp_path, [BAND_PSD, BAND_PSD]) as driver:
        driver.search_frames(make_frames(0, WARM_UP_S))
    assert select_loaded_subsets(load_saved_record(tmp_path).backgrounds) == {1, 2, 3}


def test_saved_background_has_the_psds_of_the_data(tmp_path):
    with open_live_driver(tmp_path / "state", make_frames(0, WARM_UP_S), slides=2) as driver:
        driver.search_frames()
    band_psds = load_saved_record(tmp_path).band_psds
    assert [compute_asd_ratio(band_psds[index], BAND_PSD) for index in (0, 1)] == pytest.approx([1, 1], abs=0.1)


def test_new_daemon_refuses_a_background_of_different_noise(tmp_path):
    for _ in range(2):  # the first attempt stores nothing that the second would take for a search
        with (
            pytest.raises(BackgroundMismatchError, match=ET_DETECTORS[1]),
            open_driver(tmp_path, [BAND_PSD, NOISIER_PSD]) as driver,
        ):
            driver.search_frames(make_frames(0, WARM_UP_S))


def test_restarted_daemon_discards_the_subsets_of_a_different_detector(tmp_path, caplog):
    with open_live_driver(tmp_path / "state", make_frames(0, WARM_UP_S)) as driver:
        driver.search_frames()
    with open_driver(tmp_path, [BAND_PSD, NOISIER_PSD]) as driver:
        driver.search_frames(make_frames(0, 2 * WARM_UP_S))
        assert select_loaded_subsets(driver.daemon.get_snapshot().backgrounds) == {1}
    assert "continues without this background" in caplog.text
    record = load_saved_record(tmp_path)
    assert select_loaded_subsets(record.backgrounds) == {1}
    assert compute_asd_ratio(record.band_psds[1], BAND_PSD) < 1.1


def test_restarted_daemon_without_slides_reverts_to_calibrated_rates(tmp_path):
    with open_live_driver(tmp_path / "state", make_frames(0, WARM_UP_S)) as driver:
        driver.search_frames()
    with open_driver(tmp_path, [BAND_PSD, NOISIER_PSD], slides=0) as driver:
        driver.search_frames(make_frames(0, 40))
        assert {trigger.far_source for trigger in read_all_triggers(driver.state)} == {"calibration"}


def test_unchecked_subsets_are_not_saved(tmp_path):
    with open_driver(tmp_path, [BAND_PSD, NOISIER_PSD]) as driver:
        driver.search_frames(make_frames(0, WARM_UP_S, ET_DETECTORS[:1]))
        driver.search_frames()
    record = load_saved_record(tmp_path)
    assert select_loaded_subsets(record.backgrounds) == {1}
    assert record.band_psds.keys() == {0}


def test_noise_that_changes_causes_one_warning_for_each_detector(tmp_path, caplog):
    (tmp_path / "state").mkdir()
    path = get_background_path(tmp_path / "state", load_bundle())
    write_record(path, make_record({0: NOISIER_PSD, 1: NOISIER_PSD}))
    with open_live_driver(tmp_path / "state", watch=True, slides=2) as driver:
        driver.search_each_second(0, WARM_UP_S)
        assert select_loaded_subsets(driver.daemon.get_snapshot().backgrounds) == {1, 2, 3}
    assert caplog.text.count("The noise has changed") == 2

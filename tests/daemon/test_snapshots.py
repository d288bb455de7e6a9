import copy

import numpy as np

from support.daemons import DURATION_S, make_frames, open_daemon, open_live_driver


def get_contents(snapshot):
    """Return every field that the search updates, as containers that `assert_equal` can compare."""
    return {
        "progress": snapshot.progress._asdict(),
        "totals": snapshot.totals._asdict(),
        "stage_s": snapshot.stage_s,
        "events": {subset: background.events for subset, background in snapshot.backgrounds.items()},
        "segments": {subset: background.segments for subset, background in snapshot.backgrounds.items()},
        "magnitudes": snapshot.search.magnitudes,
        "log_psds": snapshot.search.log_psds,
    }


def test_earlier_snapshot_does_not_change(tmp_path):
    with open_live_driver(tmp_path, slides=10) as driver:
        driver.search_frames(make_frames(0, DURATION_S))
        driver.daemon.sleep(0)
        earlier_snapshot = driver.daemon.get_snapshot()
        expected_contents = copy.deepcopy(get_contents(earlier_snapshot))
        assert expected_contents["events"]
        driver.search_frames(make_frames(0, DURATION_S, shift_s=DURATION_S))
        driver.daemon.sleep(0.25)  # includes one run of the periodic tasks
    assert driver.daemon.get_snapshot().search.end > earlier_snapshot.search.end
    np.testing.assert_equal(get_contents(earlier_snapshot), expected_contents)


def test_snapshot_exists_before_a_model_is_loaded(tmp_path):
    with open_daemon(tmp_path) as daemon:
        snapshot = daemon.get_snapshot()
    assert snapshot.spec is None
    assert snapshot.progress.phase == "starting"
    assert snapshot.is_alive()
    assert not snapshot.is_searching()

import time

import pytest

from muse_online.alerts.backoff import UNRECORDED_DELAY_S, ConnectionBackoff
from muse_online.store.state import open_state


@pytest.fixture
def store(tmp_path):
    with open_state(tmp_path) as state:
        yield state.notices


def test_delay_doubles_across_restarts_up_to_ten_minutes(store):
    delays_s = []
    for _ in range(10):
        backoff = ConnectionBackoff(store, "credentials")
        delays_s.append(backoff.get_delay_s())
        assert backoff.record_attempt() == 0
    assert delays_s == pytest.approx([0, 5, 10, 20, 40, 80, 160, 320, 600, 600], abs=1)


def test_reset_survives_a_restart(store):
    backoff = ConnectionBackoff(store, "credentials")
    backoff.record_attempt()
    backoff.reset_delay()
    assert ConnectionBackoff(store, "credentials").get_delay_s() == 0


@pytest.mark.parametrize(("clock_shift_s", "expected_delay_s"), [(3600, 0), (-3600, 5)])
def test_delay_after_a_clock_change(store, monkeypatch, clock_shift_s, expected_delay_s):
    backoff = ConnectionBackoff(store, "credentials")
    backoff.record_attempt()
    shifted_time = time.time() + clock_shift_s
    monkeypatch.setattr(time, "time", lambda: shifted_time)
    assert backoff.get_delay_s() == expected_delay_s


def test_attempt_that_cannot_be_stored_is_delayed(store, tmp_path):
    (tmp_path / "kafka-attempts.json").mkdir()
    assert ConnectionBackoff(store, "credentials").record_attempt() == UNRECORDED_DELAY_S

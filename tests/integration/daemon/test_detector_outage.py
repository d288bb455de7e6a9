"""`muse run --watch` when one detector, or every detector, stops delivering frames."""

from types import SimpleNamespace

import pytest

from support.outputs import get_values, select_significant
from support.processes import get_status, get_status_codes, run_muse, start_daemon, wait_until
from support.strain import ET_DETECTORS
from support.watched_frames import FrameProducer, get_lost_segments, wait_until_processed

FIRST_DETECTOR, SECOND_DETECTOR = ET_DETECTORS


@pytest.fixture(scope="module")
def outage_run(live_source, tmp_path_factory):
    """The second detector stops at 60 s and the first at 120 s. Both resume at 124 s with a truncated frame."""
    producer = FrameProducer(
        live_source / "frames", tmp_path_factory.mktemp("watched"), tmp_path_factory.mktemp("state")
    )
    producer.deliver_frames(0, 60)
    with start_daemon(*producer.daemon_arguments) as (_, client):
        producer.deliver_frames(60, 116, [FIRST_DETECTOR])
        wait_until(lambda: get_status(client)["detectors"].get(SECOND_DETECTOR) == "missing")
        producer.deliver_frames(116, 120, [FIRST_DETECTOR])
        wait_until_processed(client, 120)
        outage_status = get_status(client)
        for detector in ET_DETECTORS:
            producer.write_in_place(
                detector, 124, byte_count=producer.get_source_path(detector, 124).stat().st_size - 100
            )
        producer.deliver_frames(128, 200)
        triggers = wait_until_processed(client, 200)
        return SimpleNamespace(outage_status=outage_status, triggers=triggers, lost_segments=get_lost_segments(client))


def test_status_names_the_missing_detector(outage_run):
    assert outage_run.outage_status["detectors"] == {FIRST_DETECTOR: "ready", SECOND_DETECTOR: "missing"}


def test_search_drops_the_missing_detector_until_it_resumes(outage_run):
    expected = [ET_DETECTORS, [FIRST_DETECTOR], ET_DETECTORS]
    assert get_values(select_significant(outage_run.triggers), "detectors") == expected


def test_each_gap_is_reported_with_its_cause(outage_run):
    expected = [(120, 124, "missing"), (124, 128, "damaged"), (128, 132.21875, "warm_up")]
    assert outage_run.lost_segments[1:] == expected


def test_daemon_is_not_ready_when_all_detectors_are_missing(tmp_path):
    run_muse("simulate", "--output", tmp_path / "frames", "--duration", 20, "--file-duration", 1)
    with start_daemon("run", "frames", "--watch", "--max-wait", 0.1, cwd=tmp_path) as (_, client):
        wait_until_processed(client, 20)
        wait_until(lambda: set(get_status(client)["detectors"].values()) == {"missing"})
        assert get_status_codes(client, "/healthz", "/readyz") == [200, 503]

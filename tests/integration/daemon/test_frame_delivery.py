"""`muse run --watch` with late, unordered, missing and damaged frames."""

import shutil
import signal
import time

from support.outputs import select_significant
from support.processes import get_status, start_daemon, wait_until
from support.strain import ET_DETECTORS
from support.watched_frames import INITIAL_WARM_UP, assert_triggers_match_scan, get_lost_segments, wait_until_processed

FIRST_DETECTOR, SECOND_DETECTOR = ET_DETECTORS


def test_late_duplicate_unordered_and_partial_frames_do_not_change_the_triggers(live_source, producer):
    with start_daemon(*producer.daemon_arguments, "--max-wait", 30) as (_, client):
        producer.deliver_frames(4, 8, [FIRST_DETECTOR])
        wait_until(lambda: get_status(client)["model"])
        producer.deliver_frames(0, 40)
        wait_until_processed(client, 40)
        assert client.get("/readyz").status_code == 200

        producer.write_in_place(FIRST_DETECTOR, 40, byte_count=50_000)
        producer.deliver_frames(44, 100, [FIRST_DETECTOR])
        producer.deliver_frames(60, 100, [SECOND_DETECTOR])
        (producer.watched_directory / FIRST_DETECTOR / "notes.txt").write_text("not a frame")
        shutil.copy(producer.get_watched_path(FIRST_DETECTOR, 8), producer.watched_directory / "duplicate.gwf")
        time.sleep(0.3)  # for the daemon to read the partial frame
        producer.deliver_frames(40, 60, [SECOND_DETECTOR])
        producer.write_in_place(FIRST_DETECTOR, 40)
        wait_until_processed(client, 100)

        shutil.rmtree(producer.watched_directory / SECOND_DETECTOR)
        producer.deliver_frames(100, 200)
        assert_triggers_match_scan(wait_until_processed(client, 200), live_source / "scan")
        assert get_lost_segments(client) == [INITIAL_WARM_UP]


def test_frames_deleted_before_they_are_read_become_a_gap(producer):
    producer.deliver_frames(0, 20)
    with start_daemon(*producer.daemon_arguments) as (process, client):
        wait_until_processed(client, 20)
        process.send_signal(signal.SIGSTOP)
        producer.deliver_frames(20, 120)
        producer.delete_frames(0, 80)
        process.send_signal(signal.SIGCONT)
        assert len(select_significant(wait_until_processed(client, 120))) == 1
        assert get_lost_segments(client)[1:] == [(20, 80, "missing"), (80, 88.21875, "warm_up")]

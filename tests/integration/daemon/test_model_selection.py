"""`muse run --watch` without `--model`, when a detector is absent at first."""

import shutil

from support.processes import get_status, run_muse, start_daemon, wait_until
from support.watched_frames import INITIAL_WARM_UP, FrameProducer, get_lost_segments, wait_until_processed


def test_model_gains_a_detector_and_keeps_it_after_a_restart(tmp_path):
    options = ["--network", "ligo-virgo", "--duration", 40, "--file-duration", 4]
    run_muse("simulate", "--output", tmp_path / "frames", *options)
    (tmp_path / "watched").mkdir()
    producer = FrameProducer(tmp_path / "frames", tmp_path / "watched", tmp_path / "state")
    producer.deliver_frames(0, 20, ["H1", "L1"])
    with start_daemon(*producer.daemon_arguments) as (process, client):
        wait_until_processed(client, 20)
        assert get_status(client)["model"] == "ligo-hl"
        producer.deliver_frames(20, 28, ["H1", "L1", "V1"])
        wait_until(lambda: get_status(client)["model"] == "ligo-virgo")
        producer.deliver_frames(28, 40, ["H1", "L1", "V1"])
        wait_until(lambda: get_status(client)["detectors"] == dict.fromkeys(["H1", "L1", "V1"], "ready"))
        wait_until_processed(client, 40)
        assert get_lost_segments(client) == [INITIAL_WARM_UP]
        process.terminate()
        process.wait()

    shutil.rmtree(producer.watched_directory / "V1")
    with start_daemon(*producer.daemon_arguments) as (_, client):
        assert wait_until(lambda: get_status(client)["model"]) == "ligo-virgo"

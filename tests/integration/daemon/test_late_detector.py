"""`muse run --watch` with default timeouts, when one detector's frames come after the other's."""

from prometheus_client.parser import text_string_to_metric_families

from support.outputs import select_significant
from support.processes import get_status, get_triggers, start_daemon, wait_until
from support.strain import ET_DETECTORS
from support.watched_frames import wait_until_processed

PROMPT_DETECTOR, LATE_DETECTOR = ET_DETECTORS


def test_trigger_is_published_early_and_updated_with_the_late_detector(producer):
    producer.deliver_frames(0, 20)
    arguments = "run", producer.watched_directory, "--watch", "--slides", 0, "--state", producer.state_directory
    with start_daemon(*arguments, "--alert-far-hz", 1e-4) as (_, client):
        producer.deliver_frames(20, 72, [PROMPT_DETECTOR])
        (early,) = select_significant(wait_until_processed(client, 72))
        assert (early["detectors"], early["final"]) == ([PROMPT_DETECTOR], False)
        wait_until(lambda: get_status(client)["detector_lag_s"] == {PROMPT_DETECTOR: 0, LATE_DETECTOR: 52})
        metrics = {family.name: family for family in text_string_to_metric_families(client.get("/metrics").text)}
        assert [sample.value for sample in metrics["muse_detector_lag_seconds"].samples] == [0, 52]

        producer.deliver_frames(20, 72, [LATE_DETECTOR])
        wait_until(lambda: client.get(f"/triggers/{early['id']}").json()["final"])
        (final,) = select_significant(get_triggers(client))
        assert (final["id"], final["detectors"]) == (early["id"], ET_DETECTORS)
        assert get_status(client)["late_frames"] == 0

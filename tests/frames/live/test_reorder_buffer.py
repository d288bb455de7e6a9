"""The reorder buffer's timeouts and time jumps, on a simulated clock. Times are in seconds."""

import numpy as np
import pytest

from muse_online.core.gps_time import get_current_gps_time
from muse_online.frames.live.reorder_buffer import ReorderBuffer
from muse_online.frames.recording import StrainSegment, make_memory_recording
from support.strain import SAMPLE_RATE

START_S = 10**9
HOUR_S = 3600
YEAR_S = 365 * 86400
SAMPLES = np.zeros(SAMPLE_RATE)


class Consumer:
    """Consumes all the time that the buffer releases. Frame times are in seconds from `start_s`."""

    def __init__(self, detectors=("H1", "L1"), start_s=START_S):
        aliases = {name: ("LLO",) if name == "L1" else () for name in detectors}
        self.buffer = ReorderBuffer(aliases, timeout_s=10, max_lag_s=120, now=0)
        self.start_s = start_s
        self.position = start_s * SAMPLE_RATE
        self.late_count = 0
        self.now = 0

    def deliver_frames(self, now, **starts_by_detector):
        """Deliver 1 s frames, and return the position."""
        self.now = now
        recordings = [
            make_memory_recording(
                f"{detector}:STRAIN", SAMPLE_RATE, StrainSegment((self.start_s + start) * SAMPLE_RATE, SAMPLES, [])
            )
            for detector, starts in starts_by_detector.items()
            for start in starts
        ]
        self.late_count += self.buffer.add_recordings(recordings, now, self.position).total()
        self.position = self.buffer.follow_majority(self.position, now) or self.position
        while (end := self.buffer.release_complete(self.position, 2**62, now)) > self.position:
            self.position = end
        self.buffer.discard_before(self.position)
        return self.position / SAMPLE_RATE - self.start_s

    def deliver_each_second(self, start, stop, **offsets):
        """Deliver in real time, with each detector's time stamps shifted by its offset, and return the position."""
        for now in range(start, stop):
            position = self.deliver_frames(now, **{name: [now + offset] for name, offset in offsets.items()})
        return position

    def get_down_reasons(self):
        feeds = self.buffer.describe_feeds(self.now)
        return {name: feed.down_reason for name, feed in feeds.items() if feed.down_reason}


@pytest.fixture
def consumer():
    consumer = Consumer()
    assert consumer.deliver_frames(0, H1=[0], L1=[0]) == 1
    return consumer


@pytest.fixture
def three_detectors():
    consumer = Consumer(("H1", "L1", "V1"))
    assert consumer.deliver_frames(0, H1=[0], L1=[0], V1=[0]) == 1
    return consumer


def test_release_waits_for_delayed_detector(consumer):
    assert consumer.deliver_frames(1, H1=[1, 2]) == 1
    assert consumer.deliver_frames(9, LLO=[1]) == 2
    assert consumer.deliver_frames(10, L1=[2]) == 3


def test_frames_are_reordered_and_duplicates_ignored(consumer):
    assert consumer.deliver_frames(1, H1=[2], L1=[2, 0]) == 1
    assert consumer.deliver_frames(2, H1=[1, 1], L1=[1]) == 3
    assert consumer.late_count == 1


@pytest.mark.parametrize("lag_s", [12, 60, 119])
def test_no_frame_of_lagging_detector_is_lost(consumer, lag_s):
    assert consumer.deliver_each_second(1, lag_s + 1, H1=0) == 1
    assert consumer.deliver_each_second(lag_s + 1, 400, H1=0, L1=-lag_s) == 400 - lag_s
    assert consumer.late_count == 0
    assert consumer.buffer.describe_feeds(consumer.now) == {"H1": (0, None), "L1": (lag_s, None)}


def test_silent_detector_times_out_once_and_rejoins(consumer):
    assert consumer.deliver_each_second(1, 121, H1=0) == 1
    assert consumer.get_down_reasons() == {"L1": "missing"}
    assert consumer.deliver_each_second(121, 200, H1=0) == 200
    assert consumer.deliver_frames(200, H1=[200], L1=[199]) == 200
    assert consumer.deliver_frames(201, L1=[200]) == 201


def test_detectors_are_awaited_after_a_common_pause(consumer):
    """As between files that are an hour long."""
    assert consumer.deliver_frames(HOUR_S, H1=[1]) == 1
    assert consumer.deliver_frames(HOUR_S + 100) == 1
    assert consumer.deliver_frames(HOUR_S + 101, L1=[1]) == 2


def test_missing_frame_is_skipped_after_timeout(consumer):
    assert consumer.deliver_frames(1, H1=[2], L1=[2]) == 1
    assert consumer.deliver_frames(10.9) == 1
    assert consumer.deliver_frames(11) == 3


def test_leading_groups_follow_the_order_of_arrival(three_detectors):
    three_detectors.deliver_frames(1, H1=[1, 2], L1=[1])
    position = three_detectors.position
    assert three_detectors.buffer.find_leading_groups(position, 0.5, now=1.4) == []
    assert three_detectors.buffer.find_leading_groups(position, 0.5, now=1.5) == [{"H1", "L1"}, {"H1"}]


def test_future_frame_is_ignored_while_data_continues(consumer):
    assert consumer.deliver_frames(1, H1=[YEAR_S]) == 1
    assert consumer.deliver_frames(9, H1=[1], L1=[1]) == 2
    assert consumer.deliver_frames(12) == 2
    assert consumer.deliver_frames(13, H1=[2], L1=[2]) == 3


@pytest.mark.parametrize("offset_s", [60, 200])
def test_one_frame_stamped_ahead_loses_no_later_frame(consumer, offset_s):
    consumer.deliver_frames(1, H1=[offset_s])
    for now in range(1, offset_s):
        assert consumer.deliver_frames(now, L1=[now]) == now
        assert consumer.deliver_frames(now + 0.5, H1=[now]) == now + 1


def test_rewind_after_future_frame(consumer):
    assert consumer.deliver_frames(1, H1=[YEAR_S]) == 1
    assert consumer.deliver_frames(200) == YEAR_S + 1
    assert consumer.deliver_each_second(201, 211, H1=0, L1=0) == YEAR_S + 1
    assert consumer.deliver_each_second(211, 213, H1=0, L1=0) == 213


@pytest.mark.parametrize("detectors", [("H1", "V1"), ("H1", "L1", "V1")])
@pytest.mark.parametrize(
    ("offset_s", "reason"),
    [(-2 * HOUR_S, "stale_frames"), (-300, "stale_frames"), (200, "future_frames"), (YEAR_S, "future_frames")],
)
def test_detector_with_wrong_time_is_down_while_others_continue(detectors, offset_s, reason):
    consumer = Consumer(detectors)
    offsets = dict.fromkeys(detectors, 0)
    consumer.deliver_each_second(0, 10, **offsets)
    assert consumer.deliver_each_second(10, 500, **offsets | {"V1": offset_s}) == 500
    assert consumer.get_down_reasons() == {"V1": reason}
    assert consumer.deliver_each_second(500, 520, **offsets) == 520
    assert consumer.get_down_reasons() == {}


@pytest.mark.parametrize("offset_s", [-2 * HOUR_S, YEAR_S])
def test_search_does_not_follow_down_detector_while_others_are_silent(consumer, offset_s):
    consumer.deliver_each_second(1, 30, H1=0, L1=offset_s)
    assert consumer.deliver_each_second(30, 600, L1=offset_s) == 30
    assert consumer.deliver_each_second(600, 620, H1=0, L1=offset_s) == 620


def test_wrong_clock_is_not_followed_when_the_other_detector_resumes(consumer):
    consumer.deliver_frames(1, L1=[YEAR_S])
    consumer.deliver_frames(2, H1=range(1, 30))
    consumer.deliver_each_second(30, 200, L1=YEAR_S)
    assert consumer.deliver_each_second(200, 220, H1=0, L1=YEAR_S) == 220


def test_nearest_time_is_followed_after_a_common_outage(consumer):
    consumer.deliver_frames(200, H1=[YEAR_S])
    assert consumer.deliver_each_second(201, 220, H1=YEAR_S, L1=0) == 220


def test_majority_is_not_left_behind_by_one_slightly_early_clock(three_detectors):
    assert three_detectors.deliver_each_second(1, 500, H1=0, L1=0, V1=125) == 500


def test_majority_outvotes_old_frames_from_the_start():
    consumer = Consumer(("H1", "L1", "V1"))
    assert consumer.deliver_each_second(0, 200, H1=2 * HOUR_S, L1=2 * HOUR_S, V1=0) == 2 * HOUR_S + 200
    assert consumer.get_down_reasons() == {"V1": "stale_frames"}


def test_system_clock_breaks_a_tie():
    consumer = Consumer(start_s=int(get_current_gps_time()) - 2 * HOUR_S)
    assert consumer.deliver_each_second(0, 60, H1=0, L1=2 * HOUR_S) == 2 * HOUR_S + 60
    assert consumer.get_down_reasons() == {"H1": "stale_frames"}


def test_detector_that_catches_up_rejoins(consumer):
    consumer.deliver_each_second(1, 1000, H1=0)
    for now in range(1000, 1100):
        consumer.deliver_frames(now, H1=[now], L1=range(1 + 11 * (now - 1000), min(12 + 11 * (now - 1000), now + 1)))
        assert now > 1080 or consumer.get_down_reasons() == {"L1": "stale_frames"}
    assert consumer.deliver_each_second(1100, 1110, H1=0, L1=0) == 1110
    assert consumer.get_down_reasons() == {}


def test_search_follows_one_detector_after_a_common_outage(consumer):
    consumer.deliver_each_second(1000, 1020, H1=0)
    assert consumer.buffer.find_leading_groups(consumer.position, 0.5, consumer.now) == [{"H1"}]
    assert consumer.deliver_each_second(1020, 1150, H1=0) == 1150


def test_repeated_file_does_not_rewind_silent_feed(consumer):
    consumer.deliver_each_second(1, 500, H1=0, L1=0)
    consumer.deliver_frames(600, H1=[5], L1=[5])
    assert consumer.deliver_frames(700) == 500

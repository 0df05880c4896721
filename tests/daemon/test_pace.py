from types import SimpleNamespace

import numpy as np
import pytest

from bearingd.daemon.intake import Inlet
from bearingd.daemon.pace import BUFFERED_BYTES, Pace
from bearingd.samples import Block

RATE = 25600


@pytest.mark.parametrize(("value_bytes", "polls_a_second"), [(0, 10), (2, 10), (3, 14), (7, 32)])
def test_a_device_is_polled_as_seldom_as_its_buffer_allows(value_bytes, polls_a_second):
    pace = Pace([SimpleNamespace(rate=RATE, channels="xyz")], Inlet(0, [0], RATE))
    bytes_per_s = 3 * RATE * value_bytes
    for second in (1, 2):
        pace.note(0, [Block(0, np.zeros((RATE, 3), "f4"))], second * bytes_per_s, second)
    sleep_s = pace.interval_s(3, 3)
    assert (round(1 / sleep_s), sleep_s * bytes_per_s <= BUFFERED_BYTES + 1) == (polls_a_second, True)


def test_after_a_late_turn_devices_are_polled_faster_for_a_while():
    pace = Pace([SimpleNamespace(rate=RATE, channels="x")], Inlet(0, [0], RATE))
    times = [0.0, 0.3]
    while times[-1] < 3:
        times.append(times[-1] + pace.interval_s(times[-1], times[-2]))
    assert np.diff(times)[[1, 25, -1]] == pytest.approx([0.05, 0.05, 0.1])


def test_a_device_that_was_not_being_read_is_polled_faster_until_its_backlog_has_gone():
    pace = Pace([SimpleNamespace(rate=RATE, channels="x")], Inlet(0, [0], RATE))
    intervals_s = []
    for now, given_s in [(100, 0.1), (100.5, 0.9), (101.5, 1), (102.5, 1)]:
        pace.note(0, [Block(0, np.zeros((round(given_s * RATE), 1), "f4"))], 0, now)
        intervals_s.append(pace.interval_s(now, now))
    assert max(intervals_s[:3]) <= 0.05 < intervals_s[3]

from types import SimpleNamespace

import numpy as np
import pytest

from bearingd.daemon.pace import BUFFERED_BYTES, Pace
from bearingd.samples import Block

RATE = 25600


@pytest.mark.parametrize(("value_bytes", "polls_a_second"), [(0, 10), (2, 10), (3, 14), (7, 32)])
def test_a_device_is_polled_as_seldom_as_its_buffer_allows(value_bytes, polls_a_second):
    pace = Pace([SimpleNamespace(rate=RATE, channels="xyz")], None)
    bytes_per_s = 3 * RATE * value_bytes
    for second in (1, 2):
        pace.note(0, [Block(0, np.zeros((RATE, 3), "f4"))], second * bytes_per_s, second)
    sleep_s = pace.wake_at(3) - 3
    assert (round(1 / sleep_s), sleep_s * bytes_per_s <= BUFFERED_BYTES + 1) == (polls_a_second, True)


def test_a_device_is_polled_faster_until_its_backlog_has_gone():
    pace = Pace([SimpleNamespace(rate=RATE, channels="x")], None)
    sleeps_s = []
    for now in (100, 100.9, 101.4, 102.4, 103.4):
        pace.note(0, [Block(0, np.zeros((RATE, 1), "f4"))], 0, now)
        sleeps_s.append(pace.wake_at(now) - now)
    assert sleeps_s == pytest.approx([0.1, 0.045, 0.025, 0.025, 0.1])

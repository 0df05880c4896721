"""The loop's sleep, over real pipes."""

import os
import threading
import time

import numpy as np
import pytest

from bearingd.sources.base import StreamStats
from bearingd.sources.decoder import READ_BYTES, as_pipe
from bearingd.sources.drainer import Drainer, Inflow
from bearingd.sources.pipe import BareDecoder

FOR_EVER_S = 600


class Device:
    """Sends the numbers from 0 up. It has sent a few, so that its decoder knows a sample's size."""

    def __init__(self):
        reading, self.writing = os.pipe()
        self.file = as_pipe(reading)
        self.decoder = BareDecoder("float32", "little", (1.0,), StreamStats())
        self.inflow = Inflow(reading, self.decoder)
        self.sent = 0
        self.send(10)
        self.received = self.decoder.drain(self.file)

    def send(self, count):
        os.write(self.writing, np.arange(self.sent, self.sent + count, dtype="<f4").tobytes())
        self.sent += count

    def has_given_all(self):
        self.received += self.decoder.drain(self.file)
        return np.array_equal(np.concatenate([block.samples[:, 0] for block in self.received]), range(self.sent))


@pytest.fixture
def devices():
    made = [Device(), Device()]
    yield made
    for device in made:
        device.file.close()
        os.close(device.writing)


def sleep_until_read(drainer, devices, wanted):
    """A read that is late ends a sleep, as happens on a busy machine."""
    start = None
    while start is None or drainer.read_at == start:
        start = time.monotonic()
        drainer.plan(start, start + FOR_EVER_S, 0.05, [(device.inflow, wanted) for device in devices])
        drainer.sleep()


def test_every_device_is_emptied_and_the_sleep_ends_when_one_has_what_is_wanted(devices):
    devices[0].send(100)
    devices[1].send(1000)
    sleep_until_read(Drainer(), devices, wanted=1000)
    assert [device.file.read() for device in devices] == [None, None]
    assert all(device.has_given_all() for device in devices)


def test_no_more_is_read_than_the_decoder_has_room_for(devices):
    devices[0].send(READ_BYTES // 4 + 5)
    sleep_until_read(Drainer(), devices[:1], wanted=10**9)
    assert [devices[0].has_given_all(), devices[0].has_given_all()] == [False, True]


def test_a_hang_up_ends_the_sleep_so_that_no_later_writers_bytes_join_those_before_it(devices):
    devices[0].send(100)
    os.dup2(devices[1].writing, devices[0].writing)
    sleep_until_read(Drainer(), devices[:1], wanted=1000)
    assert devices[0].has_given_all()
    with pytest.raises(EOFError):
        devices[0].has_given_all()


def test_another_thread_wakes_it_once():
    drainer = Drainer()
    threading.Timer(0.05, drainer.wake).start()
    drainer.plan(time.monotonic(), time.monotonic() + FOR_EVER_S)
    drainer.sleep()
    start = time.monotonic()
    drainer.plan(start, start + 0.1)
    drainer.sleep()
    assert 0.099 < time.monotonic() - start < FOR_EVER_S

"""Devices that speak at intervals, on real ptys and pipes."""

import os
import time

import numpy as np
import pytest

from bearingd.config.sources import AudioSource, PipeSource
from tests.support.devices import CHANNELS, COUNTS, GAINS, IN_G, RATE, as_frames, as_text, serial_config

BURST = 8192


def send(descriptor, watched, data):
    for at in range(0, len(data), 2000):
        os.write(descriptor, data[at : at + 2000])
        watched.poll()


@pytest.mark.parametrize("step", [0, BURST, 3 * RATE], ids=["restarts", "pauses", "runs on"])
def test_each_burst_is_one_block_and_no_loss_whatever_the_counter_does(pty, watch, step):
    watched = watch(serial_config(pty.path, interval_seconds=3))
    watched.until_open()
    for number in range(2):
        send(pty.master, watched, as_frames(COUNTS[number * BURST :][:BURST], 2**32 - 9000 + number * step))
        watched.until(lambda number=number: len(watched.blocks) > number)
    np.testing.assert_array_equal([block.samples for block in watched.blocks], IN_G[: 2 * BURST].reshape(2, -1, 3))
    watched.ahead_s += 4
    watched.poll()
    assert (watched.state.status, watched.state.problem, watched.state.lost_samples) == ("streaming", None, 0)
    assert "overdue, at one every 3 s" in watched.until_status("silent", hurry_s=0.2)
    assert watched.ahead_s > 5


def test_bursts_that_come_together_are_parted_and_none_spans_a_lost_frame(pty, watch):
    watched = watch(serial_config(pty.path, interval_seconds=3))
    watched.until_open()
    torn = as_frames(COUNTS[:1024]) + as_frames(COUNTS[1152:BURST], 1152)
    send(pty.master, watched, torn + as_frames(COUNTS[:BURST], 3 * RATE) + as_frames(COUNTS[:128], 6 * RATE))
    started = time.monotonic()
    watched.until(lambda: len(watched.blocks) == 2 and time.monotonic() > started + 0.5)
    assert [len(block.samples) for block in watched.blocks] == [BURST - 1152, BURST]


def test_the_end_of_one_burst_of_text_does_not_begin_the_next(pty, watch):
    watched = watch(serial_config(pty.path, interval_seconds=3, format="text"))
    watched.until_open()
    for number in range(2):
        send(pty.master, watched, as_text(COUNTS[:BURST]))
        watched.until(lambda number=number: len(watched.blocks) > number)
    np.testing.assert_array_equal(*(block.samples for block in watched.blocks))


def test_a_pipe_that_never_pauses_is_cut_at_its_interval(tmp_path, watch):
    os.mkfifo(path := tmp_path / "fifo")
    watched = watch(PipeSource(path=path, rate=RATE, channels=CHANNELS, g_per_count=GAINS, interval_seconds=1))
    watched.until_open()
    with path.open("wb", buffering=0) as pipe:
        send(pipe.fileno(), watched, COUNTS.tobytes() * 3)
    watched.until(lambda: watched.count == 3 * RATE)
    assert len(watched.blocks) == 3


def test_a_device_that_cannot_pause_takes_no_interval():
    with pytest.raises(ValueError, match="never pauses"):
        AudioSource(device="card", rate=RATE, channels=("x",), interval_seconds=10)

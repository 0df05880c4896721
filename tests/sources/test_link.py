"""Faults of the plant, on real ptys."""

import errno
import os
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from bearingd.config.sources import PipeSource
from bearingd.samples import Block
from bearingd.sources import Link, causes, close_all
from bearingd.sources.counter import Counter
from bearingd.sources.link import RETRY_S
from bearingd.sources.pipe import Pipe
from bearingd.sources.serial import SerialPort
from tests.support import wait_for
from tests.support.devices import COUNTS, IN_G, RATE, Hats, Pty, as_frames, serial_config


@pytest.fixture
def watched(pty, watch):
    watched = watch(serial_config(pty.path))
    watched.until_open()
    return watched


def send(pty, watched, first, samples=1280):
    total = watched.count + samples
    os.write(pty.master, as_frames(COUNTS[:samples], first))
    watched.until(lambda: watched.count == total)


def starts(watched):
    return [block.first_sample for block in watched.blocks if block.fresh]


def test_losses_are_exact_across_the_wrap(pty, watched):
    for first in (2**32 - 3000, 2**32 - 1500, 100, 1380):
        send(pty, watched, first)
    last = watched.blocks[-1]
    assert watched.link.lost_samples == 220 + 320
    assert last.first_sample + len(last.samples) == 2**32 + 2660
    assert starts(watched) == [2**32 - 3000]


@pytest.mark.parametrize("before", [5000, 2**31, 2**32 - 60 * RATE])
def test_a_reboot_starts_a_new_stream_and_is_no_loss(pty, watched, before):
    send(pty, watched, before)
    send(pty, watched, 0)
    assert (starts(watched), watched.link.lost_samples) == ([before, 0], 0)
    watched.until(lambda: watched.state.problem, hurry_s=0.1)
    assert "reboot" in watched.state.problem


def test_what_waited_from_before_the_start_is_no_loss(pty, watch):
    os.write(pty.master, as_frames(COUNTS[:1280]))
    watched = watch(serial_config(pty.path))
    watched.until_open()
    send(pty, watched, 1280)  # the device's own buffer, from when nobody was reading
    send(pty, watched, 3600 * RATE)
    assert (starts(watched), watched.link.lost_samples) == ([1280, 3600 * RATE], 0)


def test_samples_taken_while_unplugged_are_lost_if_the_counter_ran_on(pty, watched):
    send(pty, watched, 0)
    pty.unplug()
    assert "unplugged" in watched.until_status("failed")
    watched.ahead_s += 30
    pty.plug()
    watched.until_open()
    send(pty, watched, 30 * RATE)
    assert (starts(watched), watched.link.lost_samples) == ([0, 30 * RATE], 30 * RATE - 1280)


def test_silence_is_reported_within_seconds_and_the_port_reopened_ever_less_often(pty, watched):
    send(pty, watched, 0)
    started = time.monotonic()
    assert "no bytes arrive" in watched.until_status("silent", hurry_s=0.1)
    assert watched.ahead_s < 4
    times = [started]
    for count in (1, 2, 3):
        watched.until(lambda count=count: watched.state.reopened == count or not watched.link.is_open, hurry_s=0.5)
        times.append(time.monotonic() + watched.ahead_s)
        watched.until_open()
    assert np.diff(times) == pytest.approx([5, 10, 20], abs=3)
    assert watched.state.status == "silent"
    send(pty, watched, 0)
    assert watched.state.status == "streaming"


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [
        (np.random.default_rng(0).bytes(500), "garbled", "bytes arrive but no frames: baud"),
        (as_frames(COUNTS[:128], rate=12800), "mismatch", "3 channels at 12800 Hz, but the config has 3 at 25600 Hz"),
        (as_frames(COUNTS[:128, :2]), "mismatch", "2 channels at 25600 Hz, but the config has 3 at 25600 Hz"),
        (as_frames(COUNTS[:8]) * 20, "garbled", "counter keeps jumping"),
    ],
    ids=["noise", "rate", "channels", "stuck counter"],
)
def test_a_stream_that_is_no_use_is_named(pty, watched, data, status, words):
    assert words in watched.until_status(status, hurry_s=0.1, each=lambda: os.write(pty.master, data))
    assert all(block.fresh for block in watched.blocks)
    watched.until_status("silent", hurry_s=0.1)


def clocked(config, rates, monkeypatch):
    """A link on a clock of the test's own, whose device keeps each of these rates, over its stated one, for a second.

    Gives each second's status, problem and number of samples."""
    arriving = []
    for driver in (SerialPort, Pipe):
        monkeypatch.setattr(driver, "open", lambda _: None)
        monkeypatch.setattr(driver, "read", lambda *_: [arriving.pop()] if arriving else [])
    link, sent, seconds = Link(config, for_judging=True), 0, []
    link.start()
    wait_for(lambda: link.is_open)
    for second, rate in enumerate(rates):
        given = 0
        for tenth in range(10):
            if count := round(rate * RATE / 10):
                arriving.append(Block(sent, np.empty((count, 0), np.float32)))
                sent += count
            given += sum(len(block.samples) for block in link.poll(second + tenth / 10))
        seconds.append((link.state().status, link.state().problem, given))
    link.close()
    return seconds


FRAMES, TEXT = serial_config(), serial_config(format="text")
PIPE = PipeSource(rate=RATE, channels=("x",), g_per_count=1)


def test_a_rate_that_is_a_little_off_is_reported_while_samples_go_on(monkeypatch):
    statuses, problems, given = zip(*clocked(FRAMES, [0.97] * 60, monkeypatch), strict=True)
    assert (set(statuses), min(given)) == ({"streaming"}, 24830)
    assert problems[-1] == "the rate measures 24830 Hz, but the config has 25600 Hz"


@pytest.mark.parametrize(("config", "rate"), [(TEXT, 0.75), (FRAMES, 0.75), (FRAMES, 1.25), (PIPE, 3), (TEXT, 0.925)])
def test_a_stream_that_is_far_from_its_rate_gives_nothing_until_that_is_mended(config, rate, monkeypatch):
    seconds = clocked(config, [rate] * 30 + [1] * 20, monkeypatch)
    problem = f"the rate measures {rate * RATE:.0f} Hz, too far from the config's 25600 Hz to be judged"
    assert config is FRAMES or not any(given for *_, given in seconds[:30])
    assert set(seconds[10:30]) == {("mismatch", problem, 0)}
    assert [(status, given) for status, _, given in seconds[-5:]] == [("streaming", RATE)] * 5


@pytest.mark.parametrize(
    ("config", "rates"),
    [
        (FRAMES, [5] * 20),
        (PIPE, [100] * 20),
        (PIPE, [2, 0, 0, 0]),
        (TEXT, [1] * 6 + [0.2] + [1] * 20),
        (TEXT, [1] * 9 + [0, 0, 2, 2, 1, 1, 1]),
    ],
    ids=["frames played fast", "a file piped in", "a short one", "a stall", "a pause and its backlog"],
)
def test_what_is_no_wrong_rate_is_not_withheld(config, rates, monkeypatch):
    assert sum(given for *_, given in clocked(config, rates, monkeypatch)) == round(sum(rates) * RATE)


def test_heavy_loss_is_named(pty, watched):
    for first in (0, 5000, 10000):
        send(pty, watched, first)
    watched.until(lambda: watched.state.problem, hurry_s=0.1)
    assert "many samples are being lost" in watched.state.problem


def test_a_backlog_and_a_drifting_crystal_do_not_make_the_rate_wrong():
    counter, sent = Counter(RATE), 0
    for now in range(30):
        total = round((4 + now) * RATE * 1.0002)
        counter.follow(Block(sent, np.empty((total - sent, 0), np.float32)), now)
        counter.mark(now)
        sent = total
    assert counter.measured_rate() == (pytest.approx(RATE * 1.0002), False)


def test_samples_are_held_until_enough_have_come_or_should_have(pty, watched):
    send(pty, watched, 0)
    link, now = watched.link, time.monotonic()
    for first in (1280, 2560):
        assert link.poll(now - 1, 2560) == []
        os.write(pty.master, as_frames(COUNTS[first:][:1280], first))
    while not (blocks := link.poll(now - 1, 2560)):
        pass
    np.testing.assert_array_equal(blocks[0].samples, IN_G[1280:3840])
    os.write(pty.master, as_frames(COUNTS[:128], 3840))
    assert link.poll(now - 1, 2560) == []
    while not (blocks := link.poll(now, 2560)):
        pass
    assert len(blocks[0].samples) == 128


def test_a_second_source_on_the_same_port_is_refused_and_the_first_goes_on(pty, watched, watch):
    assert "in use" in watch(serial_config(pty.path.resolve())).until_status("failed")
    send(pty, watched, 0)


def test_failed_opens_back_off(tmp_path, watch, monkeypatch):
    tries, real = [], SerialPort.open
    monkeypatch.setattr(SerialPort, "open", lambda port: (tries.append(time.monotonic()), real(port)))
    watched = watch(serial_config(tmp_path / "absent"))
    watched.until(lambda: len(tries) == 3)
    assert "does not exist" in watched.until_status("failed")
    assert (np.diff(tries[:3]) >= [RETRY_S[0], 2 * RETRY_S[0]]).all()


def test_devices_that_hang_hold_up_nothing(tmp_path, stack, pty, watched, watch, monkeypatch):
    hats, released = Hats(tmp_path, stack), threading.Event()
    hats.plug()
    in_read = watch(hats.config)
    in_read.until_status("streaming")
    hats.boards[1].hung = True
    other = Pty(tmp_path / "other")
    other.plug()
    in_close = watch(serial_config(other.path))
    in_close.until_open()
    real_close = SerialPort.close
    monkeypatch.setattr(SerialPort, "close", lambda port: (released.wait(), real_close(port)))
    monkeypatch.setattr(SerialPort, "open", lambda _: released.wait())
    in_open = watch(serial_config(tmp_path / "third"))
    stack.callback(released.set)
    other.unplug()

    assert in_read.until_status("silent", hurry_s=0.1)
    assert "hangs" in in_open.until_status("failed", hurry_s=1)
    assert in_close.until_status("failed")
    send(pty, watched, 0)
    close_all([hung.link for hung in (in_read, in_open, in_close)], 0.1)


def test_a_file_is_not_taken_for_a_port(tmp_path, watch):
    (tmp_path / "file").touch()
    assert "not a serial port" in watch(serial_config(tmp_path / "file")).until_status("failed")


def test_a_refused_port_names_the_group_to_join(monkeypatch):
    monkeypatch.setattr(causes, "Path", lambda _: SimpleNamespace(stat=lambda: SimpleNamespace(st_gid=54321)))
    monkeypatch.setattr(causes.grp, "getgrgid", lambda _: SimpleNamespace(gr_name="dialout"))
    assert "not in the dialout group" in causes.why_not_open("port", OSError(errno.EACCES, ""))

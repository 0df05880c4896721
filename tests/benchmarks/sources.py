"""Processor time to read each kind of source in real time, and the speed of the serial decoders alone.

The device runs in another process. The time is that of the whole reading process, its threads and its waking
included. Three channels.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from bearingd.sources import Link
from bearingd.sources.base import StreamStats
from bearingd.sources.serial import make_decoder
from tests.support import devices

POLL_S, SECONDS = 0.08, 5
KINDS = {
    "serial frames": devices.Frames,
    "serial frames, USB relay": devices.UsbFrames,
    "serial frames, socket://": devices.Ethernet,
    "serial packets": devices.Packets,
    "serial text": devices.Text,
    "pipe": devices.Fifo,
    "MCC 172, without its capture process": devices.Hats,
    "replay": devices.Tape,
}


def loop(link: Link | None, rate: int, seconds: float) -> tuple[float, int]:
    """(processor seconds, samples), polling as the daemon does."""
    before, end, count = time.process_time(), time.monotonic() + seconds, 0
    while (now := time.monotonic()) < end:
        for block in link.poll(now, rate - count % rate) if link else ():
            count += len(block.samples)
        time.sleep(POLL_S)
    return time.process_time() - before, count


def reading_ms(kind: type[devices.Device], rate: int) -> float:
    with ExitStack() as stack:
        device = kind(Path(stack.enter_context(tempfile.TemporaryDirectory())), stack, rate)
        device.plug()
        stack.callback(device.unplug)
        link = Link(device.config)
        sender = multiprocessing.get_context("fork").Process(
            target=lambda: (time.sleep(0.2), device.flow(), time.sleep(60))
        )
        sender.start()
        stack.callback(sender.join)
        stack.callback(sender.kill)
        link.start()
        stack.callback(link.close)
        loop(link, rate, 1.5)
        spent_s, count = loop(link, rate, SECONDS)
        assert count > (SECONDS - 2) * rate, link.state()
        return 1000 * spent_s / SECONDS


def card_ms(rate: int) -> tuple[float, float]:
    """ALSA's file device is not paced, so this is flat out, a second of signal: (bearingd's, the capture's)."""
    with ExitStack() as stack:
        card = devices.Card(Path(stack.enter_context(tempfile.TemporaryDirectory())), stack, rate)
        card.plug()
        link = Link(card.config)
        link.start()
        stack.callback(link.close)
        while not loop(link, rate, 0.2)[1]:
            pass
        [capture] = (child for child in psutil.Process().children() if card.config.device in child.cmdline())
        before = sum(capture.cpu_times()[:2])
        spent_s, count = loop(link, rate, SECONDS)
        return 1000 * spent_s * rate / count, 1000 * (sum(capture.cpu_times()[:2]) - before) * rate / count


def measure() -> Iterator[tuple[str, str]]:
    for name, kind in KINDS.items():
        for rate in (10240 if kind is devices.Hats else 10000, 25600):
            yield f"{name}, {rate / 1000:g} kHz", f"{reading_ms(kind, rate):.1f} ms a second"
    for rate in (10000, 25600):
        yield (
            f"sound card, unpaced, {rate / 1000:g} kHz",
            "{:.1f} ms a second, and {:.1f} in its capture".format(*card_ms(rate)),
        )
    counts = np.tile(devices.COUNTS, (10, 1))
    formats = {
        "frames": ({}, devices.as_frames),
        "packets": (devices.PACKET, devices.as_packets),
        "text": ({"format": "text"}, devices.as_text),
    }
    for name, (settings, encode) in formats.items():
        decoder, stream = make_decoder(devices.serial_config(**settings), StreamStats()), encode(counts)
        before = time.process_time()
        for _ in range(10):
            devices.feed(decoder, stream)
        yield f"decoding {name} alone, 25.6 kHz", f"{10 * (time.process_time() - before):.2f} ms a second"


if __name__ == "__main__":
    for figure, value in measure():
        print(f"{figure}: {value}")

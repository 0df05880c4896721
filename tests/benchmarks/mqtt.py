"""The uplink alone, on a real Mosquitto: its thread's processor time, and the delay from commit to subscriber."""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests.support import wait_for
from tests.support.broker import Mosquitto, Subscriber
from tests.support.messages import health
from tests.support.uplink import Gateway

ROUNDS = 10
BACKLOG = 5000
MODES = {"JSON": {}, "Sparkplug B": {"sparkplug": {"overlap_seconds": 0, "json": False}}}


def start(stack, backlog=0, **settings):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    broker = stack.enter_context(Mosquitto(folder))
    site = stack.enter_context(closing(Gateway(folder / "state", broker.port, **settings)))
    site.report(backlog + 1)
    site.start()
    clock = time.pthread_getcpuclockid(site.uplink._links[0]._thread.ident)
    return broker, site, lambda: time.clock_gettime(clock)


def live(count, mode):
    names = ["pump", *(f"a{number}" for number in range(1, count))]
    with ExitStack() as stack:
        broker, site, processor_s = start(stack, assets=names, **mode)
        topic = f"spBv1.0/+/DDATA/+/{names[-1]}" if mode else f"bearingd/+/{names[-1]}/health"
        wait_for(lambda: not site.waiting)
        last = stack.enter_context(Subscriber(broker.port, topic))
        offered, offer = [], site.uplink.offer
        site.uplink.offer = lambda entries: (offered.append(time.monotonic()), offer(entries))
        time.sleep(2 - time.monotonic() % 1)  # until the births have left the rate limit's window
        before = processor_s()
        for seq in range(2, ROUNDS + 2):
            site.submit(*(health(seq, time.time(), seq / 100, asset=name, hi=seq / 1000) for name in names))
            time.sleep(1 - time.monotonic() % 1)
        wait_for(lambda: not site.waiting)
        cost_ms = 1000 * (processor_s() - before) / ROUNDS
        delays = [message.arrived - at for message, at in zip(last.messages[-ROUNDS:], offered, strict=True)]
    delay_ms = 1000 * statistics.median(delays)
    return f"{cost_ms:.2f} ms of processor a second, last message {delay_ms:.1f} ms after the commit"


def replay(mode):
    with ExitStack() as stack:
        _, site, processor_s = start(stack, BACKLOG, backlog_per_second=10_000, **mode)
        wait_for(lambda: not site.waiting, 120)
        return f"{1e6 * processor_s() / BACKLOG:.0f} µs of processor a message"


def day():
    """Twenty minutes: a day's backlog at the default pace, through a Mosquitto with its default queues."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Mosquitto(folder, "allow_anonymous true\nset_tcp_nodelay false"))
        scada = stack.enter_context(Subscriber(broker.port, "bearingd/+/+/health"))
        site = stack.enter_context(closing(Gateway(folder / "state", broker.port)))
        for _ in range(9):
            site.report(86_400 // 9)
        began, made_at = time.monotonic(), {}
        site.start()
        while site.waiting > 1:
            made_at[site.seq + 1] = time.monotonic()
            site.report()
            time.sleep(1)
        minutes, arrived = (time.monotonic() - began) / 60, {m.body["seq"]: m.arrived for m in scada.messages}
    delays_ms = [1000 * (arrived[seq] - at) for seq, at in made_at.items() if seq in arrived]
    live = f"live delay {statistics.median(delays_ms):.0f} ms (worst {max(delays_ms):.0f})"
    yield "a day's backlog", f"{len(arrived)} of {site.seq} messages in {minutes:.1f} min, {live}"


def measure():
    for name, mode in MODES.items():
        for count in (1, 64, 128):
            yield f"{name}, {count} assets", live(count, mode)
        yield f"{name}, backlog", replay(mode)


if __name__ == "__main__":
    for figure, value in day() if "day" in sys.argv else measure():
        print(f"{figure}: {value}")

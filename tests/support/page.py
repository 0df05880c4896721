"""A gateway for the page to show: simulated machines, a real store, and a real browser."""

import math
import shutil
import time
from contextlib import closing, contextmanager
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from bearingd.bearings import Bearing
from bearingd.config import AssetConfig
from bearingd.config.gateway import WebConfig
from bearingd.diagnostics import LinkState
from bearingd.messages import ChannelReading, Evidence, Finding, Stamp, iso_time
from bearingd.monitor import Monitor
from bearingd.monitor.network import load_models
from bearingd.monitor.outlook import BandView, Outlook
from bearingd.samples import Feed, Window
from bearingd.simulator import Damage, Machine, Simulator
from bearingd.storage import History
from bearingd.storage.captures import Capture, write_capture
from bearingd.storage.history import MOST_POINTS
from bearingd.storage.records import ChannelLevels, TrendPoint
from bearingd.storage.summary import Summary
from bearingd.storage.trend import POINTS_KEPT, STEPS_S
from bearingd.web import report
from bearingd.web.server import serve
from bearingd.web.verdict import Recorded, verdict
from bearingd.web.view import AssetRecord, Inspection
from tests.support import free_port
from tests.support.messages import START_S, event, health, well_diagnostics
from tests.support.store import add_trend, running_store

CHANNELS = ("vertical", "horizontal", "axial")
MARKUP = "<img src=x onerror=alert(1)><b>\"pump\" & '7' %{y} {{7*7}}"
QUIET_FLAGS = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --disable-gpu"
SINCE = iso_time(START_S)
ADVICE = "Inspect the bearing today. Replace it at the first safe stop."
BEARING = Bearing("6205", Machine().orders, "the catalogue")


def finding(kind="bearing", severity="alarm", **fields):
    words = {"reason": f"{kind} is up 14 dB", "advice": ADVICE if kind == "bearing" else f"See to the {kind}."}
    return Finding(kind=kind, severity=severity, since=SINCE, **words | fields)


def message(*findings, **fields):
    """Of a machine that is fully checked, and sound but for these findings."""
    condition = findings[0].severity if findings else "ok"
    return health(**{"rpm": 1800.0, "rpm_source": "vibration", "condition": condition, "findings": findings} | fields)


@cache
def signal(fault="normal", rpm=1800.0, channels=3):
    """Four seconds, shaped (channels, samples)."""
    machine = Machine(rpm=rpm, channels=channels)
    return Simulator(machine, 1).read(4 * int(machine.rate_hz), Damage(fault, 0.7)).T.copy()


def inspected(fault="normal", channels=CHANNELS, rpm=1800.0):
    """A simulated signal under a hand-made message. An outer-race defect was found at 1,800 rpm, whatever `rpm` is."""
    readings = dict.fromkeys(channels, ChannelReading(0.1, 0.3, 1.2, 3.0, 1.1, "good", 0.9, 0.2))
    said = message(channels=readings, rpm=rpm, velocity_zone="A")
    if fault != "normal":
        bpfo_hz = 30 * BEARING.orders.bpfo
        lines = [Evidence(f"{n}×BPFO", channels[0], n * bpfo_hz, n * bpfo_hz * 0.997, 30 - n) for n in (1, 2, 6)]
        said = replace(said, condition="alarm", hi=0.9, fault=fault, findings=(finding(),), evidence=tuple(lines))
    bands = dict.fromkeys(channels, BandView([1000, 5000, 9000], [-25, -25], [-24, -10]))
    outlook = Outlook(0.25, 0.7, BEARING.orders, bands, (BEARING,), {"Vanes": 7.0}, (7.1, 11.0), evidence_rpm=1800.0)
    waveforms = {name: (25600.0, row) for name, row in zip(channels, signal(fault, rpm, len(channels)), strict=True)}
    return Inspection(said, outlook, waveforms, ("usb-1",))


@cache
def monitored(fault="normal"):
    """What a real monitor makes of a simulated bearing that is sound for 30 s and then gets this fault."""
    machine = Machine()
    asset = AssetConfig(name="pump", rpm=machine.rpm, bearing="6205", learn_seconds=20)
    monitor = Monitor(asset, [Feed(CHANNELS, machine.rate_hz, (1.0,) * 3)], load_models(None))
    simulator = Simulator(machine, 1)
    for second in range(40 if fault == "normal" else 70):
        damage = Damage(fault, 0.85) if second >= 30 else Damage()
        samples = np.ascontiguousarray(simulator.read(int(machine.rate_hz), damage).T)
        said, _ = monitor.step(Stamp("test", second, iso_time(second + 1), None), [Window(samples, second > 0)], 1.0)
    waveforms = {name: (machine.rate_hz, row) for name, row in zip(CHANNELS, samples, strict=True)}
    return Inspection(said, monitor.outlook(), waveforms, ("usb-1",))


def section(inspection, origin="run.wav", recorded=Recorded()):  # noqa: B008
    """Of a report, for a recording of 100 s."""
    trend = [TrendPoint(time_s, 1, 1.0, "ok", "normal", time_s / 100, 1800, 0.1, 0.4, 1.0) for time_s in range(100)]
    events = [event(time=iso_time(50), reason=inspection.health.reason)]
    return report.section(AssetRecord(verdict(inspection.health, recorded), inspection, trend, events, origin), 100)


def altered(inspection, **fields):
    return inspection._replace(health=replace(inspection.health, **fields))


class Plant:
    """Implements web.view.Gateway. Its messages are always of this moment, unless `stalled_at` is set."""

    def __init__(self, state_dir, inspections, name="hall-3"):
        self.name, self.state_dir, self.history = name, state_dir, History(state_dir)
        self.inspections = {asset: altered(inspection, asset=asset) for asset, inspection in inspections.items()}
        self.links = (LinkState("usb-1", "streaming", None, 25600, 25599.2, 0, 0, 0),)
        self.stalled_at = None
        self.started = True
        self.add_events()

    def asset_names(self):
        return list(self.inspections)

    def latest(self):
        return [self.inspect(asset).health for asset in list(self.inspections) if self.started]

    def inspect(self, asset):
        inspection = self.inspections[asset]
        now = iso_time(self.stalled_at or time.time())
        judged = inspection.health.status == "running" and not inspection.health.maintenance
        return altered(inspection, time=now, assessed_at=now if judged else SINCE)

    def change(self, asset, inspection=None, **fields):
        self.inspections[asset] = altered(inspection or self.inspections[asset], asset=asset, **fields)

    def diagnostics(self):
        return well_diagnostics(gateway=self.name, version="test", models={}, uptime_s=90_000, sources=self.links)

    def add_events(self, *events):
        with running_store(self.state_dir) as store:
            for each in events:
                store.submit(each.asset, [each])

    def add_history(self, asset, days, unplugged_days=(0, 0), full=False):
        """`hi` rises to 0.9 over the last tenth. At each step: all that is kept, or a little over a chart's worth."""
        now_s, rows = int(time.time()), []
        for step_s in STEPS_S:
            for age in range(min(POINTS_KEPT if full else MOST_POINTS + 1, math.ceil(days * 86400 / step_s))):
                hi = 0.03 + 0.87 * max(0, 1 - age * step_s / (days * 8640)) ** 2
                ripple = 1 + 0.05 * math.sin(age)
                summary = Summary(step_s, step_s, "ok", "normal", hi, 1800, (0.1 + hi) * ripple, 3 * hi, 1.2 * ripple)
                summary.watched_s = step_s
                summary.temperature_c = 55 + 30 * hi * ripple
                summary.channels["vertical"] = ChannelLevels(velocity_1x_mm_s=0.9 * ripple, bpfo_g=hi / 9, bpfi_g=0.002)
                if unplugged_days[0] < age * step_s / 86400 < unplugged_days[1]:
                    summary = Summary(step_s, unwatched="no_data")
                rows.append((step_s, (now_s // step_s - age) * step_s, summary))
        add_trend(self.state_dir, asset, rows)

    def add_capture(self, asset, time_s, reason="alarm", fault="normal", rpm=1800.0, phase=""):
        capture = Capture(asset, time_s, reason, 25600.0, rpm, fault, CHANNELS, signal(fault, rpm), phase)
        return write_capture(self.state_dir, capture, 1e9)


def serving(gateway, port=None):
    return closing(serve(gateway, WebConfig(port=port or free_port())))


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET_FLAGS.split())

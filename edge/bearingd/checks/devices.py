"""Each source's rate, loss, level and quality: by listening to it, or from the daemon that is."""

import math
import time
from collections.abc import Iterator, Mapping

import numpy as np

from bearingd.checks.levels import judge_channel, judge_gravity, judge_together
from bearingd.checks.result import Result
from bearingd.config import Config
from bearingd.config.sources import FolderSource, PipeSource, SerialSource, SourceConfig
from bearingd.daemon.control import ask_status
from bearingd.diagnostics import LinkState
from bearingd.dsp.quality import channel_quality
from bearingd.dsp.ring import Ring
from bearingd.errors import UserError
from bearingd.monitor.operation.tachometer import Pulses, Tachometer
from bearingd.samples import Block, Floats
from bearingd.sources import Link, close_all
from bearingd.sources.base import SourceError
from bearingd.sources.folder import Folder
from bearingd.sources.link import LOSING

POLL_S = 0.03
PULSES_S = 5  # of a tachometer: three turns at 36 rpm
OPENING_S = 15.0  # longer than a link waits before it calls a device hung
LOSS_CAUSE = "a noisy or long cable, a baud rate with no margin, or firmware that cannot keep up"


class _Listener:
    """A source, and its newest seconds."""

    def __init__(self, source: SourceConfig) -> None:
        self.source = source
        self.link = Link(source)
        self.ring = Ring(range(len(source.channels)), source.rate, PULSES_S)
        self.failure: str | None = None  # of a device that had been streaming
        self.streamed: LinkState | None = None
        list(self.ring.push(Block(0, np.zeros((1, len(source.channels)), np.float32))))  # loads its kernel

    @property
    def is_opening(self) -> bool:
        return not self.link.is_open and self.link.state().status == "opening"

    def poll(self, now: float) -> None:
        for block in self.link.poll(now):
            list(self.ring.push(block))
            if self.source.interval_seconds:
                list(self.ring.flush())
        state = self.link.state()
        if state.status == "streaming":
            self.streamed = state
        elif self.streamed:
            self.failure = state.problem


def listen(config: Config, seconds: float) -> Iterator[Result]:
    listeners = []
    levels: dict[str, float] = {}
    for source in config.sources:
        try:
            if isinstance(source, FolderSource):
                yield from _judge_folder(source, config, levels)
            else:
                listeners.append(_Listener(source))
        except (UserError, SourceError) as error:
            yield Result("FAIL", source.label, str(error))
    try:
        for listener in listeners:
            listener.link.start()
        started = all_open_at = time.monotonic()
        while listeners and (now := time.monotonic()) < all_open_at + seconds:
            for listener in listeners:
                listener.poll(now)
                if listener.is_opening and now < started + OPENING_S:
                    all_open_at = now
            time.sleep(POLL_S)
    finally:
        close_all(listener.link for listener in listeners)
    for listener in listeners:
        state = listener.link.state()
        yield from _judge_link(listener.source, state, "")
        if listener.failure and state.status == "streaming":
            yield Result("FAIL", state.name, f"it dropped out meanwhile: {listener.failure}")
        if listener.streamed:
            yield from _judge_samples(listener.source, listener.ring.recent(), config, levels)
    yield from _judge_assets(config, levels)


def ask_daemon(config: Config) -> Iterator[Result]:
    try:
        gateway, healths = ask_status(config.state_dir)
    except UserError as error:
        yield Result("FAIL", "daemon", f"it holds the store, so its sources were left alone, but: {error}")
        return
    yield Result(
        "ok", "daemon", f"running for {gateway.uptime_s:.0f} s: its ports are left alone; these figures are its own"
    )
    for problem in filter(None, (gateway.store_problem, gateway.broker.problem, gateway.output_problem)):
        yield Result("warn", "daemon", problem)
    states = {state.name: state for state in gateway.sources}
    readings = {name: reading for health in healths for name, reading in health.channels.items()}
    for source in config.sources:
        if source.label not in states or states[source.label].rate_hz != source.rate:
            yield Result("warn", source.label, "not tried: the daemon runs on another config; reload it")
            continue
        yield from _judge_link(source, states[source.label], " since the daemon started")
        for name in source.channels:
            if (reading := readings.get(name)) and states[source.label].status == "streaming":
                yield judge_channel(name, reading.quality, reading.rms_g, reading.peak_g)
    yield from _judge_assets(config, {name: r.rms_g for name, r in readings.items() if r.rms_g and r.quality == "good"})


def _judge_folder(source: FolderSource, config: Config, levels: dict[str, float]) -> Iterator[Result]:
    block = Folder(source).newest()
    if block is None or block.origin is None:
        yield Result("warn", source.label, "no file is there yet")
    elif not block.samples.size:
        yield Result("warn", source.label, f"its newest file would be passed over: {block.origin.notes[0]}")
    else:
        yield Result("ok", source.label, "; ".join([f"read {block.origin.name}", *block.origin.notes]))
        yield from _judge_samples(source, block.samples.T.copy(), config, levels)


def _judge_link(source: SourceConfig, state: LinkState, since: str) -> Iterator[Result]:
    if source.interval_seconds and state.status == "opening":
        yield Result("warn", state.name, f"no snapshot has come yet; one is due every {source.interval_seconds:g} s")
        return
    if state.status != "streaming":
        yield Result("FAIL", state.name, f"{state.status}: {state.problem or 'nothing has arrived yet'}")
        return
    rate = f"{state.measured_rate_hz:.0f} Hz measured" if state.measured_rate_hz else "rate not yet measured"
    loss = f"{state.lost_samples} samples lost, {state.damaged_frames} damaged frames{since}"
    text = f"{rate} ({state.rate_hz:g} configured); {loss}"
    if state.lost_samples or state.damaged_frames:
        yield Result("FAIL" if state.problem == LOSING else "warn", state.name, f"{text}: {LOSS_CAUSE}")
    else:
        yield Result("ok", state.name, text)
    if state.problem not in (None, LOSING):
        yield Result("warn", state.name, str(state.problem))


def _judge_samples(source: SourceConfig, recent: Floats, config: Config, levels: dict[str, float]) -> Iterator[Result]:
    """Adds the RMS of each good channel to `levels`."""
    samples = recent[:, -round(source.rate) :]  # by its last second, an IEPE sensor has had the longest to settle
    if not samples.shape[1]:
        yield Result("FAIL", source.label, "no unbroken stretch was long enough to judge")
        return
    for name, channel, whole in zip(source.channels, samples, recent, strict=True):
        if name in config.tachometer_channels:
            yield _judge_pulses(config, name, whole, source.rate)
            continue
        quality = channel_quality(channel)
        if quality == "non_finite":
            yield judge_channel(name, quality, None, None)
            continue
        swing = channel - channel.mean(dtype=float)
        yield judge_channel(name, quality, rms_g := float(swing.std()), float(np.abs(swing).max()))
        if quality == "good":
            levels[name] = rms_g
    if isinstance(source, SerialSource | PipeSource) and levels.keys() >= set(source.channels):  # may be MEMS
        rms_g = math.hypot(*(levels[name] for name in source.channels))
        yield from judge_gravity(source.label, samples.mean(axis=1, dtype=float).tolist(), min(rms_g, 1.0))


def _judge_pulses(config: Config, channel: str, samples: Floats, rate_hz: float) -> Result:
    shaft = Tachometer().update(Pulses(samples, rate_hz, 1, False))
    if not (shaft and shaft.hz):
        return Result("warn", channel, "no regular pulses: if the machine is running, check the tachometer")
    speeds = (
        f"{asset.name} at {60 * shaft.hz / asset.tachometer.pulses:.0f} rpm"
        for asset in config.assets
        if asset.tachometer and asset.tachometer.channel == channel
    )
    return Result("ok", channel, f"{shaft.hz:.4g} pulses a second: {', '.join(speeds)}")


def _judge_assets(config: Config, levels: Mapping[str, float]) -> Iterator[Result]:
    for asset in config.assets:
        own = {name: levels[name] for name in config.vibration_channels(asset) if name in levels}
        yield from judge_together(asset.name, own)
        if own and asset.stopped_below_g and max(own.values()) < asset.stopped_below_g:
            now = f"at {max(own.values()):.3g} g RMS it counts as stopped"
            yield Result("warn", asset.name, f"{now}: if it is running, lower stopped_below_g")

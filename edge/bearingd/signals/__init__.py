"""Speed, run state, load and temperature from the plant, whatever the protocol that brings them."""

import math
import time
from collections.abc import Callable, Iterator

from bearingd.config import Config
from bearingd.config.signals import SignalConfig
from bearingd.errors import ConfigError
from bearingd.messages import Change, Operating

KINDS = ("speed", "run", "load", "temperature")
# Outside these, the scale is wrong or the value is a device's code for "invalid", such as a broken wire's.
POSSIBLE = {"speed": (-60000.0, 60000.0), "run": (-(2.0**32), 2.0**32), "temperature": (-100.0, 500.0)}
MOST_LOAD_STEPS = 1000  # a load has no fixed unit, so it is held against the asset's `load_step`
COMPLAINT_GAP_S = 3600.0  # so that a flapping signal cannot fill the event log
NO_SIGNALS = Operating()

OnChange = Callable[[str | None, Change], None]  # with the asset's name, or None for the whole gateway


class Signal:
    """One value of one asset. Its protocol's thread writes it; `value` may be called on any."""

    def __init__(
        self, asset: str, kind: str, config: SignalConfig, possible: tuple[float, float], on_change: OnChange
    ) -> None:
        self.asset = asset
        self.kind = kind
        self.config = config
        self.raw: float | None = None  # before the scale
        self._possible = possible
        self._on_change = on_change
        self._state: tuple[float | None, float] = (None, 0.0)  # the value, and when it expires
        self._due_at = math.inf
        self._complained_at = -math.inf

    def value(self, now: float) -> float | None:
        value, expires_at = self._state
        return value if now < expires_at else None

    def take(self, raw: float | None, age_s: float = 0.0) -> None:
        """None withdraws the value without complaint, as when its publisher marks it as bad."""
        self.raw = raw
        try:
            value = None if raw is None else self._scaled(raw)
        except ValueError as error:
            self.reject(str(error))
            return
        self._due_at = time.monotonic() + self.config.lifetime_s - age_s
        self._state = (value, self._due_at)

    def reject(self, why: str) -> None:
        self.forget()
        self._complain("unreadable", f"cannot be read: {why}")

    def forget(self) -> None:
        self._state = (None, 0.0)

    def expect(self) -> None:
        """A value should come within the timeout from now."""
        self._due_at = time.monotonic() + self.config.lifetime_s

    def report_if_overdue(self, now: float, likely_cause: str) -> None:
        if now >= self._due_at:
            self._due_at = math.inf
            where = f" with field {self.config.field!r}" if self.config.field else ""
            self._complain("silent", f"has had no fresh value{where} for {self.config.lifetime_s:g} s; {likely_cause}")

    def _scaled(self, raw: float) -> float:
        if not math.isfinite(raw):
            raise ValueError(f"{raw} is not a finite number")
        config = self.config
        picked = raw if config.bit is None else int(raw) >> config.bit & 1
        value = picked * config.scale + config.offset
        lowest, highest = self._possible
        if not lowest <= value <= highest:
            raise ValueError(f"{value:g} is not between {lowest:g} and {highest:g}; check `scale`")
        return value

    def _complain(self, state: str, what: str) -> None:
        if time.monotonic() - self._complained_at >= COMPLAINT_GAP_S:
            self._complained_at = time.monotonic()
            reason = f"the {self.kind} signal ({self.config.origin}) {what}"
            self._on_change(self.asset, Change("signal", None, state, reason))


class Signals:
    """Every signal of a gateway. MQTT and Modbus each pick their own from it, and feed them."""

    def __init__(self, config: Config, on_change: OnChange) -> None:
        self._by_asset: dict[str, dict[str, Signal]] = {}
        for asset in config.assets:
            most_load = MOST_LOAD_STEPS * asset.load_step
            possible = POSSIBLE | {"load": (-most_load, most_load)}
            self._by_asset[asset.name] = {
                kind: Signal(asset.name, kind, settings, possible[kind], on_change)
                for kind in KINDS
                if (settings := getattr(asset, kind))
            }
        for signal in self:
            if signal.config.by_dcmd and not config.mqtt.sparkplug:
                raise ConfigError(
                    f"the {signal.kind} of asset {signal.asset!r} needs a topic or modbus, unless Sparkplug is on"
                )

    def __iter__(self) -> Iterator[Signal]:
        return (signal for signals in self._by_asset.values() for signal in signals.values())

    def operating(self, asset: str) -> Operating:
        if not (signals := self._by_asset.get(asset)):
            return NO_SIGNALS
        now = time.monotonic()
        speed, run, load, temperature = (signals[kind].value(now) if kind in signals else None for kind in KINDS)
        return Operating(
            rpm=None if speed is None else abs(speed),  # a drive in reverse reports a negative speed
            running=None if run is None else run != 0,
            load=load,
            temperature_c=temperature,
        )

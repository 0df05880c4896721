"""How far each channel has risen over its baseline, and for long enough: the health DBN, then SZLMP's floor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from bearingd.dsp.bands import edges_hz
from bearingd.monitor.baseline.states import PASSING_S, Comparison
from bearingd.monitor.detectors.health_network import Weigher
from bearingd.monitor.detectors.szlmp import Floor
from bearingd.monitor.measure.channels import Channel

AWAY_DB, BACK_DB = 3.0, 2.0  # an excursion begins and ends this far above the slow rise; a narrower gap flaps
SLOW_S, SLOW_SLOTS = 3600.0, 60  # the slow rise follows over an hour, or over this many snapshots
IMPACTS_DB = 1.5  # a rise of kurtosis that a rougher noise does not give
KNOCKING_SHARE = 0.5
MEASURES = 9  # that have a floor: the figures of a Rise from `level_db` to `knocking`
IMPACTS_MEASURE = 6


class Rise(Struct, frozen=True):
    """One channel at the end of a slot. Each figure is the lowest of the persistence time, in dB over the baseline."""

    channel: str
    level_db: float  # the network's, with what was carried over from earlier baselines
    top_db: float
    median_db: float
    low_db: float
    sustained_db: float
    tone_db: float
    impacts_db: float
    wide_impacts_db: float
    knocking: float  # the share of the impacts that is in step with a shaft
    bursts_db: float  # the impacts of the second highest slot, rather than the lowest
    slow_db: float
    is_away: bool  # it stands clear of that slow rise
    has_stayed: bool  # an excursion has just become the slow rise, by lasting
    seconds: float
    band_hz: tuple[float, float]
    tone_hz: tuple[float, float]

    @property
    def has_impacts(self) -> bool:
        return self.impacts_db >= IMPACTS_DB

    @property
    def is_knocking(self) -> bool:
        return self.knocking >= KNOCKING_SHARE

    def __str__(self) -> str:
        return f"{in_khz(self.band_hz)} on {self.channel} is {max(self.top_db, 0):.0f} dB above this machine's normal"


class SlowRise(Struct, kw_only=True):
    """A channel's growth over hours. A baseline that is learned later starts from it, so that it is never learned."""

    level_db: float = 0.0
    is_away: bool = False
    away_s: float = 0.0
    carried_db: dict[int, float] = {}  # by operating state

    def carried_in(self, state: int) -> float:
        return self.carried_db.setdefault(state, self.level_db if self.level_db >= BACK_DB else 0.0)

    def follow(self, level_db: float, seconds: float) -> bool:
        """True when an excursion has lasted so long that it is no passing one."""
        self.is_away = level_db > self.level_db + (BACK_DB if self.is_away else AWAY_DB)
        self.away_s = self.away_s + seconds if self.is_away else 0.0
        if self.away_s >= max(PASSING_S, SLOW_SLOTS * seconds):
            self.level_db = level_db
            self.is_away = False
            return True
        if not self.is_away:
            self.level_db += (max(level_db, 0) - self.level_db) * seconds / max(SLOW_S, SLOW_SLOTS * seconds)
        return False


class RiseTracker:
    """Each operating state has its own floors, so that work is compared with work and idling with idling."""

    def __init__(self, weigh: Weigher, persistence_s: float, slow: dict[str, SlowRise]) -> None:
        self._weigh = weigh
        self._persistence_s = persistence_s
        self._slow = slow
        self._floors: dict[tuple[int, str], Floor] = {}

    def update(
        self, comparison: Comparison, channels: Mapping[str, Channel], knocking: Mapping[str, float], elapsed_s: float
    ) -> tuple[dict[str, float], list[Rise]]:
        """Each channel's level in this window, and the rises of those whose slot has just closed."""
        deviations, state = comparison.deviations, comparison.state.number
        outputs = self._weigh(np.array(list(comparison.evidence.values())))
        levels_db = dict(zip(comparison.evidence, outputs.tolist(), strict=True))
        rises = []
        for name, each in deviations.items():
            if (state, name) not in self._floors:
                self._floors[state, name] = Floor(MEASURES, self._persistence_s)
            slow = self._slow.get(name) or self._slow.setdefault(name, SlowRise())
            level_db = levels_db[name] + slow.carried_in(state)
            measures = [level_db, each.top_db, each.median_db, each.low_db, each.sustained_db, each.tone_db]
            measures += [each.impacts_db, each.wide_impacts_db, knocking.get(name, 0.0)]
            if closed := self._floors[state, name].add(measures, elapsed_s):
                floor, bursts = closed[0].tolist()
                has_stayed = comparison.exact and slow.follow(floor[0], closed[1])
                course = slow.level_db, slow.is_away, has_stayed
                edges = edges_hz(channels[name].rate_hz)
                bands_hz = edges[each.band : each.band + 2], edges[each.tone_band : each.tone_band + 2]
                figures: tuple[Any, ...] = *floor, bursts[IMPACTS_MEASURE], *course, closed[1], *bands_hz
                rises.append(Rise(name, *figures))
        return levels_db, rises

    def restart(self, channel: str, at_least_db: float) -> None:
        """The channel's baselines are to be learned again, with this much of a rise already in them."""
        self._slow[channel] = SlowRise(level_db=max(self._slow.get(channel, SlowRise()).level_db, at_least_db))
        self._floors = {key: floor for key, floor in self._floors.items() if key[1] != channel}

    def accept(self) -> None:
        """No baseline that is learned from now on inherits the rise so far."""
        for channel, slow in self._slow.items():
            self._slow[channel] = SlowRise(carried_db=slow.carried_db)
        self._floors = {}

    def forget_state(self, state: int) -> None:
        self._floors = {key: floor for key, floor in self._floors.items() if key[0] != state}
        for slow in self._slow.values():
            slow.carried_db.pop(state, None)


def in_khz(range_hz: tuple[float, float]) -> str:
    return f"{range_hz[0] / 1000:.1f}–{range_hz[1] / 1000:.1f} kHz"

"""Each channel's rise over its baseline, at SZLMP's local minimum."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from bearingd.dsp.bands import edges_hz
from bearingd.monitor.baseline.states import IMPACTS_DB, LEFT_BEHIND, Comparison
from bearingd.monitor.detectors.health_network import Weighers
from bearingd.monitor.detectors.szlmp import Floor
from bearingd.monitor.measure.channels import Channel
from bearingd.monitor.measure.levels import IMPACTS
from bearingd.monitor.measure.timing import NOT_RANDOM_DB


class Figures(Struct, frozen=True, array_like=True):
    """In dB over the baseline, but for the last two."""

    severity_db: float  # the health network's
    unloaded_db: float  # the same, less what a load explains
    onset_db: float  # the plain rule's, likewise
    top_db: float
    common_db: float
    low_db: float
    tone_db: float
    impacts_db: float
    wide_impacts_db: float
    knocking: float  # the share of the impacts that is in step with a shaft
    randomness_db: float  # of their timing


class Rise(Struct, frozen=True):
    """One channel at the end of a slot."""

    channel: str
    lowest: Figures  # of the persistence time
    highest: Figures  # of all its slots but one
    newest: Figures
    seconds: float
    band_hz: tuple[float, float]
    tone_hz: tuple[float, float]

    @property
    def has_impacts(self) -> bool:
        return self.lowest.impacts_db >= IMPACTS_DB

    @property
    def has_had_impacts(self) -> bool:
        return self.highest.impacts_db >= IMPACTS_DB

    @property
    def is_high_only(self) -> bool:
        return self.lowest.low_db < LEFT_BEHIND * self.lowest.top_db

    def __str__(self) -> str:
        risen = f"is {max(self.lowest.top_db, 0):.0f} dB above this machine's normal"
        return f"{in_khz(self.band_hz)} on {self.channel} {risen}"


class RiseTracker:
    """Each operating state has its own floors, so that work is compared with work and idling with idling."""

    def __init__(self, weighers: Weighers, persistence_s: float) -> None:
        self._weighers = weighers
        self._persistence_s = persistence_s
        self._floors: dict[tuple[int, str], Floor] = {}

    def update(
        self,
        comparison: Comparison,
        channels: Mapping[str, Channel],
        timing: Mapping[str, tuple[float, float]],
        elapsed_s: float,
        has_strikes: bool,
    ) -> tuple[dict[str, float], list[Rise]]:
        """Each channel's severity in this window, and the rises of those whose slot has just closed.

        `timing` has the knocking share and the randomness of any channel that has impacts. Where the bearing
        `has_strikes`, impacts count even if the baseline had them too: it may have been learned on the damage.
        """
        state, evidence = comparison.state.number, np.array(list(comparison.evidence.values()))
        severities_db = dict(zip(comparison.evidence, self._weighers.severity(evidence).tolist(), strict=True))
        onsets_db = dict(zip(comparison.evidence, self._weighers.onset(evidence).tolist(), strict=True))
        rises = []
        for name, each in comparison.deviations.items():
            if (state, name) not in self._floors:
                self._floors[state, name] = Floor(len(Figures.__struct_fields__), self._persistence_s)
            measures = [severities_db[name], severities_db[name] - each.gain_db, onsets_db[name] - each.gain_db]
            struck_db = channels[name].levels[IMPACTS].max() - IMPACTS_DB if has_strikes else each.impacts_db
            measures += [each.top_db, each.common_db, each.low_db, each.tone_db]
            measures += [max(each.impacts_db, struck_db), each.wide_impacts_db]
            if closed := self._floors[state, name].add([*measures, *timing.get(name, (0.0, NOT_RANDOM_DB))], elapsed_s):
                lowest, highest, newest = (Figures(*row) for row in closed[0].tolist())
                edges = edges_hz(channels[name].rate_hz)
                band_hz = edges[each.band], edges[each.band + 1]
                tone_hz = edges[each.tone_band], edges[each.tone_band + 1]
                rises.append(Rise(name, lowest, highest, newest, closed[1], band_hz, tone_hz))
        return severities_db, rises

    def forget(self, state: int | None = None, channel: str | None = None) -> None:
        """The floors of one state, of one channel, or all."""
        kept = (key for key in self._floors if state not in (None, key[0]) or channel not in (None, key[1]))
        self._floors = {key: self._floors[key] for key in kept}


def in_khz(range_hz: tuple[float, float]) -> str:
    return f"{range_hz[0] / 1000:.1f}–{range_hz[1] / 1000:.1f} kHz"

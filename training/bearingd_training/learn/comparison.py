"""Two models' answers to the same cases, and whether the candidate has been shown to be better."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from scipy.stats import binom

from bearingd_training.learn.replay import Answer

LEFT_OUT_SOUND = "Assets left out, sound"
LEFT_OUT_DAMAGED = "Assets left out, damaged"
TAUGHT = "False warnings, taught on other captures"
ADDED = "The same, with a defect added"
KNOWN = "Bearings that both were fitted on"
SIMULATED_SOUND = "Simulated, sound"
SIMULATED_DAMAGED = "Simulated, damaged"
LIVES = "Simulated lives"
GROUPS = (LEFT_OUT_SOUND, LEFT_OUT_DAMAGED, TAUGHT, ADDED, KNOWN, SIMULATED_SOUND, SIMULATED_DAMAGED, LIVES)
HEADER = ("Replayed", "Bearings", "Cases", "Right in use", "Right in candidate", "Bearings better", "Worse")

CHANCE = 0.1  # a gain is believed if luck would give it less often than this: four bearings to none, or six to one
TOLERATED_SHARE = 0.01  # of a group's bearings: any refit moves a few that lie at a threshold


class Result(NamedTuple):
    group: str
    bearing: str
    case: str
    in_use: Answer
    candidate: Answer

    @property
    def change(self) -> int:
        """1 for better, -1 for worse."""
        gain = self.candidate.merit - self.in_use.merit
        return (gain >= 1) - (gain <= -1)


class Comparison(NamedTuple):
    results: Sequence[Result]

    def tally(self, *groups: str) -> tuple[int, int, int]:
        """How many bearings there are, and how many do better and worse. One's captures count as one."""
        net: Counter[str] = Counter()
        for each in self.results:
            if each.group in groups:
                net[each.bearing] += each.change
        return len(net), sum(gain > 0 for gain in net.values()), sum(gain < 0 for gain in net.values())

    def worse(self) -> list[str]:
        """The groups in which it is. No gain makes up for a defect that a lesson has hidden."""
        hidden = {each.group for each in self.results if each.group == ADDED and each.change < 0}
        tallies = {group: self.tally(group) for group in GROUPS}
        return [
            group
            for group, (bearings, better, worse) in tallies.items()
            if worse - better > TOLERATED_SHARE * bearings or group in hidden
        ]

    def gains_on_other_assets(self) -> bool:
        _, better, worse = self.tally(LEFT_OUT_SOUND, LEFT_OUT_DAMAGED)
        return bool(binom.sf(better - 1, better + worse, 0.5) < CHANCE)

    def objection(self) -> str | None:
        """Why the candidate should not be deployed."""
        if worse := self.worse():
            return f"it is worse than the model in use ({'; '.join(worse).lower()})"
        _, better, worse_off = self.tally(TAUGHT)
        if better > worse_off or self.gains_on_other_assets():
            return None
        return "it cannot be shown to be better: it ends no false warning, and gains on too few bearings left out"

    def rows(self) -> list[list[str]]:
        """Under HEADER."""
        rows = []
        for group in GROUPS:
            if own := [each for each in self.results if each.group == group]:
                bearings, better, worse = self.tally(group)
                right = sum(each.in_use.is_right for each in own), sum(each.candidate.is_right for each in own)
                rows.append([group, *map(str, (bearings, len(own), *right, better, worse))])
        return rows

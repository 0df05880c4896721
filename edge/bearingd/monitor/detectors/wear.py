"""Wear: the part of a rise that is the bearing's. It is held, since damage does not heal when a spall wears smooth."""

from collections.abc import Mapping

from msgspec import Struct

from bearingd.config.asset import AssetConfig
from bearingd.messages import Cause
from bearingd.monitor.baseline.states import IDLING_DB
from bearingd.monitor.baseline.usual import FEWEST_WINDOWS
from bearingd.monitor.detectors.rise import AWAY_DB, BACK_DB, IMPACTS_DB, Rise
from bearingd.monitor.detectors.symptom import Symptom
from bearingd.monitor.detectors.szlmp import to_rise_db

WITHDRAWAL_SPANS = 60  # times the persistence: debris comes and goes, and a coast-down is over sooner

WARNING_ADVICE = "Plan to replace the bearing, and watch the trend. Check its lubricant, fit and alignment meanwhile."
ALARM_ADVICE = (
    "Replace the bearing at the first chance. Check its temperature and noise today. "
    "Afterwards, give the gateway the replaced command."
)


class RiseLimits(Struct, frozen=True):
    warning_db: float
    alarm_db: float

    @classmethod
    def of(cls, asset: AssetConfig) -> "RiseLimits":
        return cls(to_rise_db(asset.warning_hi), to_rise_db(asset.alarm_hi))


class Wear(Struct, kw_only=True):
    held_db: float = 0.0  # the rise that `hi` stands for
    lasting_db: float = 0.0  # the part that grew slowly or lasted a day, to which an excursion falls back
    before_db: float = 0.0  # the slow rise when the damage first showed
    calm_s: float = 0.0
    seen_in: int | None = None  # the operating state
    detail: str = ""
    cause: Cause = "bearing_like"

    def hold(self, rise: Rise, state: int, has_strikes: bool) -> None:
        if not rise.is_away:
            self.lasting_db = max(self.lasting_db, rise.level_db, self.held_db if rise.has_stayed else 0.0)
        if self.held_db < AWAY_DB:
            self.before_db = rise.slow_db
        if rise.level_db > self.held_db:
            is_struck = has_strikes or rise.has_impacts or rise.bursts_db >= IMPACTS_DB
            self.held_db = rise.level_db
            self.seen_in = state
            self.cause = "bearing_like" if is_struck else "broadband"
            self.detail = f"{str(rise).replace(' is ', ' rose ')}, {'with impacts' if is_struck else 'as noise'}"

    def forget_state(self, state: int) -> None:
        if self.seen_in == state:
            self.seen_in = None

    def withdraw(self, rise: Rise, state: int, limits: RiseLimits, wait_s: float, is_knocked: bool) -> None:
        """Once the machine has worked as it did then, and been back at its earlier level, for long enough.

        `is_knocked`: impacts are near their absolute limit, however seldom they come.
        """
        is_gone = rise.level_db < max(limits.warning_db - AWAY_DB, self.before_db + BACK_DB)
        target_db = max(rise.level_db, 0.0 if is_gone else self.lasting_db)
        if rise.is_away or is_knocked or target_db > self.held_db - BACK_DB:
            self.calm_s = 0.0
        elif self.seen_in in (state, None) and rise.median_db > -IDLING_DB:
            self.calm_s += min(rise.seconds, wait_s / FEWEST_WINDOWS)
        if self.calm_s >= wait_s:
            self.held_db = self.lasting_db = target_db
            self.calm_s = 0.0


def detect(wears: Mapping[str, Wear], limits: RiseLimits, clipping: bool) -> list[Symptom]:
    """While a sensor clips, the true rise is beyond its range, so a warning is an alarm."""
    worst = max(wears.values(), key=lambda wear: wear.held_db, default=None)
    if worst is None or not worst.held_db:
        return []
    warning_db = worst.held_db - limits.warning_db
    alarm_db = warning_db if clipping else worst.held_db - limits.alarm_db
    advice = ALARM_ADVICE if alarm_db >= 0 else WARNING_ADVICE
    return [Symptom("bearing", warning_db, alarm_db, worst.detail, advice, has_lasted=True, cause=worst.cause)]

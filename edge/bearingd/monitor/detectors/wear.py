"""The bearing's stage and health indicator. They are held, since damage does not heal when a spall wears smooth."""

import math
from collections.abc import Sequence

from msgspec import Struct, field

from bearingd.codes import STAGES
from bearingd.config.asset import AssetConfig
from bearingd.messages import DEFECTS, Cause, Diagnosis
from bearingd.monitor.baseline.duties import OperatingState
from bearingd.monitor.baseline.usual import FEWEST_WINDOWS
from bearingd.monitor.detectors.rise import Rise
from bearingd.monitor.detectors.symptom import NEVER, Symptom
from bearingd.monitor.detectors.szlmp import to_hi, to_onset_db
from bearingd.monitor.lasting import Lasting

SOUND, EARLY, DAMAGED, BADLY_DAMAGED, FAILING = range(len(STAGES))
FAILING_HI = 0.9  # 7.7 dB over all bands
CALM_S = 86400.0  # a bearing's own damage does not go quiet for this long, and a neighbour's ends with its repair
EARLIER_LEVEL_DB = 3.0
IDLING_DB = 6.0  # this far under that, a machine is idling or only being shaken, and proves nothing


class Wear(Struct, kw_only=True):
    stage: int = SOUND  # or from DAMAGED up
    level_db: float = 0.0  # the rise that `hi` stands for
    top_db: float = 0.0  # the most that impacts have raised the highest bands
    before_db: float = 0.0  # the severity that was usual until the bearing was blamed
    diagnosis: Diagnosis | None = None  # the last that showed strikes
    strikes: str = ""  # in words
    detail: str = ""  # the rise, in words
    cause: Cause = "bearing_like"
    working_db: dict[str, float] = {}  # by channel: the loudest baseline against which the damage has shown
    calm: Lasting = field(default_factory=Lasting)

    @property
    def is_damaged(self) -> bool:
        return self.stage >= DAMAGED

    def take_strikes(self, diagnosis: Diagnosis, reason: str, state: OperatingState | None) -> None:
        """A part whose lines have been seen is not forgotten when they blur."""
        was_seen = self.diagnosis and self.diagnosis.fault in DEFECTS and self.diagnosis.evidence
        if diagnosis.fault in DEFECTS or not was_seen:
            self.diagnosis = diagnosis
            self.strikes = reason
        self.cause = "bearing_like"
        self._show(state, {line.channel for line in diagnosis.evidence} or set(state.baselines if state else ()))

    def take_rise(self, rise: Rise, state: OperatingState, blames: bool) -> None:
        """One that is the bearing's. Without impacts a load may be part of it; with none ever, it counts half."""
        is_struck = rise.has_had_impacts or bool(self.strikes) or (self.is_damaged and self.cause == "bearing_like")
        level_db = rise.lowest.severity_db if rise.has_had_impacts else rise.lowest.unloaded_db
        level_db /= 1 if is_struck else 2
        if rise.has_impacts:  # their kurtosis counts only once they are known to be strikes
            self.top_db = max(self.top_db, rise.lowest.top_db, rise.lowest.onset_db if self.strikes else 0.0)
        if level_db > self.level_db or (blames and not self.is_damaged):
            self.level_db = max(self.level_db, level_db)
            self.cause = "bearing_like" if is_struck else "broadband"
            self.detail = f"{str(rise).replace(' is ', ' rose ')}, {'with impacts' if is_struck else 'as noise'}"
        if blames:
            self._show(state, {rise.channel})

    def advance(self, asset: AssetConfig, is_beyond_limits: bool) -> None:
        """`is_beyond_limits`: the strikes are over their absolute alarm limit, or clip the sensor."""
        if not self.is_damaged:
            self.top_db = 0.0
            return
        hi = to_hi(self.level_db)
        if hi >= max(FAILING_HI, asset.alarm_hi):
            self.stage = FAILING
        elif hi >= asset.alarm_hi or self.top_db >= to_onset_db(asset.alarm_hi) or is_beyond_limits:
            self.stage = max(self.stage, BADLY_DAMAGED)

    def has_passed(self, rises: Sequence[Rise], state: OperatingState) -> bool:
        """Takes a slot in which no damage showed. True after a day of them, at work and at the earlier level."""
        levels_db = {rise.channel: state.level_db(rise.channel) + rise.lowest.common_db for rise in rises}
        is_working = all(levels_db.get(name, -math.inf) > db - IDLING_DB for name, db in self.working_db.items())
        is_back = all(rise.lowest.severity_db < self.before_db + EARLIER_LEVEL_DB for rise in rises)
        seconds = min(rises[0].seconds, CALM_S / FEWEST_WINDOWS)
        return is_working and is_back and self.calm.add(1, seconds, CALM_S)

    def symptoms(self, limits: str = "") -> list[Symptom]:
        """`limits` words the absolute limit that the strikes have reached, if any."""
        if not self.is_damaged:
            return []
        reason = "; ".join(filter(None, [self.strikes, self.detail, limits]))
        alarm_db = 0.0 if self.stage >= BADLY_DAMAGED else NEVER
        advice = STAGES[self.stage].next_step
        return [Symptom("bearing", 0.0, alarm_db, reason, advice, has_lasted=True, cause=self.cause)]

    def _show(self, state: OperatingState | None, channels: set[str]) -> None:
        self.stage = max(self.stage, DAMAGED)
        self.calm = Lasting()
        if state is None:
            return
        for name in channels & state.baselines.keys():
            self.working_db[name] = max(self.working_db.get(name, -math.inf), state.level_db(name))

"""The speed and load that a machine works at, and how much louder a change of them may make it."""

import math

from msgspec import Struct

from bearingd.config.asset import AssetConfig

REACH = 0.6  # of a step either side of a state's centre: states overlap, so that a speed on the border does not flap
SPEED_LAW_DB = 60.0  # a decade: rolling and flow noise grow with up to the cube of speed
LOAD_STEP_DB = 3.0


class Allowance(Struct, frozen=True):
    """What a sound machine may add to the levels that it had at another speed or load."""

    level_db: float = 0.0
    impacts_db: float = 0.0  # the same knocks, further apart, have a higher kurtosis


class OperatingPoint(Struct, frozen=True, array_like=True):
    """None is not known, and matches any value."""

    rpm: float | None = None
    load: float | None = None

    def __str__(self) -> str:
        parts = [f"{self.rpm:.0f} rpm"] if self.rpm else []
        return ", ".join(parts + ([] if self.load is None else [f"load {self.load:g}"]))

    def steps_to(self, other: "OperatingPoint", asset: AssetConfig) -> float:
        speed_steps = math.log(self._speed_ratio(other)) / math.log1p(asset.speed_step_percent / 100)
        return max(abs(speed_steps), self._load_steps(other, asset))

    def allowance_to(self, other: "OperatingPoint", asset: AssetConfig) -> Allowance:
        decades = math.log10(self._speed_ratio(other))
        level_db = SPEED_LAW_DB * max(decades, 0) + LOAD_STEP_DB * self._load_steps(other, asset)
        return Allowance(level_db, 10 * max(-decades, 0))

    def completed_by(self, other: "OperatingPoint") -> "OperatingPoint":
        return OperatingPoint(self.rpm or other.rpm, other.load if self.load is None else self.load)

    def _speed_ratio(self, other: "OperatingPoint") -> float:
        return other.rpm / self.rpm if self.rpm and other.rpm else 1.0

    def _load_steps(self, other: "OperatingPoint", asset: AssetConfig) -> float:
        return 0.0 if self.load is None or other.load is None else abs(other.load - self.load) / asset.load_step

"""The speed and load that a machine works at."""

import math

from msgspec import Struct

from bearingd.config.asset import AssetConfig


class OperatingPoint(Struct, frozen=True, array_like=True):
    """None is not known, and matches any value."""

    rpm: float | None = None
    load: float | None = None

    def __str__(self) -> str:
        parts = [f"{self.rpm:.0f} rpm"] if self.rpm else []
        return ", ".join(parts + ([] if self.load is None else [f"load {self.load:g}"]))

    def decades_to(self, other: "OperatingPoint") -> float:
        """Of speed; negative if the other is slower."""
        return math.log10(other.rpm / self.rpm) if self.rpm and other.rpm else 0.0

    def load_steps_to(self, other: "OperatingPoint", asset: AssetConfig) -> float:
        return 0.0 if self.load is None or other.load is None else abs(other.load - self.load) / asset.load_step

    def steps_to(self, other: "OperatingPoint", asset: AssetConfig) -> float:
        speed_steps = self.decades_to(other) / math.log10(1 + asset.speed_step_percent / 100)
        return max(abs(speed_steps), self.load_steps_to(other, asset))

    def completed_by(self, other: "OperatingPoint") -> "OperatingPoint":
        return OperatingPoint(self.rpm or other.rpm, other.load if self.load is None else self.load)

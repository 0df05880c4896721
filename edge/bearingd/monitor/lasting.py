"""The monitor's one test of whether something has lasted: size times duration."""

from msgspec import Struct

ROUNDING = 1e-6


class Lasting(Struct, array_like=True):
    """It fills while something is seen and drains while it is not, so an interruption only costs its own length."""

    share: float = 0.0  # of what is needed

    def add(self, size: float, seconds: float, needed: float) -> bool:
        """True once the sum of size times seconds has reached `needed`. A negative size counts against it."""
        self.share = min(max(self.share + size * seconds / needed, 0.0), 1.0)
        return self.is_enough

    def count(self, is_seen: bool, seconds: float, needed_s: float) -> bool:
        """For what has no size."""
        return self.add(1.0 if is_seen else -1.0, seconds, needed_s)

    @property
    def is_enough(self) -> bool:
        return self.share >= 1 - ROUNDING

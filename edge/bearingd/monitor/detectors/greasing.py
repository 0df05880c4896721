"""What greasing did to the hiss of a bearing."""

import math
from collections.abc import Mapping

from msgspec import Struct

from bearingd.dsp.bands import BANDS
from bearingd.messages import Change
from bearingd.monitor.measure.channels import Channel
from bearingd.monitor.measure.levels import FLOOR

SPREAD_S = 120.0  # of running, for new grease to reach the raceways
AVERAGE_S = 10.0


class Greasing(Struct, kw_only=True):
    """The noise in the upper half of the spectrum, on the loudest channel, before and after `lubricated`."""

    level_db: float | None = None  # re 1 g RMS
    before_db: float | None = None
    wait_s: float = 0.0

    def begin(self) -> Change:
        self.before_db = self.level_db
        self.wait_s = SPREAD_S
        level = "not known yet" if self.level_db is None else _in_g(self.level_db)
        reason = f"lubricated: the high-frequency level is {level}, and is measured again after 2 min of running"
        return Change("lubrication", None, "before", reason)

    def follow(self, channels: Mapping[str, Channel], elapsed_s: float) -> list[Change]:
        now_db = max(map(_high_level_db, channels.values()))
        was_db = now_db if self.level_db is None else self.level_db
        self.level_db = was_db + (now_db - was_db) * min(elapsed_s / AVERAGE_S, 1)
        if self.wait_s <= 0:
            return []
        self.wait_s -= elapsed_s
        if self.wait_s > 0:
            return []
        reason = f"after lubrication the high-frequency level is {_in_g(self.level_db)}"
        if self.before_db is not None:
            reason += f", from {_in_g(self.before_db)} before: {self.level_db - self.before_db:+.0f} dB"
        return [Change("lubrication", "before", "after", reason)]


def _high_level_db(channel: Channel) -> float:
    powers = sum(10 ** (db / 10) for db in channel.levels[FLOOR][BANDS // 2 :].tolist())
    return 10 * math.log10(powers * channel.rate_hz / 2 / BANDS)


def _in_g(level_db: float) -> str:
    return f"{10 ** (level_db / 20):.2g} g"

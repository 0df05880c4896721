"""Absolute limits on velocity, impacts and temperature. They need no baseline, and no steady speed."""

from bisect import bisect_right
from collections.abc import Callable, Mapping

from bearingd.codes import STAGES
from bearingd.config.asset import AssetConfig
from bearingd.messages import Zone
from bearingd.monitor.detectors.symptom import DEADBAND_DB, NAMED_KINDS, SHAFT_KINDS, Symptom, over_db

# The borders A/B, B/C and C/D in mm/s: ISO 20816-3's groups, and ISO 10816-1's class I for machines under 15 kW.
ZONE_BORDERS: dict[tuple[int | str, str], tuple[float, float, float]] = {
    (1, "rigid"): (2.3, 4.5, 7.1),
    (1, "flexible"): (3.5, 7.1, 11.0),
    (2, "rigid"): (1.4, 2.8, 4.5),
    (2, "flexible"): (2.3, 4.5, 7.1),
    ("small", "rigid"): (0.71, 1.8, 4.5),
    ("small", "flexible"): (0.71, 1.8, 4.5),
}
ZONES: tuple[Zone, ...] = ("A", "B", "C", "D")

# Emerson's advisory and maintenance levels of peak acceleration (CSI 9420 manual), as our warning and alarm.
STRIKE_LIMITS_G = (6.0, 10.0)  # its defaults, for impacts that are known to be a defect's strikes
IMPACT_LIMITS_G = (10.0, 20.0)  # its "rule of tens", for any others
FULL_LIMITS_RPM = (900.0, 4000.0)
SLOWER_POWER, FASTER_POWER = 0.75, 0.5  # of the speed, outside that range
DEADBAND_C = 3.0

VELOCITY_ADVICE = "Inspect the machine's mounting, coupling and rotor, and take a spectrum to find the cause."
IMPACT_ADVICE = "Listen to the machine, and inspect the bearing, its fit and its lubricant."
TEMPERATURE_ADVICE = "Check the lubricant's amount and condition, the cooling and the load."


class Limits:
    def __init__(self, asset: AssetConfig) -> None:
        self._asset = asset
        self.zones_mm_s = ZONE_BORDERS[(asset.iso_group, asset.iso_support) if asset.iso_group else (1, "flexible")]
        self.velocity_mm_s = _with_own(self.zones_mm_s[1:], asset.velocity_warning_mm_s, asset.velocity_alarm_mm_s)

    def impacts_g(self, rpm: float | None, has_strikes: bool = False) -> tuple[float, float]:
        slowest, fastest = FULL_LIMITS_RPM
        rpm = rpm or slowest
        scale = min(rpm / slowest, 1) ** SLOWER_POWER * max(rpm / fastest, 1) ** FASTER_POWER
        warning, alarm = STRIKE_LIMITS_G if has_strikes else IMPACT_LIMITS_G
        return _with_own((warning * scale, alarm * scale), self._asset.impact_warning_g, self._asset.impact_alarm_g)

    def zone(self, mm_s: float) -> Zone:
        return ZONES[bisect_right(self.zones_mm_s, mm_s)]

    def velocity(self, channel: str, mm_s: float, describe_orders: Callable[[], str]) -> list[Symptom]:
        """`describe_orders` words the shaft's orders that carry the velocity, if any do."""
        warning, alarm = self.velocity_mm_s
        if over_db(mm_s, warning) < -DEADBAND_DB:
            return []
        reason = f"velocity is {mm_s:.1f} mm/s on {channel}, {_against(mm_s, warning, alarm)}"
        reason += f", with {orders}" if (orders := describe_orders()) else ""
        excess = over_db(mm_s, warning), over_db(mm_s, alarm)
        return [Symptom("vibration", *excess, reason, VELOCITY_ADVICE, channel, explained_by=SHAFT_KINDS)]

    def impacts(self, impacts_g: Mapping[str, float], rpm: float | None, has_strikes: bool) -> list[Symptom]:
        channel = max(impacts_g, key=impacts_g.__getitem__)
        impact_g = impacts_g[channel]
        warning, alarm = self.impacts_g(rpm, has_strikes)
        if over_db(impact_g, warning) < -DEADBAND_DB:
            return []
        reason = f"impacts reach {impact_g:.3g} g on {channel}, {_against(impact_g, warning, alarm)}"
        excess = over_db(impact_g, warning), over_db(impact_g, alarm)
        if has_strikes:
            advice = STAGES[3 if impact_g >= alarm else 2].next_step
            return [Symptom("bearing", *excess, reason, advice, channel, cause="bearing_like")]
        return [Symptom("vibration", *excess, reason, IMPACT_ADVICE, channel, explained_by=NAMED_KINDS)]

    def temperature(self, celsius: float) -> list[Symptom]:
        warning, alarm = self._asset.temperature_warning_c, self._asset.temperature_alarm_c
        excess = [(celsius - limit) * DEADBAND_DB / DEADBAND_C for limit in (warning, alarm)]
        reason = f"the bearing is at {celsius:.0f} °C, {_against(celsius, warning, alarm)}"
        return [Symptom("temperature", excess[0], excess[1], reason, TEMPERATURE_ADVICE)]


def zone_standard(borders_mm_s: tuple[float, float, float]) -> str:
    return "ISO 10816-1 class I" if borders_mm_s == ZONE_BORDERS["small", "rigid"] else "ISO 20816-3"


def _against(value: float, warning: float, alarm: float) -> str:
    if value < warning:
        return f"just back under the limit of {warning:.3g}"
    return f"over the limit of {alarm if value >= alarm else warning:.3g}"


def _with_own(defaults: tuple[float, float], warning: float | None, alarm: float | None) -> tuple[float, float]:
    """A user's own limits. Where only one is given, the other default gives way to it."""
    warning = warning or min(defaults[0], alarm or defaults[0])
    return warning, alarm or max(defaults[1], warning * defaults[1] / defaults[0])

"""The figures that stand beside every verdict, and the defect lines that it rests on."""

from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from bearingd.bearings import Bearing, Orders
from bearingd.codes import STAGES
from bearingd.messages import DEFECTS, Evidence, Health, Strikes
from bearingd.web.verdict import Verdict, fault_name, has_credible_speed
from bearingd.web.view import Inspection
from bearingd.web.wording import duration, figure, words

if TYPE_CHECKING:
    from bearingd.monitor.outlook import Outlook

SAME_SPEED = 0.02  # a cage slips by this much, so a smaller change of speed tells nothing of where a line is
SLIP = 0.05  # a motor runs this near its nameplate's speed
LINES = {  # by defect: the name of its line, and the field with its level
    "cage": ("FTF", "ftf_g"),
    "outer_race": ("BPFO", "bpfo_g"),
    "rolling_element": ("2×BSF", "bsf_g"),
    "inner_race": ("BPFI", "bpfi_g"),
}
SPEED_SOURCES = {
    "signal": "from the plant's signal",
    "tachometer": "from the tachometer",
    "vibration": "measured in the vibration",
    "nominal": "as stated, not confirmed",
}
LEVELS = {  # the columns of the table of sensors
    "rms_g": "RMS, g",
    "peak_g": "Peak, g",
    "impact_g": "Impacts, g",
    "kurtosis": "Kurtosis",
    "velocity_mm_s": "Velocity, mm/s",
    "velocity_1x_mm_s": "1×, mm/s",
    "velocity_2x_mm_s": "2×, mm/s",
}


class Fact(NamedTuple):
    label: str
    value: str
    unit: str = ""
    detail: str = ""
    judged: bool = False  # a result of the last judgement, and so as old as that


class CitedLines(NamedTuple):
    """A diagnosis's evidence, with its frequencies as they are at `rpm`."""

    lines: tuple[Evidence, ...]
    strikes: Strikes | None
    rpm: float | None
    moved: bool  # whether the speed has changed since they were found


def facts(said: Verdict, outlook: "Outlook | None") -> list[Fact]:
    """`outlook` is None where only the message is at hand."""
    health = said.health
    found = [_indicator(health)]
    if health.stage is not None:
        found.append(Fact("Stage", str(health.stage), f"of {len(STAGES) - 1}", stage_words(health), judged=True))
    found += [_defect(health), _velocity(said, outlook), _speed(said)]
    if outlook:
        found += list(map(_bearing, outlook.bearings)) or [Fact("Bearing", "Not given", detail="no orders")]
    if health.temperature_c is not None:
        found.append(Fact("Temperature", f"{health.temperature_c:.0f}", "°C"))
    if life := health.remaining_life:
        interval = f"{figure(life.low_hours)} to {figure(life.high_hours)} running hours"
        found.append(Fact("Remaining life", figure(life.hours), "h", interval, judged=True))
    return found


def stage_words(health: Health) -> str:
    state = STAGES[health.stage or 0].words
    if not (days := health.doubling_days):
        return state
    time = f"{days:.0f} days" if days >= 2 else duration(days * 86400)
    return f"{state}, doubling in {time} of running"


def highest(health: Health, level: str) -> float | None:
    """One of a ChannelReading's levels, from the sensor at which it is highest."""
    values = (getattr(reading, level) for reading in health.channels.values())
    return max((value for value in values if value is not None), default=None)


def strongest_sensor(health: Health) -> str | None:
    """Where the named defect's lines are strongest, among several sensors."""
    if health.fault not in LINES or len(health.channels) < 2:
        return None
    levels = {name: getattr(reading, LINES[health.fault][1]) or 0.0 for name, reading in health.channels.items()}
    if any(levels.values()):
        return max(levels, key=levels.__getitem__)
    return max(health.evidence, key=lambda line: line.height_db).channel if health.evidence else None


def line_orders(orders: Orders) -> dict[str, float]:
    """The multiples of shaft speed at which each defect strikes."""
    return {"FTF": orders.ftf, "BPFO": orders.bpfo, "2×BSF": 2 * orders.bsf, "BPFI": orders.bpfi}


def cited_lines(inspection: Inspection) -> CitedLines:
    """At the present speed while the machine runs, since that is where the charts show them."""
    health = inspection.health
    found_rpm = inspection.outlook.evidence_rpm
    if not (found_rpm and health.rpm and health.status == "running" and has_credible_speed(health)):
        return CitedLines(health.evidence, health.strikes, found_rpm, moved=False)
    scale = abs(health.rpm) / found_rpm
    if abs(scale - 1) <= SAME_SPEED:
        return CitedLines(health.evidence, health.strikes, found_rpm, moved=False)
    lines = tuple(
        replace(line, expected_hz=scale * line.expected_hz, found_hz=scale * line.found_hz) for line in health.evidence
    )
    strikes = health.strikes and replace(health.strikes, rate_hz=scale * health.strikes.rate_hz)
    return CitedLines(lines, strikes, abs(health.rpm), moved=True)


def describe_strikes(strikes: Strikes) -> str:
    order = f", {strikes.order:.2f} times the shaft's speed" if strikes.order else ""
    text = f"Steady strikes at {strikes.rate_hz:.1f} Hz{order}."
    if strikes.suggests:
        text += f" Their sidebands suggest: {words(strikes.suggests)}."
    if strikes.bearings:
        text += f" Catalogue bearings that fit: {', '.join(strikes.bearings)}."
    return text


def _indicator(health: Health) -> Fact:
    if health.hi is None:
        return Fact("Health indicator", "–", detail="no baseline")
    settling = "; baseline provisional" if health.baseline == "provisional" else ""
    return Fact("Health indicator", f"{health.hi:.2f}", detail=f"0 as learned, 1 failed{settling}", judged=True)


def _defect(health: Health) -> Fact:
    if health.unknown_because == "low_bandwidth":
        return Fact("Defect", "Not judged")
    details = [f"in {health.bearing}"] if health.bearing and health.fault in DEFECTS else []
    if health.confidence is not None and health.fault != "unknown":
        details.append(f"confidence {min(health.confidence, 0.99):.0%}")
    if sensor := strongest_sensor(health):
        details.append(f"strongest on {sensor}")
    name = words(health.fault).capitalize() if health.fault in (*DEFECTS, "unidentified") else fault_name(health.fault)
    return Fact("Defect", name, detail=", ".join(details), judged=True)


def _velocity(said: Verdict, outlook: "Outlook | None") -> Fact:
    velocity = highest(said.health, "velocity_mm_s")
    if velocity is None:
        return Fact("Velocity", "–")
    if said.health.status == "stopped":
        return Fact("Velocity", figure(velocity), "mm/s", "at rest")
    zone = said.health.velocity_zone
    details = [f"{_standard(outlook)} zone {zone}" if zone else "RMS"]
    if said.recorded:
        details.append("whole recording")
    return Fact("Velocity", figure(velocity), "mm/s", ", ".join(details))


def _standard(outlook: "Outlook | None") -> str:
    if not (outlook and outlook.velocity_zones_mm_s):
        return "ISO"
    from bearingd.monitor.detectors.limits import zone_standard  # the overview has no outlook, and loads no monitor

    return zone_standard(outlook.velocity_zones_mm_s)


def _speed(said: Verdict) -> Fact:
    health = said.health
    if health.status == "stopped":
        return Fact("Speed", "Stopped")
    if health.rpm is None:
        return Fact("Speed", "Not known")
    details = [SPEED_SOURCES.get(health.rpm_source or "", "")]
    given = said.recorded.given_rpm if said.recorded else ()
    if given and not given[0] * (1 - SLIP) <= health.rpm <= given[-1] * (1 + SLIP):
        details.append(f"{' to '.join(f'{rpm:,.0f}' for rpm in given)} rpm was given")
    if health.rpm_found:
        details.append(f"the lines also fit {health.rpm_found:,.0f} rpm")
    return Fact("Speed", f"{health.rpm:,.0f}", "rpm", "; ".join(filter(None, details)))


def _bearing(bearing: Bearing) -> Fact:
    if bearing.orders is None:
        detail = "its orders follow from its size, within a range" if bearing.is_known else "its orders are not known"
        return Fact("Bearing", bearing.name or "", detail=detail)
    orders = ", ".join(f"{name}\N{NO-BREAK SPACE}{order:.3f}" for name, order in line_orders(bearing.orders).items())
    return Fact("Bearing", bearing.name or "By its orders", detail=orders)

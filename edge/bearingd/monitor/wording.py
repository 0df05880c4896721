"""Sentences for a technician."""

from bearingd.messages import Maturity, Quality

QUALITIES: dict[Quality, str] = {
    "good": "is working",
    "settling": "is still settling after power-up",
    "loose": "has lost its high frequencies, as a loose sensor does",
    "clipped": "is clipping: the vibration exceeds its range, or a connector is loose",
    "flat": "hears nothing: it may be unplugged or off its mount",
    "stuck": "is stuck at one value",
    "non_finite": "sends values that are not numbers",
    "garbled": "gives nothing that can be judged",
    "no_data": "sends no data",
}
MATURITIES: dict[Maturity, str] = {
    "learning": "being learned",
    "provisional": "learned, and may still gain operating states",
    "settled": "settled",
}


def duration(seconds: float) -> str:
    for unit, length_s in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:.0f} {unit}"
    return f"{seconds:.0f} s"

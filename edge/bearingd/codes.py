"""The integer that stands for each word of an enumeration, in Sparkplug and Modbus.

Alarm tags and PLC programs rely on these: add to them, never change them.
"""

from typing import NamedTuple

OTHER = 99  # a site model's own label

# By the path of the field, less the name of any channel, source or kind of finding.
CODES: dict[str, dict[str, int]] = {
    "status": {"running": 0, "stopped": 1, "sensor_fault": 2, "no_data": 3},
    "condition": {"learning": 0, "ok": 1, "warning": 2, "alarm": 3},
    "finding/severity": {"none": 0, "warning": 2, "alarm": 3},
    "finding/kind": {
        "none": 0,
        "bearing": 1,
        "lubrication": 2,
        "unbalance": 3,
        "misalignment": 4,
        "looseness": 5,
        "gear": 6,
        "flow": 7,
        "vibration": 8,
        "temperature": 9,
        "sensor": 10,
        "unwatched": 11,
    },
    "velocity_condition": {"ok": 1, "warning": 2, "alarm": 3},
    "velocity_zone": {"A": 1, "B": 2, "C": 3, "D": 4},
    "fault": {
        "normal": 0,
        "inner_race": 1,
        "outer_race": 2,
        "rolling_element": 3,
        "cage": 4,
        "unknown": 5,
        "unidentified": 6,
    },
    "cause": {"bearing_like": 1, "broadband": 2, "tonal": 3},
    "baseline": {"learning": 0, "provisional": 1, "settled": 2},
    "rpm_source": {"signal": 1, "tachometer": 2, "vibration": 3, "nominal": 4},
    "unknown_because": {
        "no_speed": 1,
        "no_geometry": 2,
        "too_little_data": 3,
        "unfamiliar": 4,
        "inconclusive": 5,
        "low_bandwidth": 6,
    },
    "channels/quality": {
        "good": 0,
        "settling": 1,
        "clipped": 2,
        "flat": 3,
        "stuck": 4,
        "non_finite": 5,
        "garbled": 6,
        "no_data": 7,
        "loose": 8,
    },
    "sources/status": {"streaming": 0, "opening": 1, "silent": 2, "garbled": 3, "mismatch": 4, "failed": 5},
}


class Stage(NamedTuple):
    words: str
    next_step: str


# By the message's `stage`.
STAGES = (
    Stage("no damage", ""),
    Stage("early signs", "Watch it."),
    Stage("damaged", "Order a spare, and plan the change."),
    Stage("badly damaged", "Change it at the first planned stop."),
    Stage("failing", "Stop it as soon as is safe."),
)


def code(enumeration: str, word: str) -> int:
    return CODES[enumeration].get(word, OTHER)

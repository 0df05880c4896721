"""The calibration that Digiducer's USB sensors carry in their name, and that its programs copy into a WAV file."""

import re
from typing import NamedTuple

# The model, a format digit, the serial number, and then a number for each input.
_CALIBRATION = re.compile(
    r"\b(?:333D|485B|633A|SDC0)\w\w +(?:\d{6} +)?(?:1\d{6}(?P<g>\d{10})|(?P<format>[23])\d{6}(?P<volts>\d{14}))"
)
G_AT_UNIT_CALIBRATION = 855400.0  # 2**23 counts over 9.80665 m/s2
VOLTS_AT_UNIT_CALIBRATION = {"2": 2.0**23, "3": 2.0**23 / 20}  # by format digit; 3 is calibrated at 50 mV


class Calibration(NamedTuple):
    unit: str  # "g" or "V"
    full_scales: tuple[float, float]  # of each input, at a sample of 1.0


def find_calibration(text: str) -> Calibration | None:
    if not (found := _CALIBRATION.search(text)):
        return None
    digits = found["volts"] or found["g"]
    first, second = int(digits[: len(digits) // 2]), int(digits[len(digits) // 2 :])
    unit = VOLTS_AT_UNIT_CALIBRATION[found["format"]] if found["volts"] else G_AT_UNIT_CALIBRATION
    return Calibration("V" if found["volts"] else "g", (unit / first, unit / second)) if first and second else None

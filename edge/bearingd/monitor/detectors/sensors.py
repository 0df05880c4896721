"""The monitor's own blindness: channels that cannot be used, and a machine that runs without being judged."""

from collections.abc import Collection, Mapping

from bearingd.messages import Quality
from bearingd.monitor.detectors.symptom import NEVER, Symptom
from bearingd.monitor.lasting import Lasting
from bearingd.monitor.wording import QUALITIES

UNWATCHED_S = 900.0
SENSOR_ADVICE = "Check the sensor's mount, cable and range. After changing a sensor, give the sensor_replaced command."
SPEED_ADVICE = "Check the speed sensor, its target and its wiring. Meanwhile the speed is taken from the vibration."
UNWATCHED_ADVICE = "Restore the sensors, their link or the missing signal: until then a fault would go unseen."


def detect(qualities: Mapping[str, Quality], judged: Collection[str]) -> list[Symptom]:
    faults = [f"{name} {QUALITIES[quality]}" for name, quality in qualities.items() if name not in judged]
    return [Symptom("sensor", 0.0, NEVER, "; ".join(faults), SENSOR_ADVICE)] if faults else []


def speed(fault: str) -> list[Symptom]:
    return [Symptom("sensor", 0.0, NEVER, fault, SPEED_ADVICE)] if fault else []


def unwatched(lasting: Lasting, why: str, elapsed_s: float) -> list[Symptom]:
    """`why` is empty if the window was judged, which soon makes up for a gap."""
    if not lasting.add(1 if why else -10, min(elapsed_s, UNWATCHED_S / 3), UNWATCHED_S):
        return []
    return [Symptom("unwatched", 0.0, NEVER, f"the machine is not being judged: {why}", UNWATCHED_ADVICE, "", True)]

"""The words of a verdict. verdict.py chooses among them."""

from typing import NamedTuple


class Unchecked(NamedTuple):
    """Why defects could not be looked for, and the next step."""

    because: str
    for_gateway: str
    for_recording: str


class SensorTrouble(NamedTuple):
    symptom: str
    step: str


# Worst first. A bearing that nobody can see ranks above one that is known to be sound.
STATES = {
    "alarm": "Alarm",
    "warning": "Warning",
    "recheck": "Recheck",
    "offline": "Gateway offline",
    "silent": "Not heard",
    "sensor_fault": "Sensor fault",
    "no_data": "No data",
    "early": "Early signs",
    "undecided": "No verdict",
    "partial": "Partly checked",
    "maintenance": "Maintenance",
    "learning": "Learning",
    "stopped": "Stopped",
    "clear": "No defect found",
    "ok": "OK",
}

HEADLINES = {
    "offline": "The present state is not known",
    "silent": "The present state is not known",
    "sensor_fault": "No sensor gives a usable signal",
    "no_data": "No samples are arriving",
    "early": "The bearing shows early signs, but no damage yet",
    "undecided": "This recording does not settle the bearing's state",
    "partial": "Nothing found, but not everything was checked",
    "maintenance": "Judgement is on hold",
    "learning": "Learning what is normal for this machine",
    "stopped": "The machine is stopped",
    "clear": "No defect lines, and the levels are within their limits",
    "ok": "No sign of damage",
}

FAULTS = {
    "inner_race": "Inner-race defect",
    "outer_race": "Outer-race defect",
    "rolling_element": "Rolling-element defect",
    "cage": "Cage defect",
    "unidentified": "Unidentified defect",
}

TITLES = {
    "bearing": "Bearing damage",
    "lubrication": "Poor lubrication",
    "unbalance": "Unbalance",
    "misalignment": "Misalignment",
    "looseness": "Looseness",
    "gear": "Gear damage",
    "flow": "Cavitation or flow noise",
    "vibration": "High or rising vibration",
    "temperature": "High temperature",
    "sensor": "Faulty sensor",
    "unwatched": "Running unwatched",
}

TELL_THE_GATEWAY = "After the change, give the gateway the replaced command."
RECORD_AGAIN = "Record again for longer, at a steady speed, with the sensor fixed to the bearing's housing."
UNCHECKED = {
    "no_speed": Unchecked(
        "the shaft speed is not known",
        "If this asset has a speed signal or a tachometer, find out why it is silent. If it has neither, set its rpm.",
        "Analyse again with --rpm.",
    ),
    "unconfirmed_speed": Unchecked(
        "the stated speed could not be confirmed in the vibration",
        "Check the asset's rpm against the shaft, or give it a speed signal or a tachometer.",
        "Check the speed on the machine, and record again for longer or with a tachometer.",
    ),
    "two_speeds": Unchecked(
        "two speeds fit the vibration",
        "Measure the shaft's speed, and correct the asset's rpm or give it a speed signal or a tachometer.",
        "Measure the shaft's speed, and analyse again with that --rpm or with a tachometer.",
    ),
    "no_geometry": Unchecked(
        "the bearing's defect orders are not known",
        "Give this asset a bearing of the catalogue, or its orders.",
        "Analyse again with a --bearing of the catalogue, or with --orders.",
    ),
    "low_bandwidth": Unchecked(
        "the signal does not reach the high frequencies at which a bearing rings",
        "To judge the bearing, sample acceleration at 4 kHz or more.",
        "To judge the bearing, record acceleration at 4 kHz or more, and better 12 kHz.",
    ),
    "too_little_data": Unchecked("there is too little data", "", RECORD_AGAIN),
    "unfamiliar": Unchecked("the signal is unlike any that the classifier was trained on", "", RECORD_AGAIN),
    "inconclusive": Unchecked("the evidence is inconclusive", "", RECORD_AGAIN),
}

SENSOR_TROUBLES = {
    "settling": SensorTrouble("is still settling", ""),
    "clipped": SensorTrouble("is clipping", "Fit a sensor with a wider range, or lower its gain."),
    "loose": SensorTrouble("has lost its high frequencies", "Check that the sensor is tight on its mount."),
    "flat": SensorTrouble("shows no signal", "Check the sensor's cable, connector and supply."),
    "stuck": SensorTrouble("repeats one value", "Check the sensor's cable and its converter."),
    "non_finite": SensorTrouble("gives values that are not numbers", "Check the sensor's source."),
    "garbled": SensorTrouble(
        "gives nothing that can be judged",
        "Compare the source's settings with what the device sends: bearingd check names the difference.",
    ),
    "no_data": SensorTrouble("sends nothing", "Check that the sensor's device is connected and powered."),
}

# Whether the fitter agreed with what was said of a past bearing.
VERDICTS = {
    "confirmed": "Confirmed",
    "other_part": "Confirmed, in another part",
    "false_warning": "False warning",
    "missed": "Missed",
    "sound": "Sound",
}

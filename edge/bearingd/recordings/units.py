"""Units as people spell them, and where they write them."""

import re
import unicodedata
from functools import lru_cache

G_M_S2 = 9.80665

ACCELERATIONS_G = {
    "g": 1.0,
    "mg": 1e-3,
    "ug": 1e-6,
    "m/s2": 1 / G_M_S2,
    "cm/s2": 0.01 / G_M_S2,
    "mm/s2": 0.001 / G_M_S2,
    "um/s2": 1e-6 / G_M_S2,
    "in/s2": 0.0254 / G_M_S2,
    "ft/s2": 0.3048 / G_M_S2,
}
VELOCITIES_M_S = {"m/s": 1.0, "cm/s": 0.01, "mm/s": 1e-3, "um/s": 1e-6, "in/s": 0.0254}
VOLTAGES_MV = {"V": 1000.0, "mV": 1.0, "uV": 1e-3}
COUNTS = "counts"
FULL_SCALE = "fullscale"  # sound samples, from -1 to 1
DURATIONS_S = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
RATES_HZ = {"Hz": 1.0, "kHz": 1e3, "MHz": 1e6}
SPEEDS_RPM = {"rpm": 1.0, "Hz": 60.0}

# What else a logger records beside vibration.
_OTHER_QUANTITIES = {
    "temperature": "°C °F C F K",
    "current": "A mA kA",
    "force": "N kN lbf kgf",
    "torque": "Nm kNm",
    "power": "W kW",
    "pressure": "Pa hPa kPa MPa bar mbar psi",
    "displacement": "m cm mm um mil mils in",
    "strain": "ue strain ustrain",
    "an angle": "° deg rad",
    "a rate of turn": "°/s deg/s dps rad/s",
    "a magnetic field": "uT mT gauss",
    "a level or ratio": "dB dBA % %RH",
    "speed": "rpm Hz",
}
QUANTITIES = {unit: quantity for quantity, listed in _OTHER_QUANTITIES.items() for unit in listed.split()}

_ALL = (*ACCELERATIONS_G, *VELOCITIES_M_S, *VOLTAGES_MV, COUNTS, FULL_SCALE, *DURATIONS_S, *RATES_HZ, *QUANTITIES)
_KNOWN = {unit.lower(): unit for unit in _ALL}
_SPELLINGS = [
    (r"(?<=.)[\s_,(-]*(0-(pk|p)|pk-pk|p-p|pk|peak|rms)\)?$", ""),  # a waveform's samples are the same whichever is said
    (r"[\s^*·.'_()\[\]{}]", ""),
    ("μ|micro", "u"),
    ("milli", "m"),
    ("nano", "n"),
    ("sec(ond)?s?", "s"),
    ("met(er|re)s?", "m"),
    ("inch(es)?", "in"),
    ("amp(ere)?s?$", "a"),
    ("(?<=.)per(?=.)|(?<=m)p(?=s)", "/"),
    ("/s/s$|/?s-2$|/ss$|/?s2$|/ssquared$", "/s2"),
    ("(?<=[mn])s-1$", "/s"),
    ("^(g-?s|gn|g-force)$", "g"),
    ("^mss$", "m/s2"),
    ("^gal$", "cm/s2"),
    ("^ips$", "in/s"),
    ("^uns?$", "um"),  # microns
    ("volts?$", "v"),
    ("^newtons?$", "n"),
    ("^(deg(rees?)?c(elsius)?|celsius)$", "°c"),
    ("^deg(rees?)?f$", "°f"),
    ("^uε$", "ue"),
    ("^(count|lsb|adc|digits?)$", COUNTS),
    ("^minutes?$", "min"),
    ("^hours?$", "h"),
    ("^days?$", "d"),
    ("^((1|r|u|rev)/min|min-1|cpm)$", "rpm"),
    ("^(sa?|samples)/s$|^sps$|^rps$|^rev/s$", "hz"),
    ("^ksa?/s$|^ksps$", "khz"),
    ("^msa?/s$", "mhz"),
]
_IN_BRACKETS = re.compile(r"\s*[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]")
_AFTER_A_NAME = [
    re.compile(r"(.+?)[_ ]([cm]?m[_ ]s\^?2?)"),
    re.compile(r"(.+?)(?: in | / |[_ ]+)([^\s_]+(?: (?:pk|peak|rms))?)"),
    re.compile(r"([^/\s]+)/(\S+)"),
]
# Short words in brackets that say where a sensor is, or what was done to its signal.
_NOT_UNITS = re.compile(
    r"[xyzhrt]|[a-z]{0,4}\d\d*[xyzhva]?(?<!s2)|n?d[es]|fe|ba|[io]b|ac|dc|hor\w*|ver\w*|ax\w*|rad\w+|tan\w*|lat\w*|"
    r"(in|out)board|top|base|side|left|right|rear|front|motor|pump|fan|drive|gear\w*|raw|filt\w*|iepe|icp|mems|utc"
)


@lru_cache(maxsize=1024)
def known_unit(text: str) -> str | None:
    """Our spelling of the unit, if it is one that we know."""
    unit = unicodedata.normalize("NFKC", text).lower().replace("−", "-").strip()
    for pattern, spelling in _SPELLINGS:
        unit = re.sub(pattern, spelling, unit)
    return _KNOWN.get(unit)


def stated_unit(text: str) -> str | None:
    """From a field that is meant for a unit: our spelling, or the text itself if the unit is unknown."""
    text = text.strip(" ()[]\0")
    return None if text.lower() in ("", "-", "none", "n/a") else known_unit(text) or text[:40]


def likely_unit(text: str) -> str | None:
    """From a place where people write units and also remarks: "m/s² pk" and "furlongs", but not "drive end"."""
    text = text.strip()
    if _NOT_UNITS.fullmatch(text.lower()) and text not in ("h", "ms2"):
        return None
    words = text.split()
    is_symbol = len(words) == 1 and not (len(text) > 4 and text.istitle())
    has_unit = any(known_unit(word) in ACCELERATIONS_G for word in words)
    return stated_unit(text) if known_unit(text) or is_symbol or has_unit else None


def split_unit(heading: str) -> tuple[str, str | None]:
    """The name and the unit in a heading like "X (m/s²)", "X [g]" or "time_ms". The unit may be an unknown one."""
    heading = unicodedata.normalize("NFKC", heading).strip()
    brackets = [(match, unit) for match in _IN_BRACKETS.finditer(heading) if (unit := likely_unit(match[1]))]
    if brackets:
        match, unit = max(reversed(brackets), key=lambda found: found[1] in _ALL)
        return (heading[: match.start()] + heading[match.end() :]).strip(), unit
    if "/" in heading and (unit := known_unit(heading)):
        return heading, unit
    for pattern in _AFTER_A_NAME:
        if found := pattern.fullmatch(heading):
            text = re.sub(r"(?<=m)[_ ](?=s)", "/", found[2])
            # In "motor_V", "phase_A" and "pump in", the ending is a direction or a position.
            is_position = (len(text) == 1 and text.lower() not in "gs") or text.lower() == "in"
            if (unit := known_unit(text)) and not is_position:
                return found[1], unit
    return heading, None

"""The one table that says what a rise is: damage to the bearing, or which other trouble."""

from typing import Literal, NamedTuple

from msgspec import Struct

from bearingd.messages import Cause, FindingKind
from bearingd.monitor.baseline.states import IMPACTS_DB
from bearingd.monitor.detectors.rise import Rise, in_khz
from bearingd.monitor.detectors.symptom import NAMED_KINDS, NEVER, Symptom

Verdict = Literal["damage", "knocks", "impacts", "flow", "lubrication", "tone", "noise"]

KNOCKING_SHARE = 0.5
BURSTS_DB = 3.0  # of kurtosis in every upper quarter; a bearing's irregular impacts ring one or two resonances
RANDOM_DB = -20.0  # the envelope's depth in 1 Hz between its lines: strikes, which keep time, leave less there
HARD_DB = 12.0  # impacts that raise the highest bands this far are damage, even with no rhythm
WRECKED_DB = 16.0  # and so are bursts that keep time and raise nearly all bands this far


class Circumstances(Struct, frozen=True, kw_only=True):
    """What else is known of the channel that has risen."""

    has_strikes: bool  # a defect's steady strikes are being heard
    can_time_strikes: bool  # False in snapshots too short to show a rhythm
    is_damaged: bool  # the bearing has been blamed already
    is_growing: bool  # the rise has gone on growing for a day or more
    is_shaken: bool  # a trouble of the shaft is over its alarm limit, which rattles every band


def cause_of(rise: Rise, known: Circumstances) -> Verdict:
    """The first line that fits."""
    lowest = rise.lowest
    is_suspect = known.has_strikes or known.is_damaged
    if lowest.knocking >= KNOCKING_SHARE or (known.is_shaken and not known.has_strikes):
        return "knocks"
    if known.can_time_strikes and _is_bursts(rise):
        is_random = (lowest.randomness_db + rise.highest.randomness_db) / 2 >= RANDOM_DB
        return "damage" if (is_suspect or lowest.common_db >= WRECKED_DB) and not is_random else "flow"
    if rise.has_impacts:
        return "damage" if is_suspect or not known.can_time_strikes or lowest.onset_db >= HARD_DB else "impacts"
    if rise.has_had_impacts and not known.can_time_strikes and (is_suspect or lowest.onset_db >= HARD_DB):
        return "damage"
    if lowest.tone_db > max(lowest.onset_db, 0):
        return "tone"
    if rise.is_high_only:
        return "lubrication"
    return "damage" if is_suspect or known.is_growing else "noise"


def _is_bursts(rise: Rise) -> bool:
    """They come and go, so their peaks count. Faint ones do if no quarter has them twice as much as another."""
    least_db = min(max(rise.highest.impacts_db / 2, IMPACTS_DB), BURSTS_DB)
    return rise.has_impacts and rise.highest.wide_impacts_db >= least_db


class Trouble(NamedTuple):
    kind: FindingKind
    words: str
    advice: str
    is_slow: bool  # a hose or a passing load does the same, so it must outlast them
    cause: Cause = "broadband"


CHANGE_ADVICE = (
    "Find what has changed in the process or nearby. If it is harmless, give the gateway the accept command."
)
FLOW_ADVICE = (
    "Check for cavitation or entrained air: the suction pressure, strainer, valves and liquid level. "
    "If nothing flows here, look for a rub or a loose part."
)
DRY_ADVICE = (
    "Lubricate the bearing. If the level does not fall within minutes, suspect early wear. "
    "A gateway's lubricated command reports the level before and after."
)
TROUBLES: dict[Verdict, Trouble] = {
    "knocks": Trouble("vibration", "knocks in step with a shaft", CHANGE_ADVICE, False),
    "impacts": Trouble("vibration", "irregular impacts", CHANGE_ADVICE, False),
    "flow": Trouble("flow", "random bursts", FLOW_ADVICE, True),
    "lubrication": Trouble("lubrication", "a high-frequency hiss", DRY_ADVICE, True),
    "tone": Trouble("vibration", "a new tone", CHANGE_ADVICE, True, "tonal"),
    "noise": Trouble("vibration", "a broadband rise", CHANGE_ADVICE, True),
}


def symptom(verdict: Verdict, rise: Rise, over_db: float) -> Symptom:
    """Of any verdict but damage."""
    trouble = TROUBLES[verdict]
    where = f" at {in_khz(rise.tone_hz)} on {rise.channel}" if verdict == "tone" else f": {rise}"
    explained_by = NAMED_KINDS if trouble.kind == "vibration" else ()
    reason = trouble.words + where
    return Symptom(
        trouble.kind, over_db, NEVER, reason, trouble.advice, rise.channel, True, explained_by, trouble.cause
    )

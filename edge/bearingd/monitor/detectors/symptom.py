"""What a detector returns."""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

from bearingd.messages import Cause, FindingKind

DEADBAND_DB = 1.5  # an alarm clears this far under its limit; a detector need not report what is lower still
NEVER = -math.inf
SHAFT_KINDS: tuple[FindingKind, ...] = ("unbalance", "misalignment", "looseness", "gear")
NAMED_KINDS: tuple[FindingKind, ...] = ("bearing", "lubrication", "flow", *SHAFT_KINDS)


class Symptom(Struct, frozen=True, array_like=True):
    """One measure against its limits, now. Detectors do not debounce: the alarms do."""

    kind: FindingKind
    warning_db: float  # how far it stands over its warning limit; negative when under
    alarm_db: float  # the same for its alarm limit; minus infinity if it never alarms
    reason: str  # what was measured and where, in lower case and with no duration: the finding has its `since`
    advice: str  # the next step, as whole sentences
    channel: str = ""  # while this channel cannot be judged, the alarm holds
    has_lasted: bool = False  # the measure itself spans the persistence time, so its alarm needs no on-delay
    explained_by: tuple[FindingKind, ...] = ()  # it is not shown beside a finding of these kinds that is as severe
    cause: Cause | None = None


Symptoms = Mapping[str, Sequence[Symptom]]  # by detector. One that could not look is left out, and its alarms hold


def over_db(value: float, limit: float) -> float:
    return 20 * math.log10(max(value / limit, 1e-9))

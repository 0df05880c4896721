"""An asset's past bearings, as its events tell them, and the labels that the fitter's findings give their captures."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from bearingd.messages import DEFECTS, Event, Found, unix_time

# Damage starts before it shows, so only this share of the time until its first sign is taken to be sound.
SOUND_SHARE = 0.5
MISSED_S = 86400.0  # damage that never showed was surely there for this long before the bearing came out

Verdict = Literal["confirmed", "other_part", "false_warning", "missed", "sound"]
Running = Callable[[float | None, float], tuple[float, float | None]]  # between two times: the hours, and the last `hi`


class Life(NamedTuple):
    """A bearing that was `replaced`, and how it was at the end."""

    start_s: float | None  # None for the first, which was there before the gateway
    end_s: float
    running_hours: float
    condition: str | None
    fault: str | None
    hi: float | None
    note: str  # the answer to the command, with the operator's note
    number: int  # from 1
    found: Found | None
    first_event_s: float
    first_sign_s: float | None  # of any damage, whether or not it lasted
    warned_s: float | None  # since when a `bearing` finding had stood at the end
    lead_hours: float | None  # the running time since then
    ever_warned: bool

    @property
    def verdict(self) -> Verdict | None:
        """Whether the fitter agreed. None if nobody has said what was found."""
        if self.found is None:
            return None
        if self.found == "nothing":
            return "false_warning" if self.ever_warned else "sound"
        if self.warned_s is None:
            return "missed"
        return "other_part" if self.fault in DEFECTS and self.fault != self.found else "confirmed"

    def label(self, time_s: float) -> str | None:
        """Of a capture from that time; None where it is doubtful. Missed damage may have been there from the start."""
        if self.found in (None, "nothing"):
            return self.found and "normal"
        if time_s > (self.warned_s or self.end_s - MISSED_S):
            return self.found if self.found in DEFECTS else None
        if self.warned_s is None or self.first_sign_s is None:
            return None
        start_s = self.start_s or self.first_event_s
        return "normal" if time_s - start_s < SOUND_SHARE * (self.first_sign_s - start_s) else None


def lives_of(events: Iterable[Event], running: Running) -> list[Life]:
    """From all of an asset's events, oldest first."""
    lives: list[Life] = []
    since: list[Event] = []
    for event in events:
        since.append(event)
        command = event.after if event.kind == "command" else None
        if command == "replaced":
            lives.append(_life(since, lives, running))
            since = []
        elif command == "inspected" and 0 < (number := event.life or len(lives)) <= len(lives):
            life = lives[number - 1]
            lives[number - 1] = life._replace(found=event.found, note=event.reason)
    return lives


def life_at(lives: Sequence[Life], time_s: float) -> Life | None:
    """None for the bearing that is in now."""
    return next((life for life in lives if time_s <= life.end_s), None)


def _life(events: Sequence[Event], earlier: Sequence[Life], running: Running) -> Life:
    """The last event is its `replaced`. Release 1.0 had no findings, and warned only of the bearing."""
    replaced = events[-1]
    start_s = earlier[-1].end_s if earlier else None
    end_s = unix_time(replaced.time)
    warning_kind = "finding" if any(event.kind == "finding" for event in events) else "condition"
    first_sign_s = warned_s = None
    ever_warned = False
    for event in events:
        is_of_bearing = event.kind == warning_kind and (event.kind != "finding" or event.reason.startswith("bearing:"))
        if is_of_bearing:
            warned_s = (warned_s or unix_time(event.time)) if event.after in ("warning", "alarm") else None
            ever_warned |= warned_s is not None
        if first_sign_s is None and (warned_s or (event.kind == "stage" and event.after != "0")):
            first_sign_s = unix_time(event.time)
    newest = {event.kind: event.after for event in events}
    running_hours, hi = running(start_s, end_s)
    return Life(
        start_s=start_s,
        end_s=end_s,
        running_hours=running_hours,
        condition=newest.get("condition"),
        fault=newest.get("fault"),
        hi=hi,
        note=replaced.reason,
        number=len(earlier) + 1,
        found=replaced.found,
        first_event_s=unix_time(events[0].time),
        first_sign_s=first_sign_s,
        warned_s=warned_s,
        lead_hours=warned_s and running(warned_s, end_s)[0],
        ever_warned=ever_warned,
    )

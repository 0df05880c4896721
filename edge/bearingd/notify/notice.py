"""What a notification says: in words for a person, and as fields for a work order."""

import secrets
import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from bearingd.codes import STAGES
from bearingd.messages import iso_time

MOST_LISTED = 20  # in one message's text; its fields have them all
_RANKS = {"notice": 1, "warning": 2, "alarm": 3}  # on the scale of the stages


class Trouble(msgspec.Struct, frozen=True, kw_only=True):
    """A finding, a bearing's early signs, or a silent gateway. Its fields are stored, and are those of a webhook."""

    gateway: str
    machine: str | None = None
    asset: str | None = None
    tag: str | None = None
    description: str | None = None
    kind: str
    severity: Literal["notice", "warning", "alarm"]
    finding: str
    evidence: str
    next_step: str
    since: str
    link: str | None = None
    stage: int | None = None
    doubling_days: float | None = None
    fault: str | None = None
    bearing: str | None = None
    strongest_at: str | None = None
    acknowledged: bool = False
    ended: bool = False  # while it waited to be sent

    @property
    def subject(self) -> str:
        return self.asset or self.gateway

    @property
    def rank(self) -> int:
        return max(_RANKS[self.severity], self.stage or 0)

    @property
    def sort_key(self) -> tuple[bool, int, bool, bool, str]:
        """Worst first, and a fault's own bearing before those that feel it."""
        return self.ended, -self.rank, self.kind == "vibration", self.strongest_at != self.asset, self.subject


class Notice(NamedTuple):
    title: str
    body: str
    severity: str
    fields: dict[str, Any]


def compose(id_: str, troubles: Sequence[Trouble]) -> Notice:
    """The first trouble gives the title and the fields."""
    first, *others = troubles
    title = f"{first.severity.capitalize()}: {_name(first)}: {first.finding}" + " (has ended)" * first.ended
    paragraphs = [_paragraph(trouble) for trouble in troubles[:MOST_LISTED]]
    if unlisted := troubles[MOST_LISTED:]:
        paragraphs.append(f"And {len(unlisted)} more.")
    fields = {"id": id_, **msgspec.to_builtins(first), "also": msgspec.to_builtins(others)}
    return Notice(
        title + (f", and {len(others)} more" if others else ""), "\n\n".join(paragraphs), first.severity, fields
    )


def trial(gateway: str) -> Notice:
    """Has every field, so that whatever takes a webhook can be set up on it."""
    trouble = Trouble(
        gateway=gateway,
        kind="trial",
        severity="notice",
        finding="A trial of notifications",
        evidence="Someone ran bearingd check --notify.",
        next_step="Nothing needs doing.",
        since=iso_time(time.time()),
    )
    return compose(secrets.token_hex(8), [trouble])


def _name(trouble: Trouble) -> str:
    return f"{trouble.subject} ({trouble.tag})" if trouble.tag else trouble.subject


def _paragraph(trouble: Trouble) -> str:
    growth = f", doubling in {trouble.doubling_days:.3g} days of running" if trouble.doubling_days else ""
    heading = f"{_name(trouble)}: {trouble.finding} ({trouble.severity}{', has ended' * trouble.ended})"
    lines = {
        "Machine": ", ".join(filter(None, (trouble.machine, trouble.description))),
        "Stage": trouble.stage and f"{trouble.stage}, {STAGES[trouble.stage].words}{growth}",
        "Evidence": trouble.evidence,
        "Next": trouble.next_step,
        "Since": f"{trouble.since[:16].replace('T', ' ')} UTC",
        "Gateway": trouble.asset and trouble.gateway,
        "Page": trouble.link,
    }
    return "\n".join([heading, *(f"{label}: {text}" for label, text in lines.items() if text)])

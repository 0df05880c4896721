"""Numbers, times and sentences as the terminal, the page and the report all write them."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime

from bearingd.messages import unix_time

_TIME_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def figure(value: float | None) -> str:
    """Three significant digits, never with an exponent. A number that is not known is a dash."""
    if value is None:
        return "–"
    decimals = 2 - math.floor(math.log10(abs(value) or 1))
    return f"{value:,.{min(5, max(0, decimals))}f}"


def duration(length_s: float) -> str:
    """In its two largest units; under a minute, to three digits."""
    if length_s < 59.5:
        return f"{length_s:.3g} s"
    left_s = round(length_s)
    parts: list[tuple[int, str]] = []
    for unit, unit_s in _TIME_UNITS:
        count, left_s = divmod(left_s, unit_s)
        if count or parts:
            parts.append((count, unit))
    return " ".join(f"{count} {unit}" for count, unit in parts[:2] if count)


def words(name: str) -> str:
    return name.replace("_", " ")


def sentence(text: str) -> str:
    """With a full stop, and a capital unless the first word looks like an identifier."""
    if re.match(r"((outer|inner|rolling|bearing|high)-|[a-z]{3,}[ ,:;]|(an?|as|at|in|no|on|up) )", text):
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", "?", "!")) or not text else f"{text}."


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.?!])\s+(?=[A-Z])", text)


def brief(steps: Iterable[str]) -> str:
    """The first sentence of each step, for a row of a list."""
    return " ".join(sentences(step)[0] for step in steps)


def seconds(time: str | float) -> float:
    return unix_time(time) if isinstance(time, str) else time


def utc(time: str | float) -> str:
    return f"{datetime.fromtimestamp(seconds(time), UTC):%Y-%m-%d %H:%M:%S} UTC"


def moment(time: str | float, dated: bool) -> str:
    """A recording without a date counts from its start."""
    return utc(time) if dated else f"{duration(round(seconds(time), 1))} from the start"

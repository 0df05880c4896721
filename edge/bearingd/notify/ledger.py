"""What people have been told, and what waits to be sent. It has no clock and does no I/O.

Only the newest state of each trouble waits, so an outage of any length ends in one message for each machine.
"""

import secrets
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from bearingd.notify.notice import Trouble

QUIET_S = 8 * 3600.0  # a shift: what returns sooner is the same trouble, flapping
MOST_WAITING = 5000  # every kind of finding on several hundred assets
# One failed device or switch takes out many machines, so these are gathered over the whole gateway or plant.
OF_THE_INSTRUMENTS = ("sensor", "unwatched", "silent")
NOT_FELT_NEARBY = (*OF_THE_INSTRUMENTS, "temperature")

Observed = Mapping[str, Sequence[Trouble]]  # by subject; one that is left out is not known to be well


class Told(Struct):
    trouble: Trouble  # at its worst, and as it was first traced to a bearing
    quiet_s: float = 0.0  # since it was last that bad


class Waiting(Struct):
    trouble: Trouble
    wait_s: float
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    sent_to: set[str] = field(default_factory=set)  # the addresses' keys


class Ledger(Struct):
    format: Literal[1] = 1
    told: dict[str, Told] = field(default_factory=dict)
    waiting: dict[str, Waiting] = field(default_factory=dict)

    def note(self, observed: Observed, elapsed_s: float, gather_s: float) -> bool:
        """Returns whether something changed that must be saved."""
        present = {_key(trouble): trouble for troubles in observed.values() for trouble in troubles}
        changed = self._forget(present, observed, elapsed_s)
        for key, waiting in self.waiting.items():
            waiting.wait_s -= elapsed_s
            if key in present and present[key].rank >= waiting.trouble.rank:
                waiting.trouble = present[key]
            elif waiting.trouble.subject in observed:
                waiting.trouble = replace(waiting.trouble, ended=key not in present)
        for key, trouble in sorted(present.items(), key=lambda item: item[1].sort_key):
            told = self.told.get(key)
            if told and told.trouble.rank >= trouble.rank:
                continue
            unsent = (each for each in self.waiting.values() if not each.sent_to)
            gathering = next((each for each in unsent if _group(each.trouble) == _group(trouble)), None)
            if not gathering and any(_explains(each.trouble, trouble) for each in self.told.values()):
                continue
            changed = True
            self.told[key] = Told(trouble)
            if told or not trouble.acknowledged:
                self.waiting[key] = Waiting(trouble, gathering.wait_s if gathering else gather_s)
        while len(self.waiting) > MOST_WAITING:
            del self.waiting[next(iter(self.waiting))]
        return changed

    def due(self, address: str) -> list[list[Waiting]]:
        """The messages that this address has yet to get, each as its troubles, worst first."""
        groups: dict[str | None, list[Waiting]] = {}
        for waiting in sorted(self.waiting.values(), key=lambda each: each.trouble.sort_key):
            if address not in waiting.sent_to:
                groups.setdefault(_group(waiting.trouble), []).append(waiting)
        return [group for group in groups.values() if min(each.wait_s for each in group) <= 0]

    def mark_sent(self, message: Sequence[Waiting], address: str, addresses: Collection[str]) -> None:
        for waiting in message:
            waiting.sent_to.add(address)
        self.waiting = {key: each for key, each in self.waiting.items() if not each.sent_to.issuperset(addresses)}

    def _forget(self, present: Mapping[str, Trouble], observed: Observed, elapsed_s: float) -> bool:
        """Lowers what was told to what is so now, so that a return is news again."""
        changed = False
        for key, told in list(self.told.items()):
            was, now = told.trouble, present.get(key)
            if now and now.rank >= was.rank:
                told.quiet_s = 0.0
                if now.strongest_at and not was.strongest_at:
                    told.trouble = replace(was, strongest_at=now.strongest_at, fault=now.fault)
                    changed = True
                continue
            told.quiet_s += elapsed_s
            # Damage does not flap: its stage goes back only when the bearing is changed or cleared.
            is_staged = now.stage is not None if now else was.subject in observed
            is_mended = (was.stage or 0) >= 2 and is_staged
            if is_mended or told.quiet_s >= QUIET_S:
                changed = True
                del self.told[key]
                if now:
                    self.told[key] = Told(now)
        return changed


def _key(trouble: Trouble) -> str:
    return f"{trouble.subject}/{trouble.kind}"


def _group(trouble: Trouble) -> str | None:
    """Troubles of one group share a message."""
    return None if trouble.kind in OF_THE_INSTRUMENTS else trouble.machine or trouble.subject


def _explains(told: Trouble, new: Trouble) -> bool:
    """Whether the new trouble may be only the told one, felt elsewhere on its machine."""
    if told.kind in NOT_FELT_NEARBY or _group(told) != _group(new) or told.rank < new.rank:
        return False
    is_same_defect = new.strongest_at is None or (new.strongest_at, new.fault) == (told.strongest_at, told.fault)
    return new.kind in (told.kind, "vibration") and is_same_defect

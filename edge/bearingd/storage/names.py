"""Which name holds a bearing's state, through renames and their undoing.

A name that gives its state away is left with a note of where it went. So an older config, or a `renamed_from` that
is two renames old, still leads to the bearing's wear and alarms.
"""

from collections.abc import Collection

from bearingd.messages import Change
from bearingd.storage.parts import Parts, update_parts

# Parts of the store's own. They stay with a name when its state moves.
RENAMED_FROM = "/renamed_from"  # the key that has been obeyed, which happens once
RENAMED_TO = "/renamed_to"
NOTES = (RENAMED_FROM, RENAMED_TO)


class Names:
    """Works on a copy of the parts, and collects in `changed` what is to be stored."""

    def __init__(self, parts: Parts, configured: Collection[str]) -> None:
        self.changed: Parts = {}
        self._parts = dict(parts)
        self._configured = configured

    def holder(self, name: str) -> str:
        """The name that now has what this one had. Taking state ends a name's note, so the notes make no circle."""
        while name not in self._configured and (later := self._note(name, RENAMED_TO)):
            name = later
        return name

    def claim(self, name: str, renamed_from: str | None) -> list[Change]:
        changes = []
        if later := self._note(name, RENAMED_TO):
            self._set({(name, RENAMED_TO): b""})
            if (holder := self.holder(later)) not in self._configured:  # or else the name is another bearing's now
                changes.append(self._swap(holder, name))
        if renamed_from and self._note(name, RENAMED_FROM) != renamed_from:
            changes += self._obey(name, renamed_from)
        elif renamed_from and not (self._state(renamed_from) or self._note(renamed_from, RENAMED_TO)):
            self._set({(renamed_from, RENAMED_TO): name.encode()})  # format 2 left no such note
        return changes

    def _obey(self, name: str, renamed_from: str) -> list[Change]:
        holder = self.holder(renamed_from)
        if holder != name and holder in self._configured:
            return [Change("store", None, "refused", f"renamed_from: {holder!r} has taken over from {renamed_from!r}")]
        if not self._state(holder):
            anew = f"renamed_from: nothing is stored of {renamed_from!r}, so this starts anew"
            return [] if self._state(name) else [Change("store", None, "refused", anew)]
        self._set({(name, RENAMED_FROM): renamed_from.encode()})
        return [] if holder == name else [self._swap(holder, name)]

    def _swap(self, old: str, new: str) -> Change:
        """What `new` had learned by then is kept under the old name, so that renaming back undoes a mistake."""
        of_old, of_new = self._state(old), self._state(new)
        for part in {*of_old, *of_new}:
            self._set({(new, part): of_old.get(part, b""), (old, part): of_new.get(part, b"")})
        self._set({(old, RENAMED_TO): new.encode()})
        return Change("store", old, "renamed", f"renamed from {old}, with its baselines, wear, alarms and history")

    def _state(self, name: str) -> dict[str, bytes]:
        return {part: body for (owner, part), body in self._parts.items() if owner == name and part not in NOTES}

    def _note(self, name: str, note: str) -> str:
        return self._parts.get((name, note), b"").decode()

    def _set(self, changes: Parts) -> None:
        update_parts(self._parts, changes)
        self.changed |= changes

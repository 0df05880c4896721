"""What the assets of one machine share: its speed, whether it runs, and where a defect is strongest."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from bearingd.config.asset import AssetConfig
from bearingd.config.machine import Drivetrain, MachineConfig, drivetrain
from bearingd.messages import DEFECTS, Health
from bearingd.monitor.measure.shaft import Shaft

SOURCES = ("signal", "tachometer", "vibration")  # best first
SAME_SPEED = 0.04  # a belt slips, and pulleys are not quite their stated size


class Vote(Struct, frozen=True):
    running: bool = False
    shaft: Shaft = Shaft()
    ratio: float = 1.0

    @property
    def machine_hz(self) -> float:
        return (self.shaft.hz or 0.0) / self.ratio

    def agrees(self, other: "Vote") -> bool:
        return abs(self.machine_hz - other.machine_hz) <= SAME_SPEED * other.machine_hz


class MachineLink:
    """One asset's view of its machine. Each step it gives what its own sensors say, and takes what all of them say.

    Assets step in turn, so another's vote may be one window old. Alone, an asset gets its own answers back.
    """

    def __init__(self, drivetrain: Drivetrain = Drivetrain(), votes: list[Vote] | None = None) -> None:  # noqa: B008
        self.drivetrain = drivetrain
        self._votes = [] if votes is None else votes  # shared by the machine's links, each of which writes only its own
        self._index = len(self._votes)
        self._votes.append(Vote())

    def running(self, own: bool) -> bool:
        """The machine runs if any of its bearings shows it. Call it every step, with False when there is no data."""
        self._votes[self._index] = replace(self._votes[self._index], running=True) if own else Vote()
        return own or any(vote.running for vote in self._votes)

    def speed(self, own: Shaft) -> Shaft:
        """The best source wins, then the speed that most assets found, then the first asset's."""
        mine = Vote(self._votes[self._index].running, own, self.drivetrain.ratio)
        self._votes[self._index] = mine
        is_alone = len(self._votes) == 1
        if is_alone or not (credible := [vote for vote in self._votes if vote.shaft.credible]):
            return own

        def rank(vote: Vote) -> tuple[int, bool, int]:
            return SOURCES.index(vote.shaft.source), vote.shaft.held, -sum(map(vote.agrees, credible))

        best = min(credible, key=rank)
        if own.source == best.shaft.source and own.held == best.shaft.held and mine.agrees(best):
            return own  # measured over this asset's own window, and after the belt's slip
        return best.shaft.times(mine.ratio / best.ratio)


def link_machines(machines: Sequence[MachineConfig], assets: Sequence[AssetConfig]) -> dict[str, MachineLink]:
    """A link for each asset, by its name. Only a [[machine]] table joins assets."""
    links = {asset.name: MachineLink() for asset in assets}
    for machine in machines:
        votes: list[Vote] = []
        for asset in assets:
            if asset.machine == machine.name:
                links[asset.name] = MachineLink(drivetrain(machine, asset, assets), votes)
    return links


def with_strongest(health: Health, machine: Sequence[Health]) -> Health:
    """Says which asset of the machine, this one included, has the hardest strikes, and sends the technician there."""
    named = [each for each in (health, *machine) if each.fault in DEFECTS and each.impact_g is not None]
    if health.fault not in DEFECTS or not named:
        return health
    strongest = max(named, key=lambda each: each.impact_g or 0.0).asset
    findings = health.findings
    if strongest != health.asset:
        advice = f"Inspect {strongest} first. Replace this bearing only if the defect outlasts that repair."
        findings = tuple(replace(each, advice=advice) if each.kind == "bearing" else each for each in findings)
    return replace(health, strongest_at=strongest, findings=findings)

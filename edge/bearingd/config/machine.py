"""The [[machine]] table: shafts that turn together, described once for all of their bearings."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, field
from msgspec.structs import replace

from bearingd.bearings import Orders
from bearingd.config.asset import AssetConfig, Settings
from bearingd.config.base import Section, require_name
from bearingd.errors import did_you_mean

MOST_SHAFTS = 6
BELT_HARMONICS = 4  # a belt's joint or flaw meets two pulleys a turn, so its second and fourth are often the tallest
WORKED_OUT = ("name", "shaft", "tag", "description", "rpm", "speed", "tachometer")  # keys that are not simply copied
ALTERNATIVES = ({"bearing", "orders", "geometry"}, {"power_kw", "iso_group"})  # an asset's own one replaces them all

Millimetres = Annotated[float, Meta(ge=5, le=100_000)]
Count = Annotated[int, Meta(ge=2, le=1000)]


class ShaftConfig(Section, frozen=True, kw_only=True):
    """The first shaft turns at the machine's speed. Each other one is driven by the one before, or by `driven_by`."""

    name: str
    driven_by: str | None = None
    teeth: Annotated[tuple[Count, ...], Meta(min_length=2, max_length=2)] | None = None  # the driving gear's, its own
    ratio: Annotated[float, Meta(ge=0.001, le=1000)] | None = None  # its speed over its driver's, as through a belt
    pulleys_mm: Annotated[tuple[Millimetres, ...], Meta(min_length=2, max_length=2)] | None = None  # likewise
    belt_mm: Millimetres | None = None
    vanes: Count | None = None
    blades: Count | None = None

    def __post_init__(self) -> None:
        require_name("shaft", self.name)
        drives = {"teeth": self.teeth, "pulleys_mm": self.pulleys_mm, "a ratio": self.ratio}
        if len(given := [key for key, value in drives.items() if value]) > 1:
            raise ValueError(f"shaft {self.name!r} has both {given[0]} and {given[1]}: give only one")
        if self.belt_mm:
            if not self.pulleys_mm:
                raise ValueError(f"shaft {self.name!r} has belt_mm, which needs pulleys_mm")
            if self.belt_mm < (1 + math.pi / 2) * sum(self.pulleys_mm):  # round two pulleys that touch
                raise ValueError(f"belt_mm = {self.belt_mm:g} is too short for these pulleys: is it in inches?")

    @property
    def step(self) -> float:
        """Its speed over its driver's."""
        sizes = self.teeth or self.pulleys_mm
        return sizes[0] / sizes[1] if sizes else self.ratio or 1.0


class MachineConfig(Settings, frozen=True, kw_only=True):
    """The speed, its signal and the tachometer are the first shaft's."""

    shafts: Annotated[tuple[ShaftConfig, ...], Meta(max_length=MOST_SHAFTS)] = field(name="shaft", default=())

    def __post_init__(self) -> None:
        require_name("machine", self.name)
        Settings.__post_init__(self)
        earlier: list[str] = []
        for shaft in self.shafts:
            if shaft.name in earlier:
                raise ValueError(f"machine {self.name!r} has two shafts named {shaft.name!r}")
            if not earlier and (shaft.driven_by or shaft.teeth or shaft.pulleys_mm or shaft.ratio):
                raise ValueError(
                    f"shaft {shaft.name!r} is the first, and turns at the machine's speed: "
                    "put teeth, pulleys_mm, ratio and driven_by on the shaft that it drives"
                )
            if shaft.driven_by is not None and shaft.driven_by not in earlier:
                advice = did_you_mean(shaft.driven_by, earlier)
                raise ValueError(f"shaft {shaft.name!r} must be driven by a shaft listed before it; {advice}")
            earlier.append(shaft.name)

    def drivers(self) -> dict[str, str]:
        """The shaft that drives each shaft but the first."""
        pairs = zip(self.shafts, self.shafts[1:], strict=False)
        return {shaft.name: shaft.driven_by or before.name for before, shaft in pairs}

    def ratios(self) -> dict[str, float]:
        """Each shaft's speed over the first's."""
        ratios = {shaft.name: 1.0 for shaft in self.shafts[:1]}
        for shaft, driver in zip(self.shafts[1:], self.drivers().values(), strict=True):
            ratios[shaft.name] = ratios[driver] * shaft.step
        return ratios

    def ratio_of(self, asset: AssetConfig) -> float:
        ratios = self.ratios()
        if asset.shaft in ratios:
            return ratios[asset.shaft]
        if asset.shaft is not None:
            advice = did_you_mean(asset.shaft, ratios) if ratios else "it lists no [[machine.shaft]]"
            raise ValueError(f"asset {asset.name!r} is on shaft {asset.shaft!r}, which {self.name!r} lacks; {advice}")
        if len(set(ratios.values())) > 1:
            raise ValueError(
                f"asset {asset.name!r} must name its shaft, since those of {self.name!r} turn at different speeds: "
                f"{', '.join(ratios)}"
            )
        return 1.0


class Rotor(NamedTuple):
    """All that turns at one speed: a shaft, and those coupled to it."""

    name: str
    order: float
    meshes: tuple[float, ...] = ()  # the orders of the meshes that its gears are in
    passes: tuple[float, ...] = ()  # the orders at which its vanes or blades pass


class Neighbour(NamedTuple):
    """Another bearing of the machine."""

    asset: str
    shaft_order: float
    orders: Orders  # already multiplied by `shaft_order`


class Drivetrain(NamedTuple):
    """A machine as one of its assets sees it: every order is a multiple of that asset's own shaft speed."""

    ratio: float = 1.0  # its shaft's speed over the machine's
    rotors: tuple[Rotor, ...] = (Rotor("", 1.0),)  # its own first
    neighbours: tuple[Neighbour, ...] = ()
    belts: tuple[float, ...] = ()  # the order at which each belt goes round

    @property
    def known_orders(self) -> tuple[float, ...]:
        """Where a sound machine has lines, besides its own shaft's harmonics."""
        orders = [order for rotor in self.rotors for order in (rotor.order, *rotor.meshes, *rotor.passes)]
        orders += [harmonic * belt for belt in self.belts for harmonic in range(1, BELT_HARMONICS + 1)]
        return tuple(sorted({round(order, 9) for order in orders} - {1.0}))


def hand_down(tables: dict[str, Any]) -> dict[str, Any]:
    """A config's tables, with each machine's keys copied to those of its assets that lack them.

    This comes before the tables are converted, after which a key that was left out looks like one set to its default.
    """
    are_lists = all(isinstance(tables.get(key), list) for key in ("machine", "asset"))
    if not are_lists or not all(isinstance(table, dict) for table in tables["machine"] + tables["asset"]):
        return tables  # the conversion says what is wrong

    def shared(asset: dict[str, Any]) -> dict[str, Any]:
        machine: dict[str, Any] = next(
            (each for each in tables["machine"] if each.get("name") == asset.get("machine")), {}
        )
        replaced = set(WORKED_OUT).union(*(keys for keys in ALTERNATIVES if keys & asset.keys()))
        return {key: value for key, value in machine.items() if key not in replaced}

    others = {key: value for key, value in tables.items() if key != "asset"}
    return others | {"asset": [shared(asset) | asset for asset in tables["asset"]]}  # last: a machine's errors first


def resolve_assets(machines: Sequence[MachineConfig], assets: Sequence[AssetConfig]) -> tuple[AssetConfig, ...]:
    """Gives each asset its machine's tag, description and speed, scaled to its shaft. `hand_down` gave the rest."""
    described = {machine.name: machine for machine in machines}
    if len(described) < len(machines):
        raise ValueError(f"each machine needs a name of its own, not {[machine.name for machine in machines]}")
    for name in described:
        if all(asset.machine != name for asset in assets):
            raise ValueError(f'no asset belongs to machine {name!r}: give its assets machine = "{name}"')
    for asset in assets:
        if asset.shaft is not None and asset.machine not in described:
            raise ValueError(f"asset {asset.name!r} names a shaft, so its machine needs a [[machine]] table")
    return tuple(_inherit(described[asset.machine], asset) if asset.machine in described else asset for asset in assets)


def _inherit(machine: MachineConfig, asset: AssetConfig) -> AssetConfig:
    ratio = machine.ratio_of(asset)
    rpm, speed, tachometer = machine.rpm, machine.speed, machine.tachometer
    if rpm is not None:
        rpm = tuple(ratio * end for end in rpm) if isinstance(rpm, tuple) else ratio * rpm
    return replace(
        asset,
        tag=asset.tag or machine.tag,
        description=", ".join(filter(None, (machine.description, asset.description))) or None,
        rpm=asset.rpm or rpm,
        speed=asset.speed or (speed and replace(speed, scale=speed.scale * ratio, offset=speed.offset * ratio)),
        tachometer=asset.tachometer or (tachometer and replace(tachometer, pulses=tachometer.pulses / ratio)),
    )


def drivetrain(machine: MachineConfig, asset: AssetConfig, assets: Sequence[AssetConfig]) -> Drivetrain:
    own = machine.ratio_of(asset)
    orders = {name: ratio / own for name, ratio in machine.ratios().items()}
    drivers = machine.drivers()
    meshes = [
        (orders[shaft.name] * shaft.teeth[1], (orders[shaft.name], orders[drivers[shaft.name]]))
        for shaft in machine.shafts
        if shaft.teeth
    ]
    rotors = []
    for order in dict.fromkeys([1.0, *orders.values()]):
        shafts = [shaft for shaft in machine.shafts if orders[shaft.name] == order]
        named = [shaft for shaft in shafts if shaft.teeth] or shafts
        passes = tuple(order * count for shaft in shafts for count in (shaft.vanes, shaft.blades) if count)
        geared = tuple(mesh for mesh, pair in meshes if order in pair)
        rotors.append(Rotor(named[0].name if named else "", order, geared, passes))
    neighbours = []
    for other in assets:
        if other.machine == machine.name and other.name != asset.name:
            order = machine.ratio_of(other) / own
            for found in filter(None, (bearing.orders for bearing in other.bearings())):
                scaled = Orders(order * found.bpfo, order * found.bpfi, order * found.bsf, order * found.ftf)
                neighbours.append(Neighbour(other.name, order, scaled))
    belts = [
        orders[shaft.name] * math.pi * shaft.pulleys_mm[1] / shaft.belt_mm
        for shaft in machine.shafts
        if shaft.pulleys_mm and shaft.belt_mm
    ]
    return Drivetrain(own, tuple(rotors), tuple(neighbours), tuple(belts))

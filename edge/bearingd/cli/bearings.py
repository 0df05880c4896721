"""`bearingd bearings`."""

from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import astuple

from bearingd.bearings import (
    Bearing,
    Geometry,
    Orders,
    bearings_striking_at,
    known_bearings,
    possible_orders,
    resolve_bearings,
)
from bearingd.cli.recording_options import POSITIVE, catalogue_option
from bearingd.errors import UserError

LINES = {
    "BPFO": "outer race",
    "BPFI": "inner race",
    "BSF": "an element's spin",
    "2×BSF": "rolling element",
    "FTF": "cage",
}
CAUTION = "Makers differ inside, even in the number of balls. Where you have the maker's own orders, give those."


def _geometry(ctx: click.Context, param: click.Parameter, text: str | None) -> Geometry | None:
    if text is None:
        return None
    try:
        count, *sizes = text.split(",")
        return Geometry(int(count), *map(float, sizes))
    except (TypeError, ValueError):
        raise click.BadParameter(f"expected three or four numbers, such as 9,7.94,39.04, not {text!r}") from None


@click.command()
@click.argument("name", nargs=-1)
@click.option("--rpm", type=POSITIVE, metavar="N", help="Also show the frequencies at this shaft speed.")
@click.option("--geometry", callback=_geometry, metavar="N,ELEMENT_MM,PITCH_MM[,ANGLE]", help="In place of a name.")
@click.option("--order", type=POSITIVE, metavar="X", help="List those that would strike X times a turn.")
@catalogue_option
def command(
    name: tuple[str, ...], rpm: float | None, geometry: Geometry | None, order: float | None, catalogue: Path | None
) -> None:
    """List the catalogue, or show the defect orders of the bearing NAME."""
    if order and (name or geometry):
        raise click.UsageError("--order searches the catalogue, so it takes no NAME or --geometry")
    try:
        found = resolve_bearings(" ".join(name) or None, None, geometry, catalogue)
    except ValueError as error:
        raise UserError(str(error)) from error
    if found:
        lines = _one(found[0], rpm)
    elif order:
        lines = _striking_at(order, catalogue)
    else:
        lines = _all(rpm, catalogue)
    click.echo("\n".join(lines))
    if geometry is None:
        click.echo(CAUTION)


def _striking_at(order: float, catalogue: Path | None) -> list[str]:
    matches = bearings_striking_at(order, catalogue=catalogue)
    lines = [f"{match.name:10}{match.order:9.3f} ×  {match.part.replace('_', ' ')}" for match in matches]
    return lines or [f"No bearing of the catalogue strikes {order:g} times a turn."]


def _one(bearing: Bearing, rpm: float | None) -> list[str]:
    if bearing.orders:
        heading, possible = f"From {bearing.origin}", [bearing.orders]
    elif bearing.design:
        heading, possible = (
            f"Estimated for this size of {bearing.design.kind} bearing",
            [*possible_orders(bearing.design)],
        )
    else:
        advice = "It can be watched without; to have its parts named, add it to a --catalogue"
        raise UserError(f"{bearing.origin}. {advice}")
    elements, *columns = zip(*map(_figures, possible), strict=True)
    lines = [f"{heading}, with {_span(elements, '.0f')} elements:"]
    for (line, part), orders in zip(LINES.items(), columns, strict=True):
        in_hz = f"{_span([order * rpm / 60 for order in orders], '10.2f')} Hz" if rpm else ""
        lines.append(f"  {line:6}{_span(orders, '7.3f')} ×{in_hz}  {part}")
    return lines


def _figures(orders: Orders) -> tuple[float, ...]:
    """The number of elements, and then the orders of LINES."""
    return round(orders.bpfo + orders.bpfi), orders.bpfo, orders.bpfi, orders.bsf, 2 * orders.bsf, orders.ftf


def _span(values: Sequence[float], style: str) -> str:
    low, high = format(min(values), style), format(max(values), style)
    return low if low == high else f"{low} to {high.strip()}"


def _all(rpm: float | None, catalogue: Path | None) -> list[str]:
    scale, unit = (rpm / 60, f"In Hz at {rpm:g} rpm") if rpm else (1, "As multiples of shaft speed")
    lines = [f"{unit}:", f"{'Bearing':10}{'BPFO':>9}{'BPFI':>9}{'BSF':>9}{'FTF':>9}  Source"]
    for name, (orders, source, _) in sorted(known_bearings(catalogue).items()):
        figures = "".join(f"{scale * order:9.3f}" for order in astuple(orders))
        lines.append(f"{name:10}{figures}  {source}")
    return lines

"""`bearingd commission`"""

from pathlib import Path

import click

from bearingd.errors import UserError

A_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("commission")
@click.argument("equipment", metavar="LIST", type=A_FILE)
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="A folder.")
@click.option("--base", type=A_FILE, help="A TOML file of what all gateways share, such as [mqtt] and [web].")
@click.option("--overwrite", is_flag=True, help="Replace configs that are already there.")
def command(equipment: Path, output: Path, base: Path | None, overwrite: bool) -> None:
    """Turn an equipment LIST, a CSV file or a workbook with a row for each measuring point, into
    OUTPUT/GATEWAY/bearingd.toml for each gateway. `bearingd template` writes a list to fill in."""
    from bearingd.equipment.plant import read_plant

    plant = read_plant(equipment, base)
    files = {output / gateway / "bearingd.toml": text.encode() for gateway, text in plant.configs.items()}
    changed = [path for path, content in files.items() if not path.exists() or path.read_bytes() != content]
    if not overwrite and (existing := next(filter(Path.exists, changed), None)):
        raise UserError(f"{existing} is already there, and would change: give --overwrite, or another folder")
    for note in plant.notes:
        click.echo(f"{equipment}: {note}", err=True)
    for path in changed:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(files[path])
    for path in files:
        click.echo(f"{path}: {'written' if path in changed else 'unchanged'}")
    click.echo(f"{plant.points} measuring point(s) on {len(files)} gateway(s)")

"""`bearingd template`"""

from importlib.resources import files
from pathlib import Path

import click

from bearingd.cli.output_path import in_a_folder


@click.command("template")
@click.argument("path", metavar="LIST.csv", type=click.Path(dir_okay=False, path_type=Path), callback=in_a_folder)
def command(path: Path) -> None:
    """Write an equipment list of three machines, to fill in and give to `bearingd commission`."""
    if path.suffix.lower() != ".csv":
        raise click.BadParameter("name it .csv; a spreadsheet can then save it as a workbook")
    with path.open("xb") as file:
        file.write(files("bearingd.equipment").joinpath("template.csv").read_bytes())

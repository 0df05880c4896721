"""Installs and upgrades bearingd on an emulated Debian gateway: make system

It needs Debian's mmdebstrap, qemu-system-arm (or qemu-system-x86), qemu-utils, e2fsprogs, kmod and cpio, and root.
"""

from pathlib import Path

import click

from tests.support.bearing import FAILING
from tests.system import disks, service, steps
from tests.system.guest import PROCESSORS, Guest

RELEASED = "e6ee993"  # 2.0


def released_in_alarm(folder):
    """A disk on which the released version has found a defect. It is made once, and kept."""
    disk = folder / f"{RELEASED}.qcow2"
    if not disk.exists():
        draft = disks.overlay(disks.debian(folder), "draft")
        with Guest(folder, draft, disks.pack(folder, RELEASED), service.bearing()) as guest:
            service.install(guest)
            service.commission(guest)
            service.damage(guest)
            guest.shut_down()
        draft.rename(disk)
    return disk


@click.command(help=__doc__)
@click.option("--arch", type=click.Choice(PROCESSORS), default="aarch64", show_default=True)
@click.option("--folder", type=Path, default="build/system", show_default=True, help="Where disks and logs are kept.")
@click.option("--only", type=click.Choice(["install", "upgrade"]))
def main(arch, folder, only):
    folder = folder.resolve() / arch
    folder.mkdir(parents=True, exist_ok=True)
    pack = disks.pack(folder)
    if only != "upgrade":
        disk = disks.overlay(disks.debian(folder), "install")
        take(steps.INSTALL, Guest(folder, disk, pack, service.bearing()))
    if only != "install":
        disk = disks.overlay(released_in_alarm(folder), "upgrade")
        take(steps.UPGRADE, Guest(folder, disk, pack, service.bearing(FAILING)))


def take(all_steps, guest):
    with guest:
        for step in all_steps:
            print(step.__name__.replace("_", " ").capitalize(), flush=True)
            step(guest)
    print("Passed")


if __name__ == "__main__":
    main()

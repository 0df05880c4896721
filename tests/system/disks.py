"""The disks that a guest boots from and installs from. Debian's is made once, and kept."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.system.guest import PROCESSORS, qemu

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]


def run(*command, **options):
    return subprocess.run(command, check=True, **options)


def overlay(disk, name, format_below="qcow2"):
    """A new disk that starts as `disk`, and leaves it unchanged."""
    copy = disk.with_name(f"{name}.qcow2")
    run("qemu-img", "create", "-q", "-f", "qcow2", "-F", format_below, "-b", disk.name, copy)
    return copy


def debian(folder):
    disk = folder / "debian.qcow2"
    if not disk.exists():
        run(HERE / "image.sh", PROCESSORS[folder.name].debian, folder)
        draft = overlay(folder / "unpacked.img", "draft", "raw")
        run(*qemu(folder, draft, "first=/configure"))
        assert "Packages configured" in draft.with_suffix(".log").read_text(), f"see {draft.with_suffix('.log')}"
        draft.rename(disk)
    return disk


def pack(folder, commit=None):
    """A disk with the agent, and the offline pack of that commit or of this checkout."""
    disk = folder / f"pack-{commit or 'checkout'}.img"
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as content:
        if commit:
            run("tar", "-xC", source, input=run("git", "-C", CHECKOUT, "archive", commit, capture_output=True).stdout)
        installer = Path(source if commit else CHECKOUT, "systemd/install.sh")
        run("sh", installer, "--pack", Path(content, "pack"), "--arch", folder.name, stdout=subprocess.DEVNULL)
        shutil.copy(HERE / "agent.py", content)
        disk.unlink(missing_ok=True)
        run("mke2fs", "-q", "-t", "ext4", "-d", content, disk, "1G", stdout=subprocess.DEVNULL)
    return disk

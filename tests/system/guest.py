"""A gateway in qemu: one emulated core, 1 GB, no network device, and a sensor on an emulated FTDI adapter.

The guest's clock counts its instructions, one a nanosecond, so systemd's timeouts mean the same on any host, however
busy. The sensor keeps that clock's pace, and every time limit here is in the guest's seconds.
"""

import json
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from bearingd.sources.virtual import frames
from tests.support import wait_for

G_PER_COUNT = 0.001
DEVICES = {"shell": "virtserialport,name=shell", "clock": "virtserialport,name=clock", "sensor": "usb-serial"}
STUCK_S = 3600  # of the host's time, with no answer from the guest


class Processor(NamedTuple):
    debian: str
    qemu: str
    console: str


PROCESSORS = {
    "aarch64": Processor("arm64", "qemu-system-aarch64 -machine virt -cpu cortex-a72", "ttyAMA0"),
    # With `-cpu max`, qemu 7.2 crashes in NumPy's AVX2 code.
    "x86_64": Processor("amd64", "qemu-system-x86_64 -machine q35 -cpu Westmere", "ttyS0"),
}


def qemu(folder, disk, kernel_options=""):
    """The command that boots `disk`. The folder is named for its processor, and gets the console's log."""
    processor = PROCESSORS[folder.name]
    return [
        *processor.qemu.split(),
        *("-accel", "tcg", "-smp", "1", "-m", "1G", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-kernel", folder / "kernel", "-initrd", folder / "initrd", "-serial", f"file:{disk.with_suffix('.log')}"),
        *("-append", f"console={processor.console} panic=-1 quiet {kernel_options}"),
        *("-drive", f"if=virtio,format=qcow2,file={disk}"),
    ]


class Guest:
    """A context manager that boots, and cuts the power on leaving. The guest sees the disk `shared` at /mnt."""

    def __init__(self, folder, disk, shared, bearing):
        self.bearing = bearing
        self._command = [
            *qemu(folder, disk),
            *("-icount", "shift=0", "-rtc", "clock=vm", "-drive", f"if=virtio,format=raw,readonly=on,file={shared}"),
            *("-device", "virtio-serial-pci", "-device", "qemu-xhci"),
        ]
        for name, device in DEVICES.items():
            self._command += ["-chardev", f"socket,id={name},path={name},server=on,wait=off"]
            self._command += ["-device", f"{device},chardev={name}"]
        self._sensor = None

    def __enter__(self):
        self.boot()
        return self

    def __exit__(self, *_):
        self.cut_power()

    def boot(self):
        self.clock_s = 0.0
        with ExitStack() as stack:
            self._sockets = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._process = stack.enter_context(subprocess.Popen(self._command, cwd=self._sockets))
            stack.callback(self._process.kill)
            self.plug()
            self._shell = stack.enter_context(self._connect("shell")).makefile("rw")
            threading.Thread(target=self._keep_time, args=(self._connect("clock"),), daemon=True).start()
            wait_for(lambda: self.clock_s, STUCK_S)
            self._stack = stack.pop_all()

    def cut_power(self):
        self._stack.close()

    def shut_down(self):
        self.run("systemd-run --on-active=1 --timer-property=AccuracySec=1s systemctl poweroff")
        self._process.wait(STUCK_S)

    def plug(self):
        """qemu attaches the adapter for as long as its socket is connected."""
        sensor = self._connect("sensor")
        sensor.setblocking(False)
        sensor.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**14)
        self._sensor = sensor

    def unplug(self):
        sensor, self._sensor = self._sensor, None
        sensor.close()

    def attempt(self, command):
        """A shell command's exit status and output."""
        print(json.dumps(command), file=self._shell, flush=True)
        status, output = json.loads(self._shell.readline())
        return status, output.strip()

    def run(self, command):
        status, output = self.attempt(command)
        assert status == 0, f"{command}: {output}"
        return output

    def _connect(self, name):
        connection = socket.socket(socket.AF_UNIX)
        wait_for(lambda: connection.connect_ex(str(self._sockets / name)) == 0, 120)
        connection.settimeout(STUCK_S)
        return connection

    def _keep_time(self, clock):
        """Sends the samples that are due. As from a real sensor, what is not read in time is lost."""
        sent = None
        with clock, suppress(OSError):
            for line in clock.makefile():
                self.clock_s = float(line)
                due = round(self.clock_s * self.bearing.rate)
                if sent and (sensor := self._sensor):
                    with suppress(OSError):
                        sensor.send(frames(sent, self.bearing.rate, self.bearing.read(due - sent), G_PER_COUNT))
                sent = due

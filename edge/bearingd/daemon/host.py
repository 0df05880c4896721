"""What the daemon asks of Linux and tells systemd."""

import ctypes
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

UNSYNCHRONISED_ERROR_US = 16_000_000  # the kernel's ceiling on its clock's error, where it stays until NTP lowers it


class _Timex(ctypes.Structure):
    """The head of `struct timex`, with room for the rest. `modes` = 0 only reads."""

    _fields_ = (
        ("modes", ctypes.c_uint),
        ("offset", ctypes.c_long),
        ("freq", ctypes.c_long),
        ("maxerror", ctypes.c_long),
        ("rest", ctypes.c_long * 32),
    )


_libc = ctypes.CDLL(None)


def clock_synced() -> bool:
    """The test that `timedatectl` makes, which holds for timesyncd, chrony and ntpd alike."""
    timex = _Timex()
    return bool(_libc.adjtimex(ctypes.byref(timex)) >= 0 and timex.maxerror < UNSYNCHRONISED_ERROR_US)


def memory_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


class LoadMeter:
    """This process's share of a core, between two updates."""

    def __init__(self) -> None:
        self.percent = 0.0
        self.restart()

    def restart(self) -> None:
        self._since = time.monotonic()
        self._used_s = time.process_time()

    def update(self) -> None:
        self.percent = 100 * (time.process_time() - self._used_s) / max(time.monotonic() - self._since, 1)
        self.restart()


def notify(state: str) -> None:
    """sd_notify(3). Does nothing outside systemd."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as link, suppress(OSError):
            link.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)


def watchdog_interval_s() -> float | None:
    """A third of systemd's timeout, so that one late turn of the loop does not get the daemon restarted."""
    return int(os.environ.get("WATCHDOG_USEC", 0)) / 3e6 or None

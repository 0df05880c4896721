"""One daemon a state directory."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bearingd.errors import ConfigError, UserError

DISK_TROUBLES = (errno.EROFS, errno.EIO, errno.ENOSPC)  # which may pass, so that a restart is worth trying
PATIENCE_S = 0.5  # `in_use` holds the lock for an instant, and a killed daemon takes one to let go


def _try_lock(folder: int, mode: int) -> bool:
    try:
        fcntl.flock(folder, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def exclusive(state_dir: Path) -> Iterator[None]:
    """Locks the directory itself, which writes nothing; the kernel lets go however the process ends."""
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        folder = os.open(state_dir, os.O_RDONLY)
    except OSError as error:
        kind = UserError if error.errno in DISK_TROUBLES else ConfigError
        raise kind(f"state_dir {state_dir}: {error.strerror}") from error
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not _try_lock(folder, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise ConfigError(f"a running bearingd is using {state_dir}: stop it, or set another state_dir")
            time.sleep(0.02)
        yield
    finally:
        os.close(folder)


def in_use(state_dir: Path) -> bool:
    if not state_dir.is_dir():
        return False
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        return not _try_lock(folder, fcntl.LOCK_SH)
    finally:
        os.close(folder)

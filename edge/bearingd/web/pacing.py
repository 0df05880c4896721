"""Keeps viewers from starving the daemon's loop, with which the server's threads share one interpreter lock."""

import tempfile
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import IO, Self

from bearingd.errors import UserError

SHARE = 0.15  # of a core, for all viewers together; one viewer needs a tenth of that
BURST_S = 0.25  # processor time that may be spent at once after a quiet spell, so that a page opens without delay
MOST_DOWNLOADS = 2  # being written at once; each holds a thread of the server


class Pacer:
    """A context in which one thread works at a time, and waits first if viewers have used up their share."""

    def __init__(self) -> None:
        self.downloads = 0  # being written now
        self._lock = threading.Lock()
        self._paid_at_s = 0.0  # when the processor time spent so far will have been earned
        self._began_s = 0.0

    def __enter__(self) -> None:
        self._lock.acquire()
        time.sleep(max(0.0, self._paid_at_s - BURST_S / SHARE - time.monotonic()))
        self._paid_at_s = max(self._paid_at_s, time.monotonic())
        self._began_s = time.thread_time()

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._paid_at_s += (time.thread_time() - self._began_s) / SHARE
        self._lock.release()

    def give_way(self) -> None:
        """From within a long job: lets the other requests, and the loop, have their turn."""
        self.__exit__(None, None, None)
        time.sleep(0.001)  # a lock is not fair: without a pause, this thread would win it again
        self.__enter__()


class PacedFile:
    """A download being written, within the pacer. It may take minutes, so it goes to disk and often gives way.

    It raises UserError if too many are being written, or once nobody is waiting for it.
    """

    def __init__(self, pacer: Pacer, is_abandoned: Callable[[], bool]) -> None:
        self._pacer = pacer
        self._is_abandoned = is_abandoned
        self._paused_at = 0

    def __enter__(self) -> Self:
        if self._pacer.downloads >= MOST_DOWNLOADS:
            raise UserError(f"{MOST_DOWNLOADS} other downloads are being written. Try again when one has finished.")
        self._pacer.downloads += 1
        self.file: IO[bytes] = tempfile.SpooledTemporaryFile(max_size=2**18)  # the response closes it
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._pacer.downloads -= 1
        if error:
            self.file.close()
        else:
            self.file.seek(0)

    def write(self, text: str) -> None:
        self.file.write(text.encode())
        if self.file.tell() > self._paused_at + 2**16:
            self._paused_at = self.file.tell()
            self._pacer.give_way()
            if self._is_abandoned():
                raise UserError("The download was abandoned.")

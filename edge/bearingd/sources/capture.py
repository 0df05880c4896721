"""Runs a maker's library in a process of its own, so that its leaks, hangs and crashes end with that process.

The program gets a descriptor's number as its first argument. There it writes the device's name on a line, and then
interleaved float32 samples. When it stops, its last line on standard error says why.
"""

import os
import select
import subprocess
import sys
from contextlib import ExitStack, suppress
from io import FileIO
from pathlib import Path

from bearingd.samples import Block
from bearingd.sources.base import SourceError, StreamStats
from bearingd.sources.decoder import as_pipe
from bearingd.sources.pipe import BareDecoder

START_S = 8.0  # PortAudio tries every card as it starts
STOP_S = 0.4  # for the program to see that its reader has gone, and stop the device


class CaptureProcess:
    def __init__(self, program: str, label: str, gains: tuple[float, ...], stats: StreamStats) -> None:
        """`program` is a file of this folder."""
        self._program = Path(__file__).with_name(program)
        self._label = label
        self._decoder = BareDecoder("float32", sys.byteorder, gains, stats)
        self._process: subprocess.Popen[bytes] | None = None
        self._pipes = ExitStack()

    def start(self, *arguments: object) -> str:
        """Returns the device's name, once it is open."""
        samples_in, samples_out = os.pipe()
        errors_in, errors_out = os.pipe()
        self._samples = self._pipes.enter_context(as_pipe(samples_in))
        self._errors = self._pipes.enter_context(as_pipe(errors_in))
        os.set_blocking(errors_out, False)
        with FileIO(samples_out, "w"), FileIO(errors_out, "w"):
            self._process = subprocess.Popen(
                [sys.executable, "-P", self._program, *map(str, (samples_out, *arguments))],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # C libraries print warnings there
                stderr=errors_out,
                pass_fds=[samples_out],
                start_new_session=True,  # Ctrl-C is for the daemon, which then ends it
            )
        waiter = select.poll()
        waiter.register(samples_in, select.POLLIN)
        if not waiter.poll(1000 * START_S):
            raise SourceError(f"{self._label} does not answer: replug or power-cycle it")
        name = self._samples.readline().decode().strip()
        if not name:
            raise SourceError(self._why_stopped())
        self._decoder.reset()
        return name

    def read(self, wanted: int) -> list[Block]:
        try:
            return self._decoder.drain(self._samples, wanted)
        except EOFError:
            raise SourceError(self._why_stopped()) from None

    def _why_stopped(self) -> str:
        lines = (self._errors.readall() or b"").decode(errors="replace").splitlines()
        return lines[-1] if lines else f"the process that reads {self._label} was killed"

    def stop(self) -> None:
        self._pipes.close()
        if self._process is not None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(STOP_S)
            self._process.kill()
            self._process.wait()
            self._process = None

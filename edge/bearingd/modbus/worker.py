"""A thread for the pollers or the server, so that nothing they wait for holds up the monitors."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future

CLOSE_S = 5.0  # closing takes a millisecond, once a busy machine lets the thread run


class Worker:
    """Runs the job from now until `close` cancels it."""

    def __init__(self, job: Callable[[], Coroutine[None, None, None]]) -> None:
        self._closing: Future[None] = Future()
        self._closed = threading.Event()  # the thread itself may still be waiting for a name to be looked up
        threading.Thread(target=lambda: asyncio.run(self._run(job)), name="modbus", daemon=True).start()

    def close(self) -> None:
        if not self._closing.done():
            self._closing.set_result(None)
            self._closed.wait(CLOSE_S)

    async def _run(self, job: Callable[[], Coroutine[None, None, None]]) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                task = group.create_task(job())
                await asyncio.wrap_future(self._closing)
                task.cancel()
        finally:
            self._closed.set()

"""The system calls that kernels make, so that they can wait for a device without the interpreter or its lock."""

import select

import numpy as np
from numba import types
from numpy.typing import NDArray

read = types.ExternalFunction("read", types.intp(types.intc, types.uintp, types.intp))
write = types.ExternalFunction("write", types.intp(types.intc, types.uintp, types.intp))
poll = types.ExternalFunction("poll", types.intc(types.uintp, types.uintp, types.intc))


def pollfd(descriptor: int) -> NDArray[np.int32]:
    """The struct with which `poll` waits until it is readable, on a little-endian machine."""
    return np.array([descriptor, select.POLLIN], np.int32)

"""Bearing health and fault diagnosis on a small gateway."""

import os

__version__ = "3.0.0"

# Each of these is read once, when its library is imported, so they are set before any of our modules can import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small: a pool only spins
if "CACHE_DIRECTORY" in os.environ:  # under systemd, the only writable place for compiled kernels
    os.environ.setdefault("NUMBA_CACHE_DIR", os.environ["CACHE_DIRECTORY"])

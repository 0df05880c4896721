"""How every kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.extending import overload

P = ParamSpec("P")
R = TypeVar("R")

# Sums may be reordered, so that loops vectorise; NaN and infinity keep their meaning, since sensors do send them.
OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compiles on first use and caches on disk. The cache tracks only the defining file: keep callees in it.

    A cache that is garbled or cannot be written costs the time to compile, and is never an error. Arguments
    are passed by position.
    """
    compiled: Any

    def first_call(*args: Any) -> Any:
        nonlocal compiled
        compiled = numba.njit(function, cache=True, **OPTIONS)
        return compiled(*args)

    compiled = first_call

    @wraps(function)
    def call(*args: Any) -> Any:
        nonlocal compiled
        try:
            return compiled(*args)
        except Exception as error:  # unpickling a garbled file may raise anything
            if compiled is first_call or tuple(map(numba.typeof, args)) not in compiled.signatures:
                compiled = _with_empty_cache(function)
            elif not isinstance(error, OSError):  # the kernel's own error, rather than a failure to save it
                raise
        with suppress(OSError):  # saving failed, and the compiled code is in memory
            return compiled(*args)
        return compiled(*args)

    # Called from another kernel, the function is compiled into that one.
    overload(call, jit_options=OPTIONS, strict=False)(lambda *args, **kwargs: function)
    return cast(Callable[P, R], call)


def _with_empty_cache(function: Callable[..., Any]) -> Any:
    """Or with no cache, where none can be written."""
    try:
        compiled = numba.njit(function, cache=True, **OPTIONS)
        compiled.recompile()  # with nothing compiled yet, this only empties the cache
    except (OSError, RuntimeError):  # RuntimeError: Numba found no folder that it may write to
        return numba.njit(function, **OPTIONS)
    return compiled

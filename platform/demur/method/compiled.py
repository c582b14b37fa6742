"""How kernels are compiled: on first use, without the GIL, and cached on disk."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar
from zlib import crc32

from numba import njit

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function. It frees the GIL, so that threads and heartbeats can run.

    A kernel holds copies of those that it calls, but Numba renews its cache only when the kernel's
    own file changes. So the name that it is cached under changes with the other files.
    """
    function.__qualname__ += f"_{_imported_code(function.__module__):08x}"
    compiled: Callable[P, R] = njit(nogil=True, cache=True, error_model="numpy")(function)
    return compiled


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a small function into each kernel that calls it."""
    compiled: Callable[P, R] = njit(inline="always", error_model="numpy")(function)
    return compiled


@cache
def _imported_code(module: str) -> int:
    """A checksum of the package's files whose functions a module imports, however indirectly."""
    package = module.partition(".")[0]
    origins = {str(getattr(each, "__module__", "")) for each in vars(sys.modules[module]).values()}
    checksum = 0
    for name in sorted(origins - {module}):
        if name.startswith(f"{package}."):
            source = Path(sys.modules[name].__file__ or "").read_bytes()
            checksum = crc32(source, checksum ^ _imported_code(name))
    return checksum

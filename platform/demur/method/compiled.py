"""How kernels are compiled: on first use, without the GIL, and cached on disk."""

import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, update_wrapper
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ParamSpec, TypeVar, cast
from zlib import crc32

import numpy as np
from numba import njit
from numba.extending import typeof_impl

P = ParamSpec("P")
R = TypeVar("R")

_FEW_ROWS = 16
_SECONDS_UNCOMPILED = 1.0
_deferral = SimpleNamespace(seconds=0.0)
_is_nested = ContextVar("is_nested", default=False)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function. It frees the GIL, so that threads and heartbeats can run.

    A kernel holds copies of those that it calls, but Numba renews its cache only when the kernel's
    own file changes. So the name that it is cached under changes with the other files.
    """
    function.__qualname__ += f"_{_imported_code(function.__module__):08x}"
    compiled: Callable[P, R] = njit(nogil=True, cache=True, error_model="numpy")(function)
    return compiled


class _RowKernel:
    """Other kernels call its compiled form, whatever it does itself."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._plain = function
        self.compiled: Any = kernel(function)

    def __call__(self, *arguments: Any) -> Any:
        if _deferral.seconds <= 0 or self.compiled.signatures:
            return self.compiled(*arguments)
        if _is_nested.get():
            return self._plain(*arguments)
        if np.ndim(arguments[0]) != 2 or len(arguments[0]) > _FEW_ROWS:
            _deferral.seconds = 0
            return self.compiled(*arguments)
        token, started = _is_nested.set(True), time.monotonic()
        try:
            with np.errstate(all="ignore"):
                return self._plain(*arguments)
        finally:
            _is_nested.reset(token)
            _deferral.seconds -= time.monotonic() - started


typeof_impl.register(_RowKernel)(lambda each, context: typeof_impl(each.compiled, context))


def row_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that answers cases. It must also run as plain Python, and so must all it calls."""
    return cast(Callable[P, R], _RowKernel(function))


def defer_compiling() -> None:
    """Answer the next few cases as plain Python, which is far sooner than compiling for them."""
    _deferral.seconds = _SECONDS_UNCOMPILED


def is_cached(function: Any) -> bool:
    """Whether some process has compiled a kernel, and left it on disk."""
    compiled = function.compiled if isinstance(function, _RowKernel) else function
    return any(Path(compiled.stats.cache_path).glob(f"*.{compiled.py_func.__qualname__}-*"))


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

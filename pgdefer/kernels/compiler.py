"""The one way in which this package compiles a function."""

import hashlib
import inspect
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Sums may be reordered and fused, which vectorises them; NaN and infinity keep their meaning.
VECTORISED = {"reassoc", "contract", "nsz"}


def compiled(fastmath: set[str] | bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile on first use, without the GIL, and cache on disk where a folder is writable."""
    flags = sorted(fastmath) if isinstance(fastmath, set) else fastmath

    def decorate(function: Callable[..., Any]) -> Any:
        options: Any = {"fastmath": fastmath, "error_model": "numpy", "no_cfunc_wrapper": True}
        jitted: Any = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError, OSError):  # a read-only install with no writable home
            jitted._cache = _Cache(function, flags)
        return jitted

    return decorate


def awaits_compiling(kernel: Any) -> bool:
    """Whether the kernel has a cache on disk, with nothing in it yet."""
    with suppress(Exception):  # as in `load_overload`
        return isinstance(kernel._cache, _Cache) and not kernel._cache._cache_file._load_index()
    return False


class _Cache(FunctionCache):
    """numba's cache, made to notice flags and helpers in other files, and never to be fatal."""

    def __init__(self, function: Callable[..., Any], flags: object) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = flags, _fingerprint(Path(inspect.getfile(function)))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own would first import all of its compiler, and SciPy's BLAS. Machine code needs
        # only the runtime.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            self._forget()

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            self._forget()  # The index is written first, and may now point to older code.

    def _forget(self) -> None:
        with suppress(OSError):
            os.unlink(self._cache_file._index_path)


@cache
def _fingerprint(module: Path) -> str:
    """A hash of a module's source, and of the neighbours that it imports."""
    source = module.read_bytes()
    neighbours = re.findall(r"^from \.(\w+) import", source.decode(), re.MULTILINE)
    theirs = "".join(_fingerprint(module.with_stem(name)) for name in neighbours)
    return hashlib.sha256(source + theirs.encode()).hexdigest()

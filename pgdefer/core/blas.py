"""BLAS on one thread, for runs of small products.

NumPy's copy and SciPy's each leave threads spinning after a call, and the two then fight.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController

_lock, _limit, _holders = threading.Lock(), ExitStack(), set[object]()


@cache
def _pools() -> ThreadpoolController:
    import_module("scipy.linalg")
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so the last thread to leave puts it back."""
    holder = object()
    try:
        with _lock:
            if not _holders:
                _limit.enter_context(_pools().limit(limits=1, user_api="blas"))
            _holders.add(holder)
        yield
    finally:
        with _lock:
            _holders.discard(holder)
            if not _holders:
                _limit.close()

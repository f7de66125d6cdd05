"""A clock that stands still while a kernel compiles or loads, so that no time limit pays for it."""

import threading
import time
from typing import Any

from numba.core import event


class _Pauses(threading.local):
    depth, began, total = 0, 0.0, 0.0


_pauses = _Pauses()


class _Listener(event.Listener):
    def on_start(self, _event: Any) -> None:
        if not _pauses.depth:
            _pauses.began = time.perf_counter()
        _pauses.depth += 1

    def on_end(self, _event: Any) -> None:
        if _pauses.depth == 1:
            _pauses.total += time.perf_counter() - _pauses.began
        _pauses.depth = max(_pauses.depth - 1, 0)


event.register("numba:compiler_lock", _Listener())


def working_time() -> float:
    """`time.perf_counter`, less the time that this thread has spent on numba's compiler."""
    return time.perf_counter() - _pauses.total

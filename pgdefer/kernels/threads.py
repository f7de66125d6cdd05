"""Run a GIL-free kernel on every core, safely under both threads and ``fork``.

Waking a sleeping thread takes as long as a mid-sized pass, and the system often wakes it on the
caller's own core. So a helper that has finished waits briefly inside the kernel for the next pass,
and sleeps only if none comes. The caller never depends on a helper arriving.
"""

import os
import threading
import time
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np

MAX_THREADS = 32
_CELLS_PER_RUN = 2**18
# The counters of one pass, on separate cache lines.
CLAIMED, FINISHED, NUMBER, PATIENCE = 0, 8, 16, 17
# How often a helper looks for the next pass before it sleeps: about 0.2 ms.
HELPER_SPINS = 40_000
_NO_BELL = np.zeros(1, np.int64)


class _Crew:
    """One calling thread's helpers."""

    def __init__(self) -> None:
        self.bell = np.zeros(1, np.int64)  # the number of the latest pass to begin
        self.helpers: list[Future[None]] = []
        self.job: tuple[Callable[..., bool], tuple[Any, ...]] | None = None

    def lead(
        self, kernel: Callable[..., bool], arguments: Any, counters: np.ndarray, n_helpers: int
    ) -> None:
        counters[NUMBER], counters[PATIENCE] = self.bell[0] + 1, HELPER_SPINS
        arguments = (*arguments, counters, self.bell)
        self.job = kernel, arguments
        self.helpers = [helper for helper in self.helpers if not helper.done()]
        if len(self.helpers) < n_helpers:
            self.helpers += _summon(self.help, n_helpers - len(self.helpers))
        while not kernel(*arguments, True):
            time.sleep(5e-5)  # a helper has lost its core, and may need this one
            for helper in self.helpers:
                if helper.done():
                    helper.result()

    def help(self) -> None:
        while job := self.job:
            if not job[0](*job[1], False):
                if self.job is job:
                    self.job = None  # let go of the problem's arrays
                return


_leading: set[_Crew] = set()


@cache
def _pool() -> futures.Executor:
    return futures.ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="pgdefer")


@cache
def _local() -> threading.local:
    return threading.local()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_local.cache_clear)
    os.register_at_fork(after_in_child=_leading.clear)


def thread_count() -> int:
    """numba's setting: every core, unless ``NUMBA_NUM_THREADS`` says otherwise."""
    return min(numba.config.NUMBA_NUM_THREADS, MAX_THREADS)  # type: ignore[attr-defined]


def run_together(kernel: Callable[..., bool], n_chunks: int, *arguments: Any) -> None:
    """Call ``kernel(*arguments, counters, bell, leads)`` here and on other cores.

    Each call claims chunks until none is left. The leader rings the bell first, and at the end
    returns whether every chunk is finished. A helper returns whether the bell has rung again.
    """
    counters = np.zeros(PATIENCE + 1, np.int64)
    if n_chunks == 1:
        kernel(*arguments, counters, _NO_BELL, True)
        return
    local = _local()
    if not hasattr(local, "crew"):
        local.crew = _Crew()
    try:
        _leading.add(local.crew)
        # Threads that are solving at once share the cores out.
        if (wanted := min(thread_count() // len(_leading), n_chunks) - 1) > 0:
            local.crew.lead(kernel, arguments, counters, wanted)
        else:
            kernel(*arguments, counters, _NO_BELL, True)
    finally:
        _leading.discard(local.crew)


def share_out(work: Callable[[slice], Any], height: int, width: int) -> None:
    """Call ``work`` on runs of a table's rows, on every core if there are plenty."""
    n_runs = min(height * width // _CELLS_PER_RUN + 1, height)
    runs = iter([slice(height * i // n_runs, height * (i + 1) // n_runs) for i in range(n_runs)])

    def drain() -> None:
        for rows in runs:
            work(rows)

    helpers = _summon(drain, min(thread_count(), n_runs // 2) - 1)
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def _summon(job: Callable[[], None], count: int) -> list[Future[None]]:
    with suppress(RuntimeError):  # There are no helpers once the main thread has returned.
        return [_pool().submit(job) for _ in range(count)]
    return []


def interruptible(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a library that ignores Ctrl-C. On Ctrl-C the call is left to finish unseen."""
    if threading.current_thread() is not threading.main_thread():  # Only it hears Ctrl-C.
        return function(*arguments, **options)
    outcome: Future[Any] = Future()

    def call() -> None:
        try:
            outcome.set_result(function(*arguments, **options))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    while not outcome.done():  # On Windows, Ctrl-C cannot end a wait that has no timeout.
        futures.wait([outcome], timeout=0.1)
    return outcome.result()

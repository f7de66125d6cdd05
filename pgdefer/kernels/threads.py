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
# The counters of one pass, on separate cache lines.
CLAIMED, FINISHED, NUMBER = 0, 8, 16


class _Crew:
    """One calling thread's helpers."""

    def __init__(self) -> None:
        self.bell = np.zeros(1, np.int64)  # the number of the latest pass to begin
        self.helpers: list[Future[None]] = []
        self.job: tuple[Callable[..., bool], tuple[Any, ...]] | None = None

    def help(self) -> None:
        while job := self.job:
            if not job[0](*job[1], False):
                if self.job is job:
                    self.job = None  # let go of the problem's arrays
                return


@cache
def _pool() -> futures.Executor:
    return futures.ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="pgdefer")


@cache
def _local() -> threading.local:
    return threading.local()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_local.cache_clear)


def thread_count() -> int:
    """numba's setting: every core, unless ``NUMBA_NUM_THREADS`` says otherwise."""
    return min(numba.config.NUMBA_NUM_THREADS, MAX_THREADS)  # type: ignore[attr-defined]


def run_together(kernel: Callable[..., bool], n_chunks: int, *arguments: Any) -> None:
    """Call ``kernel(*arguments, counters, bell, leads)`` here and on other cores.

    Each call claims chunks until none is left. The leader rings the bell first, and at the end
    returns whether every chunk is finished. A helper returns whether the bell has rung again.
    """
    counters, wanted = np.zeros(NUMBER + 1, np.int64), min(thread_count(), n_chunks) - 1
    if not wanted:
        kernel(*arguments, counters, counters[NUMBER:], True)
        return
    local = _local()
    if not hasattr(local, "crew"):
        local.crew = _Crew()
    crew = local.crew
    counters[NUMBER] = crew.bell[0] + 1
    arguments = (*arguments, counters, crew.bell)
    crew.job = kernel, arguments
    crew.helpers = [helper for helper in crew.helpers if not helper.done()]
    with suppress(RuntimeError):  # There are no helpers once the main thread has returned.
        crew.helpers += [_pool().submit(crew.help) for _ in range(wanted - len(crew.helpers))]
    while not kernel(*arguments, True):
        time.sleep(5e-5)  # a helper has lost its core, and may need this one
        for helper in crew.helpers:
            if helper.done():
                helper.result()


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
    return outcome.result()

"""Timing, isolation and reporting."""

import ctypes
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from pgdefer.cli.terminal import show_table


@dataclass
class Run:
    """The settings of one run, and the targets that it has met or missed."""

    full: bool
    output: Path
    data: Path | None
    targets: dict[str, bool] = field(default_factory=dict)

    def target(self, statement: str, met: Any) -> None:
        self.targets[statement] = bool(met)
        print(f"{'met' if met else 'MISSED'}: {statement}")


def seconds(function: Callable[[], Any]) -> float:
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def race(entrants: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """Median seconds, after a warm-up, with the entrants taking turns.

    A pause before each turn lets the threads that the last entrant left spinning come to rest.
    """
    times: dict[str, list[float]] = {name: [] for name in entrants}
    for function in entrants.values():
        function()
    for _ in range(rounds):
        for name, function in entrants.items():
            time.sleep(0.12)
            turn = [seconds(function)]
            while sum(turn) < 0.1:
                turn.append(seconds(function))
            times[name].append(median(turn))
    return {name: median(turns) for name, turns in times.items()}


def isolated(function: Callable[[], Any], limit: float) -> Any:
    """The function's result from a forked child, or None if it takes over ``limit`` seconds."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    sys.stdout.flush()
    with suppress(AttributeError):  # freed memory that glibc kept would hide the child's use of it
        ctypes.CDLL(None).malloc_trim(0)
    child = context.Process(target=lambda: theirs.send(function()))
    child.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(limit) else None
    finally:
        child.kill()
        child.join()


def fresh_python(code: str, *arguments: Any, **environment: str) -> str:
    """What the code prints in a new process."""
    # Through a shell that stays, so that the peak memory is not inherited from this process.
    command = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c", code, *arguments]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def peak_megabytes() -> float:
    """This process's largest resident size so far."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def duration(time_taken: float | str) -> str:
    if isinstance(time_taken, str):
        return time_taken
    return f"{time_taken:.3g} s" if time_taken >= 0.9995 else f"{1000 * time_taken:.3g} ms"


def table(title: str, header: list[str], rows: list[Any]) -> None:
    print(f"\n{title}")
    show_table(header, rows)
    sys.stdout.flush()

"""Whether the helper threads earn their wait for the next pass, on an idle machine and a busy."""

import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from statistics import geometric_mean
from typing import Any

import numba
from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor

import pgdefer
from pgdefer.kernels import threads

from .harness import Run, race, table
from .suite import simulated

_CORES = os.cpu_count() or 1
# The threads of a solve, and the helpers' spins.
_MODES = {
    "one thread": (1, 0),
    "helpers that sleep": (_CORES, 0),
    "helpers that wait": (_CORES, threads.HELPER_SPINS),
}


def _solves(problem: pgdefer.Problem, n_threads: int, spins: int) -> None:
    # joblib sets this in its processes, to each one's share of the cores.
    n_threads = min(n_threads, int(os.environ.get("NUMBA_NUM_THREADS", _CORES)))
    vars(numba.config)["NUMBA_NUM_THREADS"], threads.HELPER_SPINS = n_threads, spins
    for _ in range(max(4 * 10**5 // problem.n_cases, 1)):
        pgdefer.solve(problem)


def _together(backend: str, *arguments: Any) -> None:
    Parallel(_CORES, backend=backend)(delayed(_solves)(*arguments) for _ in range(_CORES))


def measure(run: Run) -> dict[str, Any]:
    shapes = [simulated(20_000, 100), simulated(9000, 450, n_classes=5, votes_per_case=9)]
    shapes += [simulated(200_000, 2000, votes_per_case=9)] * run.full
    problems, found = [pgdefer.Problem(**arguments) for arguments in shapes], {}
    job: Any
    for name, job, n_hogs in [
        ("idle", _solves, 0),
        ("every core busy", _solves, _CORES),
        ("joblib's threads", partial(_together, "threading"), 0),
        ("joblib's processes", partial(_together, "loky"), 0),
    ]:
        with ExitStack() as stack:
            for _ in range(n_hogs):
                hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
                stack.callback(hog.kill)
            races = [
                race(
                    {mode: partial(job, p, *each) for mode, each in _MODES.items()},
                    1 + 2 * run.full,
                )
                for p in problems
            ]
        found[name] = {
            mode: geometric_mean(times["one thread"] / times[mode] for times in races)
            for mode in _MODES
        }
    get_reusable_executor(reuse=True).terminate()  # or its workers outlive the run by minutes
    rows = [[name, *(f"{speed:.2f}" for speed in row.values())] for name, row in found.items()]
    table("Speed beside one thread", ["machine", *_MODES], rows)
    idle = found["idle"]
    gain = idle["helpers that wait"] / idle["helpers that sleep"]
    run.target(f"waiting pays on an idle machine: {gain:.2f}x", gain > 1.05)
    return found

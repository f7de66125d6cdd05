"""A first run compiles on every core.

numba compiles one function at a time in a process. So other processes run small jobs that need
what the command will need later, and it finds their kernels in the cache.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from ..core.checks import Floats
from ..core.constraints import Box
from ..core.objective import Objective, Point
from ..kernels.compiler import awaits_compiling
from ..kernels.quadratic import propose
from ..kernels.threads import thread_count
from . import collect_seldom


class _Parabola(Objective):
    """It takes the solver's step, and needs no pass over votes, which the command compiles."""

    box, convex = Box(np.zeros(1), np.ones(1), np.zeros(1)), True

    def at(self, x: Floats) -> Point:
        return self._point(x, float(x[0] ** 2), 2 * x, np.full(1, 2.0))


def _step() -> None:
    from ..solvers import solve_quietly

    solve_quietly(_Parabola())


def _questions() -> None:
    from ..committees import plan_questions

    plan_questions([[0.5, 0.5]], [[[0.9, 0.1], [0.1, 0.9]]], 1)


def _plain_problem() -> None:
    from ..core.problem import Problem
    from ..solvers import solve_quietly

    solve_quietly(Problem([[0, 1], [1, 1], [0, 0], [1, 0]], [0, 1, 1, 0]))


JOBS = _step, _questions, _plain_problem  # in the order in which `evaluate` needs them


@contextmanager
def compiling_ahead(n_jobs: int = len(JOBS)) -> Iterator[None]:
    """Share the first ``n_jobs`` among the other cores, if nothing has been compiled yet."""
    n_helpers = min(thread_count() - 1, n_jobs) if awaits_compiling(propose) else 0
    with ExitStack() as helpers:
        for first in range(n_helpers):
            jobs = map(str, range(first, n_jobs, n_helpers))
            with suppress(OSError):  # The command can do without.
                helper = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, *jobs],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                helpers.enter_context(helper)
                helpers.callback(helper.terminate)
        yield


if __name__ == "__main__":
    collect_seldom()
    for number in sys.argv[1:]:
        JOBS[int(number)]()

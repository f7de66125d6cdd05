"""Stochastic projected gradient:  x <- project(x - step * a minibatch's gradient), averaged."""

import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats, Seed
from ..core.problem import Problem
from .driver import Callback, Run, follow
from .minibatch import Minibatches

_STEPS_BETWEEN_CERTIFICATES = (16, 2000)


def averages(batches: Minibatches, start: Floats, step: float) -> Iterator[Floats]:
    """Yield x_0, and then the mean of x_1, ..., x_t in which x_s weighs s."""
    x = mean = start
    for t in count(1):
        yield mean
        x = batches.problem.nearest(x - step * batches.draw(x))
        mean = mean + (x - mean) * (2 / (t + 1))


def run(
    problem: Problem,
    start: Floats,
    tol: float,
    max_iter: int,
    time_limit: float | None,
    callback: Callback | None,
    record: bool,
    step: float | None = None,
    batch_size: int = 32,
    dropout: Any = 0.0,
    rng: Seed = None,
) -> Run:
    """The last average, with its certificate."""
    batches = Minibatches(problem, batch_size, dropout, rng)
    step = batches.step(max_iter) if step is None else checks.as_number(step, "step", low=1e-300)
    # A certificate takes a pass over all the cases, so unless each is wanted, earn it first.
    watched, a_pass = record or callback is not None, problem.n_cases // batch_size
    stride = 1 if watched else int(np.clip(a_pass, *_STEPS_BETWEEN_CERTIFICATES))
    certified = (
        problem.at(problem.nearest(x))
        for t, x in enumerate(averages(batches, start, step))
        if t % stride == 0 or t == max_iter
    )
    # The gap is that of the loss without dropout, so under dropout it is no reason to stop.
    enough = -np.inf if batches.dropout.any() else tol
    found = follow(
        certified, enough, math.ceil(max_iter / stride), time_limit, callback, record, True, problem
    )
    under = ", and the gap is for the loss without dropout" if batches.dropout.any() else ""
    return found._replace(n_iter=min(found.n_iter * stride, max_iter), reason=found.reason + under)

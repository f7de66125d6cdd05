"""What every solver returns."""

import warnings
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.checks import Floats


class ConvergenceWarning(UserWarning):
    """A solve ended above its tolerance. The result is feasible and its gap is true."""


class Step(NamedTuple):
    """One iterate, as a callback sees it. The start has ``n_iter == 0``."""

    n_iter: int
    x: Floats
    objective: float
    gap: float
    seconds: float


@dataclass(frozen=True)
class History:
    """The objective, gap and elapsed time at the start and after each step."""

    objective: Floats
    gap: Floats
    seconds: Floats


@dataclass(frozen=True, eq=False)
class Result:
    """A feasible point and its certificate.

    Attributes
    ----------
    weights : (k, m)
    intercept : b, learnt or fixed: a float, or past two classes (C,), starting with 0
    x : both as one vector, in the layout of `Problem.pack`
    objective : f at this point
    gap : an upper bound on ``objective`` minus the optimum
    converged : whether ``gap <= tol``, and nothing else
    n_iter : the steps taken
    status : why the solver stopped, as a sentence
    seconds : the time taken, less any spent on compiling
    history : `History`, if it was asked for
    """

    weights: Floats = field(repr=False)
    intercept: Any
    x: Floats = field(repr=False)
    objective: float
    gap: float
    converged: bool
    n_iter: int
    status: str
    seconds: float
    history: History | None = field(repr=False)

    def warn_if_short(self) -> None:
        """Warn the caller of the function that calls this."""
        if not self.converged:
            warnings.warn(self.status, ConvergenceWarning, stacklevel=3)


def intercepts(result: Result) -> Floats:
    """(C,), for two classes as for more."""
    return np.asarray(result.intercept if np.ndim(result.intercept) else [0, result.intercept])

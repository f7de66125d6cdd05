"""The linear rate at which projected gradient ends, with or without a ridge."""

from dataclasses import dataclass

import numpy as np

from .. import bounds
from ..core.checks import Floats
from ..core.objective import rounding
from ..core.problem import Problem

_MOST_FREE = 2000  # their Hessian is written out
_FLAT = 1e-10  # of L: copies and silent experts give curvatures that are 0 but for rounding


@dataclass(frozen=True)
class Contraction:
    """The factor by which a step shrinks f - f*.

    Attributes
    ----------
    predicted : (1 - mu / L)^2, which bounds the factor's limit
    measured : its mean over the last quarter of the steps that rounding leaves visible
    curvature : mu, the least positive curvature among the coordinates not pressed on a bound
    n_free : the number of those coordinates
    step, excess : the last of those steps, and f - f* there
    """

    predicted: float
    measured: float
    curvature: float
    n_free: int
    step: int
    excess: float

    @classmethod
    def of(cls, problem: Problem, optimum: Floats, values: Floats) -> "Contraction | None":
        """From f along a run at step 1 / L. None for a short run, or if none or many are free."""
        at = problem.at(optimum)
        least, inside = at.value, (problem.lower < optimum) & (optimum < problem.upper)
        # |g(x) - g(x*)|^2 <= 2 L (f(x) - f*), so a smaller slope may be 0 at x*.
        level = at.gradient**2 <= 2 * problem.smoothness * (at.gap + rounding(least))
        free = np.flatnonzero(inside | level)
        excess = values - least
        last = int(np.count_nonzero(excess > rounding(least))) - 1
        if last < 4 or not 0 < free.size <= _MOST_FREE:
            return None
        curvatures = np.linalg.eigvalsh(problem.sampled_hessian(optimum, free, problem.n_cases))
        curvatures = curvatures[curvatures > _FLAT * problem.smoothness]
        if not curvatures.size:
            return None
        mu, span = float(curvatures[0]), last // 4
        return cls(
            predicted=bounds.pgd_distance(mu)(1, problem.smoothness, 1.0),
            measured=float(excess[last] / excess[last - span]) ** (1 / span),
            curvature=mu,
            n_free=free.size,
            step=last,
            excess=float(excess[last]),
        )

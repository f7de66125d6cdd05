"""A loss of the user's own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import checks
from .checks import Floats
from .constraints import Box
from .objective import Objective, Point
from .problem import Problem


class Loss(Objective):
    """A smooth function of your own, for `solve` and `audit`.

    Parameters
    ----------
    function : x -> (value, gradient), or (value, gradient, the Hessian's diagonal)
        The diagonal may be rough. With it, "auto" is the tuned solver.
    domain : Problem, or a pair (lower, upper) of finite vectors
        A problem lends its layout of x, its box and its feasible set.
    convex : bool
        Your word that it is convex, on which the certificate rests. Otherwise it can only be
        audited, by its stationarity.
    smoothness : float, optional
        L, which rates and the default steps of "pgd" and "fista" need.
    strong_convexity : float
        mu, which tightens the certificate.
    """

    def __init__(
        self,
        function: Callable[[Floats], Any],
        domain: Any,
        *,
        convex: bool,
        smoothness: float | None = None,
        strong_convexity: float = 0.0,
    ) -> None:
        if not callable(function):
            raise ValueError(f"function must map x to (value, gradient), not be {function!r}")
        self._function, self.convex = function, bool(convex)
        self.smoothness = None if smoothness is None else checks.as_number(smoothness, "smoothness")
        self._problem = domain if isinstance(domain, Problem) else None
        if self._problem is None:
            lower, upper = _corners(domain)
        else:
            (lower, upper, _), self.constraint = domain.box, domain.constraint
        mu = checks.as_number(strong_convexity, "strong_convexity")
        self.box = Box(lower, upper, np.full(lower.size, mu))

    def at(self, x: Floats) -> Point:
        answer, size = self._function(x.copy()), x.size
        if not isinstance(answer, (tuple, list)) or len(answer) not in (2, 3):
            raise ValueError("the loss must return (value, gradient), and perhaps a diagonal")
        value = checks.as_vector(np.ravel(answer[0]), "the loss's value", 1, per="call")
        gradient = checks.as_vector(answer[1], "the loss's gradient", size, per="parameter")
        diagonal = np.empty(0)
        if len(answer) == 3:
            diagonal = checks.as_vector(answer[2], "the loss's diagonal", size, per="parameter")
        return self._point(x, float(value[0]), gradient, np.maximum(diagonal, 0))

    def unpack(self, x: Floats) -> tuple[Floats, Any]:
        """As the problem that is the domain unpacks x."""
        return super().unpack(x) if self._problem is None else self._problem.unpack(x)


def _corners(domain: Any) -> tuple[Floats, Floats]:
    corners, limit = checks.as_numbers(domain, "domain"), checks.MAX_MAGNITUDE
    if corners.ndim != 2 or len(corners) != 2 or not corners.size:
        raise ValueError("domain must be a Problem, or two vectors (lower, upper) of one length")
    checks.check_range(corners, "domain", -limit, limit)
    lower, upper = corners.astype(float, order="C")
    checks.check_range(upper - lower, "upper - lower", 0, np.inf)
    return lower, upper

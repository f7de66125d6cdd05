"""What a solver needs to know about a function on a feasible set."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ..kernels.certificate import box_gap
from . import checks
from .checks import Floats, Indices
from .constraints import TOLERANCE, Box, BudgetConstraint, Constraint, Lagrangian


class Point(NamedTuple):
    """A point with the objective's value, gradient, Hessian diagonal and certificate there."""

    x: Floats
    value: float
    gradient: Floats
    diagonal: Floats  # empty if it is not known
    gap: float  # infinite if the function is not convex
    shortfall: float  # what solvers drive to zero: the gap, or else the stationarity
    excess: float = np.inf  # about f - f*; infinite if unknown, or once the gap is final
    lagrangian: Lagrangian | None = None  # on a simplex or a knapsack, if the diagonal is known

    @property
    def slopes(self) -> Floats:
        """The gradient whose signs show which coordinates can move."""
        return self.gradient if self.lagrangian is None else self.lagrangian.gradient


def rounding(value: float) -> float:
    """How far apart two computed values of f must be before their order means anything."""
    return 1e-12 * max(1.0, abs(value))


class Objective(ABC):
    """A smooth function on a box, or on a set within it. The solvers minimise any of these.

    Subclasses set ``box``, and may offer a Hessian. Only a convex one has a certificate, and it
    must still be convex once sum(box.convexity x^2) / 2 is taken from it.
    """

    box: Box
    constraint: Constraint | None = None
    convex = False
    may_narrow = False

    @abstractmethod
    def at(self, x: Floats) -> Point:
        """Evaluate a float64 vector of the right length, unchecked."""

    @property
    def n_cases(self) -> int:
        """The number of cases that the function sums over."""
        return 1

    def sampled_hessian(self, x: Floats, chosen: Indices, n_cases: int) -> Floats:
        """The Hessian in the ``chosen`` coordinates, from about ``n_cases`` of the cases."""
        raise NotImplementedError

    def hessian_cost(self, n_chosen: int, n_cases: int) -> float:
        """How many evaluations `sampled_hessian` costs; infinite if it is not on offer."""
        return np.inf

    def stiff_directions(self, x: Floats) -> Floats:
        """Rows v for terms v v' of the Hessian that its diagonal and samples leave out."""
        return np.empty((0, x.size))

    def tightened(self, point: Point, tol: float = np.inf) -> Point:
        """The point with its final gap. The work is skipped if that would be over ``tol``."""
        return point

    def expected_gap(self, point: Point) -> float:
        """About what `tightened` would give, at little cost."""
        return point.shortfall

    def rough(self) -> "Objective | None":
        """A much cheaper estimate of the function from some of the cases, if there are plenty."""
        return None

    def narrowed(self, point: Point, unsettled: Indices) -> "Objective | None":
        """The function on a face of the box through ``point``, if that is much cheaper to evaluate.

        The ``unsettled`` coordinates are free on it. Only an objective that `may_narrow` is asked.
        """
        return None

    @property
    def lower(self) -> Floats:
        """The box's lower corner."""
        return checks.read_only(self.box.lower)

    @property
    def upper(self) -> Floats:
        """The box's upper corner."""
        return checks.read_only(self.box.upper)

    @property
    def n_parameters(self) -> int:
        return self.box.lower.size

    @property
    def strong_convexity(self) -> float:
        """mu, or 0 if none is known. A problem's is its least ridge, or 0 if b is learnt."""
        return float(self.box.convexity.min())

    @property
    def centre(self) -> Floats:
        """The feasible point that is nearest to the middle of the box."""
        return self.nearest((self.box.lower + self.box.upper) / 2)

    def project(self, x: Any) -> Floats:
        """The nearest feasible point."""
        return self.nearest(self._parameters(x))

    def nearest(self, x: Floats) -> Floats:
        """`project` for a float64 vector of the right length, unchecked."""
        return self.box.clip(x) if self.constraint is None else self.constraint.project(x, self.box)

    def violation(self, x: Floats) -> str | None:
        """How far x is from feasible, in words, or None if rounding explains it."""
        if (distance := np.abs(self.box.clip(x) - x).max()) > rounding(np.abs(x).max()):
            return f"lies {distance:.3g} outside the box"
        if (distance := np.abs(self.nearest(x) - x).max()) > TOLERANCE and self.constraint:
            return f"lies {distance:.3g} outside the feasible set"
        return None

    def unpack(self, x: Floats) -> tuple[Floats, Any]:
        """The weights and the intercept in x: by default all of it as one row, and None."""
        return np.array(x, float)[None], None

    def value(self, x: Any) -> float:
        """f(x), inside the box or out."""
        return self.at(self._parameters(x)).value

    def gradient(self, x: Any) -> Floats:
        """The gradient of f at x, inside the box or out."""
        return self.at(self._parameters(x)).gradient

    def value_and_gradient(self, x: Any) -> tuple[float, Floats]:
        """Both, in one pass over the votes."""
        point = self.at(self._parameters(x))
        return point.value, point.gradient

    def gap(self, x: Any) -> float:
        """The certificate at a feasible x: an upper bound on f(x) - min f."""
        x = self._parameters(x)
        if fault := self.violation(x):
            raise ValueError(f"only a feasible point has a certificate, but x {fault}")
        return self.tightened(self.at(x)).gap

    def stationarity(self, x: Any) -> float:
        """|x - project(x - gradient)|, which is 0 at a stationary point."""
        x = self._parameters(x)
        return self._stationarity(x, self.at(x).gradient)

    def _stationarity(self, x: Floats, gradient: Floats) -> float:
        step = x - self.nearest(x - gradient)
        return float(np.sqrt(np.sum(step**2)))

    def _parameters(self, x: Any) -> Floats:
        limit = checks.MAX_MAGNITUDE
        return checks.as_vector(x, "x", self.box.lower.size, -limit, limit, per="parameter")

    def _point(self, x: Floats, value: float, gradient: Floats, diagonal: Floats) -> Point:
        box, constraint, excess, lagrangian = self.box, self.constraint, np.inf, None
        if isinstance(constraint, BudgetConstraint) and diagonal.size:
            excess, lagrangian = constraint.lagrangian(x, gradient, diagonal, box)
        if not self.convex:
            gap, shortfall = np.inf, self._stationarity(x, gradient)
        elif constraint is None:
            gap = shortfall = box_gap(x, gradient, *box)
        else:
            gap = shortfall = constraint.gap(x, gradient, box)
        return Point(x, value, gradient, diagonal, gap, shortfall, excess, lagrangian)

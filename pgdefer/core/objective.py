"""What a solver needs to know about a function on a box."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ..kernels.certificate import box_gap
from . import checks
from .checks import Floats, Indices


class Point(NamedTuple):
    """A point with the objective's value, gradient, Hessian diagonal and certificate there."""

    x: Floats
    value: float
    gradient: Floats
    diagonal: Floats
    gap: float


def rounding(value: float) -> float:
    """How far apart two computed values of f must be before their order means anything."""
    return 1e-12 * max(1.0, abs(value))


class Objective(ABC):
    """A smooth function on a box. The tuned solver minimises any of these.

    Subclasses set ``_lower``, ``_upper`` and ``_convexity`` (a lower bound on the curvature in
    each coordinate), and may offer a Hessian.
    """

    _lower: Floats
    _upper: Floats
    _convexity: Floats

    @abstractmethod
    def at(self, x: Floats) -> Point:
        """Evaluate a float64 vector of the right length, unchecked."""

    @property
    @abstractmethod
    def n_cases(self) -> int:
        """The number of cases that the function sums over."""

    def sampled_hessian(self, x: Floats, chosen: Indices, n_cases: int) -> Floats:
        """The Hessian in the ``chosen`` coordinates, from about ``n_cases`` of the cases."""
        raise NotImplementedError

    def hessian_cost(self, n_chosen: int, n_cases: int) -> float:
        """How many evaluations `sampled_hessian` costs; infinite if it is not on offer."""
        return np.inf

    def stiff_directions(self, x: Floats) -> Floats:
        """Rows v for terms v v' of the Hessian that its diagonal and samples leave out."""
        return np.empty((0, x.size))

    def rough(self) -> "Objective | None":
        """A much cheaper estimate of the function from some of the cases, if there are plenty."""
        return None

    @property
    def lower(self) -> Floats:
        """The box's lower corner."""
        return checks.read_only(self._lower)

    @property
    def upper(self) -> Floats:
        """The box's upper corner."""
        return checks.read_only(self._upper)

    @property
    def n_parameters(self) -> int:
        return self._lower.size

    @property
    def centre(self) -> Floats:
        """The middle of the box."""
        return (self._lower + self._upper) / 2

    def project(self, x: Any) -> Floats:
        """The nearest feasible point."""
        return np.clip(self._parameters(x), self._lower, self._upper)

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
        if (outside := (x < self._lower) | (x > self._upper)).any():
            j = np.argmax(outside)
            raise ValueError(f"only a feasible point has a certificate, but x[{j}] is {x[j]}")
        return self.at(x).gap

    def _parameters(self, x: Any) -> Floats:
        limit = checks.MAX_MAGNITUDE
        return checks.as_vector(x, "x", self._lower.size, -limit, limit, per="parameter")

    def _point(self, x: Floats, value: float, gradient: Floats, diagonal: Floats) -> Point:
        gap = box_gap(x, gradient, self._lower, self._upper, self._convexity)
        return Point(x, value, gradient, diagonal, gap)

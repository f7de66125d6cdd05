"""The linear programme behind equal error rates, and its dual.

Over decisions x[d, i] >= 0 that sum to 1 for each case,

    minimise    sum_i q_i sum_d x[d, i] expected[d, i]
    subject to  max_g r[y, g] - min_g r[y, g] <= bounds[y]      for each class y
    where       r[y, g] = sum_i q_i x[y, i] reach[y, g, i] + offsets[y, g].

``r`` is the recall of class y in group g. Its first term is the model's estimate, which makes the
best decision a function of what is known about a case. The offsets are the measured recalls, on
true labels and groups, less that estimate, both at the answer. So the bound holds on the measured
recalls whatever the model gets wrong.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import lsq_linear

from ...core import checks
from ...core.checks import Flags, Floats, Indices

TOLERANCE = 1e-4  # on a gap, and on complementary slackness in units of the cheapest error


@dataclass(frozen=True, eq=False)
class Point:
    """Multipliers, with the decisions (C, n) that they lead to and those decisions' recalls."""

    multipliers: Floats
    temperature: float
    decisions: Floats
    recalls: Floats


@dataclass(frozen=True, eq=False)
class Programme:
    """The cases come last in every array, and the cheapest error costs 1."""

    expected: Floats  # (C, n)
    reach: Floats  # (C, G, n): P(y, g | case) / P(y, g)
    weights: Floats  # q
    labels: Indices
    cells: Indices  # label * G + group
    within: Floats  # each case's share of its cell
    settled: Floats  # (C, G): the recall owed to cases that another rule decides
    bounded: Flags  # (C, G)
    bounds: Floats  # (C,)

    def by_cell(self, per_case: Floats) -> Floats:
        return checks.sums_by(self.cells, per_case, self.settled.size).reshape(self.settled.shape)

    def right(self, decisions: Floats) -> Floats:
        """Each case's chance of the decision that matches its label."""
        n = self.labels.size
        return decisions.ravel().take(self.labels * n + np.arange(n))

    def recalls(self, decisions: Floats) -> Floats:
        return self.settled + self.by_cell(self.within * self.right(decisions))

    def offsets(self, point: Point) -> Floats:
        return point.recalls - np.einsum("ygi,yi->yg", self.reach, self.weights * point.decisions)

    def excess(self, recalls: Floats, slack: Floats | float = 0.0) -> float:
        return float((ranges(recalls, self.bounded, slack) - self.bounds).max())

    def value(self, point: Point) -> float:
        return float((point.decisions * self.expected).sum(axis=0) @ self.weights)

    def shifted(self, multipliers: Floats) -> Floats:
        return self.expected + (multipliers[:, None] @ self.reach)[:, 0]

    def smooth(self, multipliers: Floats, temperature: float) -> Point:
        """The decisions, averaged over the draws."""
        odds = self.shifted(multipliers)
        odds -= odds.min(axis=0)
        odds = np.exp(np.maximum(odds * (-1 / temperature), -50, out=odds), out=odds)
        odds /= odds.sum(axis=0)
        return Point(multipliers, temperature, odds, self.recalls(odds))

    def drawn(self, multipliers: Floats, temperature: float, draws: Floats | float) -> Point:
        chosen = (self.shifted(multipliers) - temperature * draws).argmin(axis=0)
        decisions = (chosen == np.arange(len(self.expected))[:, None]).astype(float)
        return Point(multipliers, temperature, decisions, self.recalls(decisions))

    def lower_bound(self, point: Point) -> float:
        """The dual function, with the point's offsets, and bounds widened to admit the point.

        It needs multipliers that sum to 0 over the groups: then multipliers . r is at most half
        their 1-norm times the range of r.
        """
        multipliers = point.multipliers
        bounds = np.maximum(self.bounds, ranges(point.recalls, self.bounded))
        cheapest = self.shifted(multipliers).min(axis=0) @ self.weights
        allowed = bounds @ np.abs(multipliers).sum(axis=1) / 2
        return float(cheapest + np.vdot(multipliers, self.offsets(point)) - allowed)

    def is_optimal(self, point: Point, tolerance: float = TOLERANCE) -> bool:
        """Whether the point meets the bounds, and pays only for those that it touches."""
        unused = self.allowance(point.multipliers) - np.vdot(point.multipliers, point.recalls)
        return bool(max(self.excess(point.recalls), unused) <= tolerance)

    def allowance(self, multipliers: Floats) -> float:
        """The most that multipliers . r can be within the bounds."""
        return float(self.bounds @ np.abs(multipliers).sum(axis=1) / 2)

    def curvature(self, point: Point) -> Floats:
        """How fast the model expects the bounded recalls to fall as their multipliers rise."""
        torn = np.flatnonzero(point.decisions.max(axis=0) < 0.999)
        classes, groups = np.nonzero(self.bounded)
        reach = self.reach.take(torn, axis=2)[classes, groups] * np.sqrt(self.weights[torn])
        moved = reach * point.decisions.take(torn, axis=1)[classes]
        same_class = classes[:, None] == classes
        return (same_class * (moved @ reach.T) - moved @ moved.T) / point.temperature

    def newton(self, point: Point, curvature: Floats) -> Floats:
        """The multipliers that would be optimal if the recalls were linear in them.

        The recalls that they aim at are the nearest, in the curvature's metric, that meet the
        bounds: each class's lowest recall, plus between 0 and the bound for each group.
        """
        classes = np.nonzero(self.bounded)[0]
        of_class = (classes[:, None] == np.unique(classes)).astype(float)
        root = np.linalg.cholesky(curvature)
        unshifted = point.recalls[self.bounded] + curvature @ point.multipliers[self.bounded]
        whiten = solve_triangular(root, np.eye(classes.size), lower=True, check_finite=False)
        design = np.hstack([whiten, whiten @ of_class])
        free = np.full(of_class.shape[1], np.inf)
        box = np.r_[np.zeros(classes.size), -free], np.r_[self.bounds[classes] + 1e-12, free]
        found = -whiten.T @ lsq_linear(design, whiten @ unshifted, box, "bvls").fun
        multipliers = np.zeros_like(point.multipliers)
        multipliers[self.bounded] = found - of_class @ (found @ of_class / of_class.sum(axis=0))
        return multipliers

    def stiffness(self) -> Floats:
        """A curvature that stands in where no case is near a tie."""
        squares = np.einsum("ygi,ygi,i->yg", self.reach, self.reach, self.weights)
        return np.diag(np.maximum(squares[self.bounded], 1.0))


def ranges(recalls: Floats, counted: Flags, slack: Floats | float = 0.0) -> Floats:
    """Each class's highest recall less its lowest, if each may move by ``slack``."""
    highest = np.max(recalls - slack, axis=-1, where=counted, initial=0)
    return np.maximum(highest - np.min(recalls + slack, axis=-1, where=counted, initial=1), 0)

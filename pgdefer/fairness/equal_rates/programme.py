"""The linear programme behind equal error rates, and its dual.

Over decisions x[d, i] >= 0 that sum to 1 for each case,

    minimise    sum_i q_i sum_d x[d, i] expected[d, i]
    subject to  max_g r[y, g] - min_g r[y, g] <= bounds[y]      for each class y
    where       r[y, g] = sum_i q_i x[y, i] reach[y, g, i] + offsets[y, g].

``r`` is the recall of class y in group g. Its first term is the model's estimate, which makes the
best decision a function of what is known about a case. The offsets are the measured recalls, on
true labels and groups, less that estimate, both at the answer. So the bound holds on the measured
recalls whatever the model gets wrong.

Several such programmes, one for each way in which the cases may come by their votes, can share one
rule. A case's costs are then shifted by each programme's multipliers, in proportion to the chance
that a case of its stratum comes from that programme.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from ...core import checks
from ...core.checks import Flags, Floats, Indices
from .rule import Rule, draws

TOLERANCE = 1e-4  # on a gap, and on complementary slackness in units of the cheapest error


@dataclass(frozen=True, eq=False)
class Decided:
    """Multipliers, with the decisions (C, n) that they lead to and those decisions' recalls."""

    multipliers: Floats
    temperature: float
    decisions: Floats
    recalls: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Programme:
    """The cases come last in every array, and the cheapest error costs 1."""

    expected: Floats  # (C, n)
    reach: Floats  # (C, G, n): P(y, g | case) / P(y, g)
    masses: Floats  # (C, G): P(y, g)
    weights: Floats  # q
    labels: Indices
    cells: Indices  # label * G + group
    within: Floats  # each case's share of its cell
    bounded: Flags  # (C, G)
    bounds: Floats  # (C,)
    keys: np.ndarray  # the cases' fingerprints
    strata: Indices
    share: float = 1.0  # of the cost, among the programmes that share the rule
    leverage: Floats | float = 1.0  # (n,): how far this one's multipliers shift each case
    others: Floats | float = 0.0  # (C, n): the shifts that are owed to the other programmes

    def by_cell(self, per_case: Floats) -> Floats:
        return checks.sums_by(self.cells, per_case, self.masses.size).reshape(self.masses.shape)

    def right(self, decisions: Floats) -> Floats:
        """Each case's chance of the decision that matches its label."""
        n = self.labels.size
        return decisions.ravel().take(self.labels * n + np.arange(n))

    def recalls(self, decisions: Floats) -> Floats:
        return self.by_cell(self.within * self.right(decisions))

    def excess(self, recalls: Floats) -> float:
        return float((ranges(recalls, self.bounded) - self.bounds).max())

    def value(self, point: Decided) -> float:
        return float((point.decisions * self.expected).sum(axis=0) @ self.weights)

    def shifted(self, multipliers: Floats) -> Floats:
        own = self.leverage * (multipliers[:, None] @ self.reach)[:, 0]
        return self.expected + self.others + own

    def rewards(self, shifts: Floats) -> Floats:
        """(C, n): what the strata's shifts (strata, C, G) add to each decision's expected cost."""
        by_case = (shifts * self.masses).transpose(1, 2, 0).take(self.strata, axis=2)
        return np.einsum("ygi,ygi->yi", by_case, self.reach)

    def smooth(self, multipliers: Floats, temperature: float) -> Decided:
        """The decisions, averaged over the draws."""
        odds = self.shifted(multipliers)
        odds -= odds.min(axis=0)
        odds = np.exp(np.maximum(odds * (-1 / temperature), -50, out=odds), out=odds)
        odds /= odds.sum(axis=0)
        return Decided(multipliers, temperature, odds, self.recalls(odds))

    def drawn(self, rules: Sequence[Rule]) -> Decided:
        """The whole decisions of each stratum's rule."""
        scores = self.expected + self.rewards(np.array([rule.shifts for rule in rules]))
        for stratum in np.unique(self.strata):
            rule, rows = rules[stratum], np.flatnonzero(self.strata == stratum)
            scores[:, rows] -= rule.temperature * draws(self.keys[rows], len(scores), rule.salt)
        decisions = (scores.argmin(axis=0) == np.arange(len(scores))[:, None]).astype(float)
        return Decided(0 * self.masses, 0.0, decisions, self.recalls(decisions))

    def is_optimal(self, point: Decided, tolerance: float = TOLERANCE) -> bool:
        """Whether the point meets the bounds, and pays only for those that it touches."""
        unused = self.allowance(point.multipliers) - np.vdot(point.multipliers, point.recalls)
        return bool(max(self.excess(point.recalls), unused) <= tolerance)

    def allowance(self, multipliers: Floats) -> float:
        """The most that multipliers . r can be within the bounds."""
        return float(self.bounds @ np.abs(multipliers).sum(axis=1) / 2)

    def curvature(self, point: Decided) -> Floats:
        """How fast the model expects the bounded recalls to fall as their multipliers rise."""
        torn = np.flatnonzero(point.decisions.max(axis=0) < 0.999)
        (classes, groups), weights = np.nonzero(self.bounded), self.weights * self.leverage
        reach = self.reach.take(torn, axis=2)[classes, groups] * np.sqrt(weights[torn])
        moved = reach * point.decisions.take(torn, axis=1)[classes]
        same_class = classes[:, None] == classes
        return (same_class * (moved @ reach.T) - moved @ moved.T) / point.temperature

    def newton(self, point: Decided, curvature: Floats) -> Floats:
        """The multipliers that would be optimal if the recalls were linear in them.

        The recalls that they aim at are the nearest, in the curvature's metric, that meet the
        bounds: each class's lowest recall, plus between 0 and the bound for each group.
        """
        classes = np.nonzero(self.bounded)[0]
        of_class = (classes[:, None] == np.unique(classes)).astype(float)
        root = np.linalg.cholesky(curvature)
        unshifted = point.recalls[self.bounded] + curvature @ point.multipliers[self.bounded]
        whiten = scipy.linalg.solve_triangular(
            root, np.eye(classes.size), lower=True, check_finite=False
        )
        design = np.hstack([whiten, whiten @ of_class])
        free = np.full(of_class.shape[1], np.inf)
        box = np.r_[np.zeros(classes.size), -free], np.r_[self.bounds[classes] + 1e-12, free]
        found = -whiten.T @ scipy.optimize.lsq_linear(design, whiten @ unshifted, box, "bvls").fun
        multipliers = np.zeros_like(point.multipliers)
        multipliers[self.bounded] = found - of_class @ (found @ of_class / of_class.sum(axis=0))
        return multipliers

    def stiffness(self) -> Floats:
        """A curvature that stands in where no case is near a tie."""
        squares = np.einsum("ygi,ygi,i->yg", self.reach, self.reach, self.weights * self.leverage)
        return np.diag(np.maximum(squares[self.bounded], 1.0))


def ranges(recalls: Floats, counted: Flags) -> Floats:
    """Each class's highest recall less its lowest."""
    highest = np.max(recalls, axis=-1, where=counted, initial=0)
    return np.maximum(highest - np.min(recalls, axis=-1, where=counted, initial=1), 0)

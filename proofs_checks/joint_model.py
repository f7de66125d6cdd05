"""The paper's joint objective with one feature, in interval arithmetic."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from mpmath import iv

from pgdefer import Problem
from pgdefer.joint import JointObjective

from .algebra import log_loss, logistic

Box = list[Any]  # an interval for each expert's weight, then D_classifier, theta and theta_0
THETA, INTERCEPT = -2, -1


class Case(NamedTuple):
    x: int
    votes: tuple[int, ...]
    label: int
    copies: int = 1


@cache
def _case_formula(n_experts: int, by: tuple[int, ...]) -> Any:
    weights, votes = sp.symbols(f"D:{n_experts + 1}"), sp.symbols(f"v:{n_experts}")
    theta, intercept, x, y, alpha = sp.symbols("theta theta_0 x y alpha")
    variables, logit = [*weights, theta, intercept], theta * x + intercept
    members = zip(weights, [*votes, logistic(logit)], strict=True)
    formula = log_loss(logit, y) + alpha * log_loss(2 * sum(d * u for d, u in members) - 1, y)
    for variable in by:
        formula = formula.diff(variables[variable])
    functions = [{"exp": iv.exp, "log": iv.log}]
    return sp.lambdify([*variables, x, *votes, y, alpha], formula, functions, cse=True)


@dataclass(frozen=True)
class Witness:
    """L_clf + alpha f(D; F) on these cases, in the paper's coding: F = logistic(theta x + theta_0).

    Without an ``intercept``, theta_0 is held at 0.
    """

    cases: tuple[Case, ...]
    intercept: bool
    alpha: int = 1

    def enclose(self, box: Any, *by: int) -> Any:
        """An interval that holds the objective, or its derivative ``by`` some variables."""
        sides = list(map(iv.mpf, box))
        formula = _case_formula(len(sides) - 3, tuple(sorted(j % len(sides) for j in by)))
        total = sum(
            copies * formula(*sides, x, *votes, label, self.alpha)
            for x, votes, label, copies in self.cases
        )
        return total / sum(case.copies for case in self.cases)

    def exceeds(self, level: Any, box: Any, *by: int, sign: int = 1, depth: int = 7) -> bool:
        """Whether sign * (that function) > level on the whole box: mean values and bisection."""
        box = list(map(iv.mpf, box))
        middle = [side.mid for side in box]
        centre = sign * self.enclose(middle, *by)
        wide = [j for j, side in enumerate(box) if side.delta > 0]
        spreads = {j: self.enclose(box, *by, j) * (box[j] - middle[j]) for j in wide}
        if (centre + sign * sum(spreads.values())).a > level:
            return True
        if depth == 0 or centre.a <= level:
            return False
        j = max(wide, key=lambda j: float(spreads[j].delta))
        halves = iv.mpf([box[j].a, middle[j]]), iv.mpf([middle[j], box[j].b])
        parts = [[*box[:j], half, *box[j + 1 :]] for half in halves]
        return all(self.exceeds(level, part, *by, sign=sign, depth=depth - 1) for part in parts)

    def in_package(self, **options: Any) -> JointObjective:
        """The package's objective, in the same variables."""
        x, votes, labels, copies = map(np.array, zip(*self.cases, strict=True))
        problem = Problem(votes, labels, np.full(x.size, 0.5), "paper", sample_weight=copies)
        joint = JointObjective(problem, x[:, None], alpha=self.alpha, **options)
        if not self.intercept:
            joint.box.lower[INTERCEPT] = joint.box.upper[INTERCEPT] = 0
        return joint

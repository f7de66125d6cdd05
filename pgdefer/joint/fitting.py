"""Descent on the joint objective, finished by a certified solve for the deferrer."""

from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats, Seed
from ..core.objective import Point
from ..core.problem import Problem
from ..fairness.groups import Groups, SmoothedWorst
from ..fairness.minimax import FAIRNESS, fair_problem, solve_fairly
from ..solvers import auto, pgd, starting_point
from ..solvers.driver import follow
from ..solvers.result import Result
from .gate_starts import gate_starts
from .linear import Linear, as_features, standardised
from .objective import JointObjective

_SCHEDULE_STEPS = 200
_TRIAL_STEPS = 30
_USUAL_MOST_REGIONS = 12
_MINIMAX_ROUNDS = 3
_MINIMAX_RHO = 30.0


@dataclass(frozen=True, eq=False)
class JointResult:
    """A point where descent stopped. Other points may be better: the objective is not convex.

    Attributes
    ----------
    classifier, gate : `Linear`, or None for what was not learnt
    problem : the convex problem for this classifier and gate
    result : its certified solution
    objective : the joint objective where descent stopped
    stationarity : |x - project(x - gradient)| there, which is 0 at a stationary point
    stationary : whether that is at most ``tol``
    n_iter : the steps of descent
    """

    classifier: Linear | None = field(repr=False)
    gate: Linear | None = field(repr=False)
    problem: Problem
    result: Result
    objective: float
    stationarity: float
    stationary: bool
    n_iter: int


def fit_gate(
    problem: Problem, features: Any, n_regions: int | None = None, **options: Any
) -> JointResult:
    """Learn a softmax gate on the features, for a fixed classifier or none. See `fit_joint`."""
    return fit_joint(problem, None, gate_features=features, n_regions=n_regions, **options)


def fit_joint(
    problem: Problem,
    features: Any,
    *,
    alpha: float | str = 1.0,
    classifier_ridge: float | None = None,
    gate_features: Any = None,
    n_regions: int | None = None,
    gate_ridge: float | None = None,
    n_starts: int = 3,
    fairness: str | None = None,
    sensitive_features: Any = None,
    method: str = "auto",
    tol: float = 1e-4,
    max_iter: int = 500,
    rng: Seed = 0,
) -> JointResult:
    """Descend on L_clf + alpha f, in a logistic classifier, the deferrer and perhaps a gate.

    Parameters
    ----------
    problem : Problem
        Its costs, ridge and dropout apply. The learnt classifier becomes its last member.
    features : (n, d) dense or scipy sparse
    alpha : float, or "schedule"
        "schedule" takes 200 projected-gradient steps at alpha = 1 - t^-0.5, then goes on at 1.
    classifier_ridge, gate_ridge : float, optional
        By default 1 / n, and min(d / 500, 0.1) / n for a gate on d features, which are standardised
        if they are dense.
    gate_features, n_regions, n_starts
        Learn a softmax gate with this many regions (by default one per expert, up to 12), from the
        best of this many starts.
    fairness, sensitive_features
        As for `solve_fairly`. Descent uses a smoothed worst loss for minimax.
    method : "auto" or "pgd"
        Projected gradient scaled by the tuned solver's model, or plain with backtracking.
    """
    checks.check_choice(method, "method", ("auto", "pgd"))
    tol, max_iter = checks.as_number(tol, "tol"), checks.as_count(max_iter, "max_iter")
    if features is None and gate_features is None:
        raise ValueError("there is nothing to learn without features")
    n = np.shape(gate_features if features is None else features)[0]
    if features is not None and problem.classifier is None:
        problem = _with_classifier(problem)
    if gate_features is not None:
        gate_features, mean, spread = standardised(as_features(gate_features))
        if gate_ridge is None:  # with few features, sharp borders are worth the risk
            gate_ridge = min(gate_features.shape[1] / 500, 0.1) / n
        usual = min(max(problem.votes.shape[1], 2), _USUAL_MOST_REGIONS)
        k = usual if n_regions is None else checks.as_count(n_regions, "n_regions", 2)
        checks.check_limit(k * problem.n_cases, checks.MAX_WEIGHTS * 10, "memberships")
        problem = problem.replace(membership=np.full((problem.n_cases, k), 1 / k))
    if sensitive_features is not None and len(sensitive_features) == n:
        sensitive_features = np.concatenate(
            [np.asarray(sensitive_features)] * (problem.n_cases // n)
        )
    scheduled = isinstance(alpha, str) and alpha == "schedule"
    joint = JointObjective(
        fair_problem(problem, fairness, sensitive_features), features, gate_features,
        1.0 if scheduled else checks.as_number(alpha, "alpha"),
        1 / n if classifier_ridge is None else classifier_ridge,
        gate_ridge or 0.0,
    )  # fmt: skip

    def descend(x: Floats, steps: int) -> tuple[Point, int]:
        iterates = (
            auto.iterates(joint, x, tol)
            if method == "auto"
            else pgd.backtracking_iterates(joint, x)
        )
        return follow(iterates, tol, steps, keep_last=True)[:2]

    x, n_iter = np.zeros(joint.n_parameters), 0
    joint.split(x)[0][:] = starting_point(problem, None)
    if gate_features is not None:
        starts = gate_starts(problem, gate_features, np.random.default_rng(rng))
        trials = []
        for weights, coefficients in islice(starts, checks.as_count(n_starts, "n_starts", 1)):
            own, _, v = joint.split(x)
            own[:], v[:-1] = problem.pack(weights), coefficients
            trials.append(descend(x.copy(), min(_TRIAL_STEPS, max_iter))[0])
        x = min(trials, key=lambda point: point.value).x
    if scheduled:
        n_iter = min(_SCHEDULE_STEPS, max_iter)
        for t in range(1, n_iter + 1):
            joint.alpha = 1 - t**-0.5
            x = next(islice(pgd.backtracking_iterates(joint, x), 1, None)).x
        joint.alpha = 1.0
    if fairness is not None and FAIRNESS[fairness].minimax:
        groups = Groups.of(problem, sensitive_features, FAIRNESS[fairness].by_label)
        worst = SmoothedWorst(0 * groups.masses, groups.masses, _MINIMAX_RHO)
        for rounds_left in range(_MINIMAX_ROUNDS, 0, -1):
            joint.fairness = groups, worst
            point, steps = descend(x, (max_iter - n_iter) // rounds_left)
            x, n_iter = point.x, n_iter + steps
            losses = groups.means(joint.problem_at(x).losses(joint.split(x)[0]))
            worst = replace(worst, centre=worst.multipliers(losses))
    else:
        point, steps = descend(x, max_iter - n_iter)
        x, n_iter = point.x, n_iter + steps

    own, theta, v = joint.split(x)
    final = joint.problem_at(x).reweighted(problem._q)
    classifier = None if features is None else Linear(theta[:-1], theta[-1])
    gate = None if gate_features is None else Linear(v[:-1], v[-1]).unstandardised(mean, spread)
    result = solve_fairly(final, fairness, sensitive_features, start=own)
    return JointResult(
        classifier, gate, final, result, point.value, point.gap, point.gap <= tol, n_iter
    )


def _with_classifier(problem: Problem) -> Problem:
    """Add a last member that is free, and is not pulled toward any weight."""
    return problem.replace(
        classifier=np.full(problem.n_cases, 0.5),
        costs=np.append(problem.costs, 0),
        ridge=np.append(problem.ridge, 0),
        prior=np.pad(problem.prior, ((0, 0), (0, 1))),
    )

"""Descent on the joint objective, finished by a certified solve for the deferrer."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats, Seed
from ..core.groups import Groups, SmoothedWorst
from ..core.objective import Point
from ..core.problem import Problem
from ..fairness.minimax import FAIRNESS, fair_problem, solve_fairly
from ..solvers import auto, pgd, starting_point
from ..solvers.driver import Run, follow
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
    detach: bool = False,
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
    detach : bool
        Send the classifier no gradient from f, as the paper's notebook does. Those steps lead to
        the classifier that minimises L_clf alone, so that one is fitted first and then held fixed.
    classifier_ridge, gate_ridge : float, optional
        By default 1 / n, and min(d / 500, 0.1) / n for a gate on d features, which are standardised
        if they are dense.
    gate_features, n_regions, n_starts
        Learn a softmax gate with this many regions (by default one per expert, up to 12), from the
        best of this many starts.
    fairness, sensitive_features
        As for `DeferralClassifier`. Descent uses a smoothed worst loss for minimax.
    method : "auto" or "pgd"
        Projected gradient scaled by the tuned solver's model, or plain with backtracking.
    """
    checks.check_choice(method, "method", ("auto", "pgd"))
    tol, max_iter = checks.as_number(tol, "tol"), checks.as_count(max_iter, "max_iter")
    if features is None and gate_features is None:
        raise ValueError("there is nothing to learn without features")
    n = np.shape(gate_features if features is None else features)[0]
    if features is not None and problem.classifier is None:
        problem = with_classifier(problem)
    if gate_features is not None:
        gate_features, mean, spread = standardised(as_features(gate_features))
        if gate_ridge is None:  # with few features, sharp borders are worth the risk
            gate_ridge = min(gate_features.shape[1] / 500, 0.1) / n
        problem = with_regions(problem, n_regions)
    if sensitive_features is not None and len(sensitive_features) == n:
        sensitive_features = np.concatenate(
            [np.asarray(sensitive_features)] * (problem.n_cases // n)
        )
    scheduled = isinstance(alpha, str) and alpha == "schedule"
    joint = JointObjective(
        fair_problem(problem, fairness, sensitive_features),
        features,
        gate_features,
        alpha=1.0 if scheduled else checks.as_number(alpha, "alpha"),
        classifier_ridge=1 / n if classifier_ridge is None else classifier_ridge,
        gate_ridge=gate_ridge or 0.0,
    )
    descent = _Descent(joint, method, tol, max_iter)
    if detach and features is not None:
        descent.fix_classifier()
    if gate_features is not None:
        starts = gate_starts(problem, gate_features, np.random.default_rng(rng))
        descent.choose_gate(islice(starts, checks.as_count(n_starts, "n_starts", 1)))
    if scheduled:
        descent.follow_schedule()
    if fairness is not None and FAIRNESS[fairness].minimax:
        point = descent.minimax(Groups.of(problem, sensitive_features, FAIRNESS[fairness].by_label))
    else:
        point = descent.advance(max_iter)

    own, theta, v = joint.split(point.x)
    final = joint.problem_at(point.x)
    if fairness is not None:
        final = final.reweighted(problem.sample_weight)
    return JointResult(
        classifier=None if features is None else Linear(theta[:-1], theta[-1]),
        gate=None if gate_features is None else Linear(v[:-1], v[-1]).unstandardised(mean, spread),
        problem=final,
        result=solve_fairly(final, fairness, sensitive_features, start=own),
        objective=point.value,
        stationarity=point.shortfall,
        stationary=point.shortfall <= tol,
        n_iter=max_iter - descent.steps_left,
    )


class _Descent:
    """The stages of one descent, under one budget of steps."""

    def __init__(self, joint: JointObjective, method: str, tol: float, max_iter: int) -> None:
        self.joint, self.method, self.tol, self.steps_left = joint, method, tol, max_iter
        self.x = np.zeros(joint.n_parameters)
        joint.split(self.x)[0][:] = starting_point(joint.problem, None)

    def _run(self, x: Floats, steps: int) -> Run:
        if self.method == "auto":
            iterates = auto.iterates(self.joint, x, self.tol)
        else:
            iterates = pgd.backtracking_iterates(self.joint, x)
        return follow(iterates, self.tol, min(steps, self.steps_left), keep_last=True)

    def advance(self, steps: int) -> Point:
        run = self._run(self.x, steps)
        self.x, self.steps_left = run.best.x, self.steps_left - run.n_iter
        return run.best

    def fix_classifier(self) -> None:
        """Fit theta on L_clf alone, and close its box there."""
        joint = self.joint
        alpha, joint.alpha = joint.alpha, 0.0
        theta = joint.split(self.advance(self.steps_left).x)[1]
        joint.alpha = alpha
        joint.split(joint.box.lower)[1][:] = joint.split(joint.box.upper)[1][:] = theta

    def choose_gate(self, starts: Iterable[tuple[Floats, Floats]]) -> None:
        """Go on from the start that is lowest after a few steps."""
        trials = []
        for weights, coefficients in starts:
            own, _, v = self.joint.split(x := self.x.copy())
            own[:], v[:-1] = starting_point(self.joint.problem, weights), coefficients
            trials.append(self._run(x, _TRIAL_STEPS).best)
        self.x = min(trials, key=lambda point: point.value).x

    def follow_schedule(self) -> None:
        for t in range(1, min(_SCHEDULE_STEPS, self.steps_left) + 1):
            self.joint.alpha = 1 - t**-0.5
            self.x = next(islice(pgd.backtracking_iterates(self.joint, self.x), 1, None)).x
            self.steps_left -= 1
        self.joint.alpha = 1.0

    def minimax(self, groups: Groups) -> Point:
        joint, worst = self.joint, SmoothedWorst(0 * groups.masses, groups.masses, _MINIMAX_RHO)
        for rounds_left in range(_MINIMAX_ROUNDS, 0, -1):
            joint.fairness = groups, worst
            point = self.advance(self.steps_left // rounds_left)
            losses = groups.means(joint.problem_at(self.x).losses(joint.split(self.x)[0]))
            worst = replace(worst, centre=worst.multipliers(losses))
        return point


def with_regions(problem: Problem, n_regions: int | None) -> Problem:
    usual = min(max(problem.votes.shape[1], 2), _USUAL_MOST_REGIONS)
    k = usual if n_regions is None else checks.as_count(n_regions, "n_regions", 2)
    checks.check_limit(k * problem.n_cases, checks.MAX_WEIGHTS * 10, "memberships")
    return problem.replace(membership=np.full((problem.n_cases, k), 1 / k))


def with_classifier(problem: Problem) -> Problem:
    """Add a last member that is free, and is not pulled toward any weight."""
    return problem.replace(
        classifier=np.full((problem.n_cases, problem.n_classes), 1 / problem.n_classes),
        costs=np.append(problem.costs, 0),
        ridge=np.insert(problem.ridge, problem.shape[1], 0, axis=-1),
        prior=np.pad(problem.prior, ((0, 0), (0, 1))),
    )

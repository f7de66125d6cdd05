"""The joint objective  L_clf(theta) + alpha f(W, b; F_theta, phi_V)  and its gradient."""

from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats
from ..core.objective import Objective, Point
from ..core.problem import CODINGS, Problem
from ..fairness.groups import Groups, SmoothedWorst
from .linear import FeatureMap, as_features, softmax

# A box on theta and V, wide enough never to bind on features of any ordinary scale.
BOX = 1e6


class JointObjective(Objective):
    """A function of x = (the problem's x, theta, V), with ridges on theta and V.

    F = logistic([features, 1] theta) is the problem's last member and L_clf its log-loss;
    phi = softmax([gate_features, 1] V). Either may be absent. It is not convex, so a point's
    ``gap`` is only the stationarity measure |x - project(x - gradient)|.

    The problem may hold several copies of each case, as `with_dropout` makes.
    """

    def __init__(
        self,
        problem: Problem,
        features: Any = None,
        gate_features: Any = None,
        alpha: float = 1.0,
        classifier_ridge: float = 0.0,
        gate_ridge: float = 0.0,
    ) -> None:
        self.problem, self.alpha = problem, checks.as_number(alpha, "alpha")
        self.fairness: tuple[Groups, SmoothedWorst] | None = None
        self._classifier, self._gate = (
            None if given is None else FeatureMap(as_features(given))
            for given in (features, gate_features)
        )
        heights = {m.features.shape[0] for m in (self._classifier, self._gate) if m is not None}
        self._n = heights.pop() if heights else problem.n_cases
        if heights or not self._n or problem.n_cases % self._n:
            raise ValueError(f"features need a row per case ({problem.n_cases}), not {self._n}")
        self._copies = problem.n_cases // self._n
        self._labels = problem.labels[: self._n]
        self._q = self._merge(problem.cost_weight)
        n_theta = self._classifier.size if self._classifier else 0
        n_gate = self._gate.size * problem.shape[0] if self._gate else 0
        checks.check_limit(n_theta + n_gate, checks.MAX_WEIGHTS, "classifier and gate parameters")
        self._ends = problem.n_parameters, problem.n_parameters + n_theta
        box = np.full(n_theta + n_gate, BOX)
        self._lower, self._upper = np.append(problem.lower, -box), np.append(problem.upper, box)
        ridges = (
            checks.as_number(classifier_ridge, "classifier_ridge"),
            checks.as_number(gate_ridge, "gate_ridge"),
        )
        self._ridge = np.repeat([0.0, *ridges], [problem.n_parameters, n_theta, n_gate])

    @property
    def n_cases(self) -> int:
        return self.problem.n_cases

    def split(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of the problem's x, theta (features + 1, 1) and V (gate features + 1, k)."""
        own, theta, gate = np.split(x, self._ends)
        return own, theta[:, None], gate.reshape(-1, self.problem.shape[0])

    def problem_at(self, x: Floats) -> Problem:
        """The convex problem for the classifier and the gate in x."""
        return self._forward(x)[0]

    def _repeat(self, per_case: Floats) -> Floats:
        return np.concatenate([per_case] * self._copies) if self._copies > 1 else per_case

    def _merge(self, per_copy: Floats) -> Floats:
        return per_copy.reshape(self._copies, self._n, *per_copy.shape[1:]).sum(axis=0)

    def _couple(self, logits: Floats, probabilities: Floats) -> dict[str, Floats]:
        """How the classifier enters the problem."""
        return {"classifier": self._repeat(probabilities)}

    def _sensitivity(
        self, weights: Floats, problem: Problem, probabilities: Floats, phi: Any
    ) -> Any:
        """The derivative of each case's score in its logit."""
        if phi is None and problem.shape[0] > 1:
            phi = problem.membership[: self._n]
        say = weights[0, -1] if phi is None else phi @ weights[:, -1]
        return (
            problem.scale
            * say
            * (1 - CODINGS[problem.coding].no)
            * probabilities
            * (1 - probabilities)
        )

    def _forward(self, x: Floats) -> tuple[Problem, Any, Any, Any]:
        from scipy.special import expit

        _, theta, gate = self.split(x)
        changes, logits, probabilities, phi = {}, None, None, None
        if self._classifier:
            logits = self._classifier.forward(theta)[:, 0]
            probabilities = expit(logits)
            changes = self._couple(logits, probabilities)
        if self._gate:
            phi = softmax(self._gate.forward(gate))
            changes["membership"] = self._repeat(phi)
        return self.problem.replace(**changes), logits, probabilities, phi

    def at(self, x: Floats) -> Point:
        problem, logits, probabilities, phi = self._forward(x)
        own, discount = self.split(x)[0], 0.0
        if self.fairness:
            groups, worst = self.fairness
            group_weights, discount = worst.weigh(groups.means(problem.losses(own)))
            problem = problem.reweighted(groups.case_weights(group_weights))
        per_case = np.empty((2, problem.n_cases))
        by_region = np.empty((problem.n_cases, problem.shape[0] if self._gate else 0))
        inner = problem.at(own, per_case, by_region.ravel())
        residuals, curvatures = self.alpha * per_case
        weights = problem.unpack(own)[0]
        value = self.alpha * (inner.value - discount)
        gradient, diagonal = [self.alpha * inner.gradient], [self.alpha * inner.diagonal]
        if self._classifier:
            through = self._sensitivity(weights, problem, probabilities, phi)
            value += float(np.sum(self._q * np.logaddexp(0, (1 - 2 * self._labels) * logits)))
            slope = self._q * (probabilities - self._labels) + self._merge(residuals) * through
            bend = (
                self._q * probabilities * (1 - probabilities) + self._merge(curvatures) * through**2
            )
            gradient.append(self._classifier.backward(slope[:, None]).ravel())
            diagonal.append(self._classifier.curvature(bend.sum()).ravel())
        if self._gate:
            slope = self._merge(residuals[:, None] * by_region)
            if problem.costs.any():
                slope += self.alpha * np.outer(self._q, weights @ problem.costs)
            slope = phi * (slope - np.einsum("ir,ir->i", phi, slope)[:, None])
            gradient.append(self._gate.backward(slope).ravel())
            # The cases' squared slopes estimate a likelihood's curvature.
            totals = self._n * np.einsum("ir,ir->r", slope, slope) / max(self.alpha, 1e-100)
            diagonal.append(self._gate.curvature(totals).ravel())
        value += float(np.sum(self._ridge * x**2)) / 2
        slopes, bends = (
            np.concatenate(gradient) + self._ridge * x,
            np.concatenate(diagonal) + self._ridge,
        )
        return self._point(x, value, slopes, bends)

    def _point(self, x: Floats, value: float, gradient: Floats, diagonal: Floats) -> Point:
        step = x - np.clip(x - gradient, self._lower, self._upper)
        return Point(x, value, gradient, diagonal, float(np.sqrt(np.sum(step**2))))

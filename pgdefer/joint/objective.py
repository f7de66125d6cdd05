"""The joint objective  L_clf(theta) + alpha f(W, b; F_theta, phi_V)  and its gradient."""

from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats
from ..core.constraints import Box
from ..core.groups import Groups, SmoothedWorst
from ..core.objective import Objective, Point
from ..core.problem import Problem
from ..core.softmax import softmax
from .linear import FeatureMap, as_features, per_case, probabilities_of

# A box on theta and V, wide enough never to bind on features of any ordinary scale.
BOX = 1e6


class JointObjective(Objective):
    """A function of x = (the problem's x, theta, V), with ridges on theta and V.

    F = softmax([features, 1] theta), or the logistic function with two classes, is the problem's
    last member and L_clf its log-loss; phi = softmax([gate_features, 1] V). Either may be absent.
    It is not convex, so it has a `stationarity` and no gap.

    With ``detach``, f sends no gradient to theta, as in the paper's notebook. What `gradient`
    then returns is the gradient of no function.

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
        detach: bool = False,
    ) -> None:
        self.problem, self.alpha = problem, checks.as_number(alpha, "alpha")
        self.detach = detach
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
        self._outputs = 1 if problem.n_classes == 2 else problem.n_classes
        self._labels = problem.labels[: self._n]
        self._q = self._merge(problem.cost_weight)
        n_theta = self._classifier.size * self._outputs if self._classifier else 0
        n_gate = self._gate.size * problem.shape[0] if self._gate else 0
        checks.check_limit(n_theta + n_gate, checks.MAX_WEIGHTS, "classifier and gate parameters")
        self._ends = problem.n_parameters, problem.n_parameters + n_theta
        box = np.full(n_theta + n_gate, BOX)
        lower, upper = np.append(problem.lower, -box), np.append(problem.upper, box)
        self.box, self.constraint = Box(lower, upper, np.zeros(lower.size)), problem.constraint
        ridges = (
            checks.as_number(classifier_ridge, "classifier_ridge"),
            checks.as_number(gate_ridge, "gate_ridge"),
        )
        self._ridge = np.repeat([0.0, *ridges], [problem.n_parameters, n_theta, n_gate])

    @property
    def n_cases(self) -> int:
        return self.problem.n_cases

    def split(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of the problem's x, theta (features + 1, 1 or C) and V (gate features + 1, k)."""
        own, theta, gate = np.split(x, self._ends)
        return own, theta.reshape(-1, self._outputs), gate.reshape(-1, self.problem.shape[0])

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

    def _through(
        self, weights: Floats, probabilities: Floats, phi: Any, slopes: Floats, bends: Floats
    ) -> tuple[Floats, Floats]:
        """From f's derivatives in the scores, those in the logits; the second is an estimate."""
        problem = self.problem
        if phi is None and problem.shape[0] > 1:
            phi = problem.membership[: self._n]
        say = problem.scale * (weights[0, -1] if phi is None else phi @ weights[:, -1])
        spread = probabilities * (1 - probabilities)
        if probabilities.ndim == 1:
            rate = say * problem.coder.span * spread
            return slopes * rate, bends * rate**2
        say = np.reshape(say, (-1, 1))
        centred = slopes - np.einsum("ic,ic->i", probabilities, slopes)[:, None]
        return say * probabilities * centred, bends * (say * spread) ** 2

    def _forward(self, x: Floats) -> tuple[Problem, Any, Any, Any]:
        _, theta, gate = self.split(x)
        changes, logits, probabilities, phi = {}, None, None, None
        if self._classifier:
            logits = per_case(self._classifier.forward(theta))
            probabilities = probabilities_of(logits)
            changes = self._couple(logits, probabilities)
        if self._gate:
            phi = softmax(self._gate.forward(gate))
            changes["membership"] = self._repeat(phi)
        return self.problem.replace(**changes), logits, probabilities, phi

    def _own_loss(self, logits: Floats, probabilities: Floats) -> tuple[float, Floats, Floats]:
        """L_clf, and its first and second derivatives in the logits."""
        labels, q = self._labels, self._q
        if logits.ndim == 1:
            losses, errors = np.logaddexp(0, (1 - 2 * labels) * logits), probabilities - labels
        else:
            cases, top = np.arange(self._n), logits.argmax(axis=1)
            losses = logits[cases, top] - logits[cases, labels] - np.log(probabilities[cases, top])
            errors, q = probabilities - (labels[:, None] == np.arange(self._outputs)), q[:, None]
        return float(np.sum(self._q * losses)), q * errors, q * probabilities * (1 - probabilities)

    def at(self, x: Floats) -> Point:
        problem, logits, probabilities, phi = self._forward(x)
        own, discount, alpha = self.split(x)[0], 0.0, self.alpha
        if self.fairness:
            groups, worst = self.fairness
            group_weights, discount = worst.weigh(groups.means(problem.losses(own)))
            problem = problem.reweighted(groups.case_weights(group_weights))
        inner, residuals, curvatures, by_visit = problem.derivatives(own)
        weights = problem.unpack(own)[0]
        value = alpha * (inner.value - discount) + float(np.sum(self._ridge * x**2)) / 2
        gradient, diagonal = [alpha * inner.gradient], [alpha * inner.diagonal]
        if self._classifier:
            loss, slope, bend = self._own_loss(logits, probabilities)
            value += loss
            if not self.detach:
                merged = self._merge(residuals), self._merge(curvatures)
                more_slope, more_bend = self._through(weights, probabilities, phi, *merged)
                slope, bend = slope + alpha * more_slope, bend + alpha * more_bend
            gradient.append(self._classifier.backward(slope.reshape(self._n, -1)).ravel())
            diagonal.append(self._classifier.curvature(bend.sum(axis=0)).ravel())
        if self._gate:
            slope = self._merge(by_visit.reshape(problem.n_cases, -1)[:, : len(weights)])
            if problem.costs.any():
                slope += np.outer(self._q, weights @ problem.costs)
            slope = phi * (slope - np.einsum("ir,ir->i", phi, slope)[:, None])
            gradient.append(alpha * self._gate.backward(slope).ravel())
            # The cases' squared slopes estimate a likelihood's curvature.
            totals = alpha * self._n * np.einsum("ir,ir->r", slope, slope)
            diagonal.append(self._gate.curvature(totals).ravel())
        slopes = np.concatenate(gradient) + self._ridge * x
        return self._point(x, value, slopes, np.concatenate(diagonal) + self._ridge)

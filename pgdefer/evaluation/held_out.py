"""One fold of an evaluation: every rule's decisions on cases that it was not fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..committees import sampled_committee
from ..committees.deferrer import Deferrer, decisions
from ..core.checks import Floats, Indices
from ..core.problem import Problem
from ..fairness.equal_rates import as_bounds
from ..fairness.minimax import FAIRNESS
from ..model.cases import Cases
from ..model.decision import as_error_costs, cheapest
from ..model.fitting import Fit, weigh
from ..model.model import Model
from ..model.preparation import Prepared, prepare
from ..model.settings import Settings
from ..operations.equalising import bound, equalised
from ..operations.replay import Deployment, bills, replay
from ..solvers import solve_quietly
from . import baselines
from .findings import EVERY_VOTE, OURS, UNBOUNDED
from .spending import Spending

RANDOM_COMMITTEE = 3
_QUESTIONS = (0, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16)  # per case
_DRAWS = (1, 2, 4, 8)
_GAPS = (0.3, 0.2, 0.15, 0.1, 0.07, 0.04, 0.02, 0.0)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Decisions under a method's name, or under (rule, setting) for a point of a curve.

    ``questions`` has the same keys, and the number asked about each case.
    """

    probabilities: Floats
    notes: list[str]
    spending: Spending | None
    decisions: dict[Any, Indices] = field(default_factory=dict)
    questions: dict[Any, Floats] = field(default_factory=dict)
    refused: list[float] = field(default_factory=list)


@dataclass(frozen=True, eq=False, kw_only=True)
class Contest:
    """What is compared in every fold.

    Attributes
    ----------
    variants : whether to fit the model under each kind of fairness too
    trade_off : whether to try a range of bounds on the gaps
    votes_per_case : where the curve against questions ends
    """

    classes: np.ndarray
    settings: Settings
    variants: bool
    trade_off: bool
    votes_per_case: float

    def run(self, training: Cases, test: Cases, deployment: Deployment, seed: Any) -> Outcomes:
        settings, rng = self.settings, np.random.default_rng(seed)
        # Any bound makes `prepare` learn what the features say of the group.
        wanted = replace(settings, max_gap=settings.max_gap or 0.0) if self.trade_off else settings
        prepared = prepare(training, self.classes, wanted)
        plain, read = weigh(prepared, settings), prepared.learners.read(test, self.classes)
        fit = bound(plain, settings)

        def deployed(model: Model, cases: Cases = read) -> Cases:
            return replay(model, cases, **vars(deployment)) if deployment.is_limited else cases

        heard = deployed(fit.model)
        decided, probabilities = fit.model.decide(heard)
        is_priced = deployment.costs is not None
        spending = Spending.of(fit.model, read, heard, deployment) if is_priced else None
        found = Outcomes(probabilities, fit.notes, spending, {OURS: decided})
        found.questions[OURS] = bills(fit.model, heard)
        found.decisions[EVERY_VOTE] = fit.model.decide(read)[0]
        found.questions[EVERY_VOTE] = bills(fit.model, read)
        if settings.max_gap is not None:
            found.decisions[UNBOUNDED] = plain.model.decide(deployed(plain.model))[0]
        for name in FAIRNESS if self.variants else ():
            variant, cases = replace(settings, fairness=name), read
            if name == settings.fairness:
                model = plain.model
            elif settings.joint:
                model, cases = weigh(prepare(training, self.classes, variant), variant).model, test
            else:
                model = weigh(prepared, variant).model
            found.decisions[f"{OURS} {name}"] = model.decide(deployed(model, cases))[0]
        found.decisions.update(self._simple_rules(training, read, rng))

        curves = [self._routed(fit.model, read, deployment)]
        if training.has_gold.any():
            curves += [_by_threshold(plain.model, training, read), _sampled(prepared, read, rng)]
        for key, decided, asked in (point for curve in curves if read.experts for point in curve):
            found.decisions[key], found.questions[key] = decided, asked
        for gap, model, refused in self._bounded(plain, deployment) if self.trade_off else ():
            found.decisions["max_gap", gap] = model.decide(deployed(model))[0]
            found.refused.extend([gap] * refused)
        return found

    def _simple_rules(
        self, training: Cases, test: Cases, rng: np.random.Generator
    ) -> Iterator[tuple[str, Indices]]:
        if test.classifier is not None:
            error_costs = as_error_costs(self.settings.error_costs, self.classes.tolist())
            yield "classifier", cheapest(test.classifier, error_costs)
        if test.experts:
            yield "majority", baselines.majority(test.votes)
            yield "best expert", baselines.best_expert(training, test.votes)
            yield "random committee", baselines.random_committee(test.votes, RANDOM_COMMITTEE, rng)

    def _routed(
        self, model: Model, test: Cases, deployment: Deployment
    ) -> Iterator[tuple[Any, Indices, Floats]]:
        asked, total = np.zeros(len(test)), 0
        for per_case in (each for each in _QUESTIONS if each < self.votes_per_case):
            # Once a total is left unspent, a larger one changes next to nothing.
            if asked.sum() >= 0.9 * total:
                total = round(per_case * len(test))
                limits = replace(deployment.limits, total=total, spend=None, price=None)
                heard = replay(model, test, **vars(replace(deployment, limits=limits, costs=None)))
                decided, asked = model.decide(heard)[0], bills(model, heard)
            yield (OURS, per_case), decided, asked

    def _bounded(self, plain: Fit, deployment: Deployment) -> Iterator[tuple[float, Model, bool]]:
        bounds = [dict.fromkeys(self.bounded_classes, gap) for gap in _GAPS]
        for gap, (model, fitted) in zip(
            _GAPS, equalised(plain, self.settings, bounds, deployment.is_limited), strict=True
        ):
            yield gap, model, fitted.refusal is not None

    @property
    def bounded_classes(self) -> list[Any]:
        """Those that ``max_gap`` names, or else all."""
        max_gap, classes = self.settings.max_gap, self.classes.tolist()
        return self.classes[as_bounds(max_gap or 0.0, classes) < 1].tolist()


def _by_threshold(
    model: Model, training: Cases, test: Cases
) -> Iterator[tuple[Any, Indices, Floats]]:
    """The classifier decides, but the best expert takes the cases that it is least sure of."""
    if test.classifier is None:
        return
    risks, expert = (
        model.unasked(test) @ model.error_costs,
        baselines.best_expert(training, test.votes),
    )
    doubtful = np.argsort(-risks.min(axis=1), kind="stable")
    doubtful = doubtful[test.votes.per_case[doubtful] > 0]
    for share in (each for each in _QUESTIONS if each <= 1):
        decided, asked = risks.argmin(axis=1), doubtful[: round(share * len(test))]
        decided[asked] = expert[asked]
        yield (
            ("confidence threshold", share),
            decided,
            np.bincount(asked, minlength=len(test)).astype(float),
        )


def _sampled(
    prepared: Prepared, test: Cases, rng: np.random.Generator
) -> Iterator[tuple[Any, Indices, Floats]]:
    """The paper's deferrer, with members drawn in proportion to their weights."""
    cases = prepared.cases
    rows = np.flatnonzero(cases.has_gold)
    classifier = None if prepared.classifier is None else prepared.classifier[rows]
    problem = Problem(
        cases.votes.take(rows), cases.labels[rows], classifier, sample_weight=cases.counts[rows]
    )
    deferrer = Deferrer.of(problem, solve_quietly(problem, tol=1e-4))
    for size in _DRAWS:
        drawn = sampled_committee(deferrer, size, test.votes, rng=rng)
        decided = decisions(drawn.scores(test.votes, test.classifier))
        yield ("sampled committee", size), decided, drawn.committee.sizes.astype(float)

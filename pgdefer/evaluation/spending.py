"""Errors against money, beside a cascade, and what each expert costs and earns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..committees import Committee
from ..committees.flow.allocation import ranks_of
from ..core.checks import Floats, Indices, sums_by
from ..model.cases import Cases, keeping
from ..model.model import Model
from ..model.routing import Limits
from ..operations.replay import Deployment, bills, is_flagger, replay
from .findings import OURS, Findings
from .scorecard import Scorecard

CASCADE = "cascade"
USUAL_ROUNDS = 4
_CHEAP = 0.1  # of the dearest question: a cascade asks these experts about every case
_MOST_STEPS = 12  # the last takes all the votes that are left
_N_POINTS = 12
# A cascade goes on while the expected cost of an error is above this share of the cheapest one.
_DOUBTS = np.append(np.inf, np.geomspace(0.45, 0.001, _N_POINTS))


@dataclass(frozen=True, eq=False)
class Steps:
    """The cases as their votes are added in steps. Row k of each array follows k steps."""

    decisions: Indices
    risks: Floats
    bills: Floats

    @classmethod
    def of(cls, model: Model, cases: Cases, step: Indices, costs: Floats) -> "Steps":
        """``step`` says when each vote is added, from 0 for those in hand at the start."""
        found = []
        for k in range(step.max(initial=0) + 1):
            decided, probabilities = model.decide(heard := keeping(cases, step <= k))
            regrets = model.error_costs - model.error_costs.min(axis=1, keepdims=True)
            risks = np.einsum("ic,ci->i", probabilities, regrets[:, decided])
            found.append((decided, risks, bills(model, heard, costs)))
        return cls(*map(np.array, zip(*found, strict=True)))

    def stopping_at(self, risk: float) -> tuple[Indices, Floats]:
        """The decisions and bills, if a case takes another step while its risk is above this."""
        stop = np.cumprod(self.risks[:-1] > risk, axis=0).sum(axis=0)
        return self.decisions[stop, np.arange(stop.size)], self.bills[stop, np.arange(stop.size)]


def cheapest_first(model: Model, cases: Cases, costs: Floats, at_once: Any = False) -> Indices:
    """Each vote's step. Flaggers and the experts ``at_once`` have 0; ties go to the better."""
    case, expert, _ = cases.votes.triples()
    skill = np.einsum("rjcc->j", model.records.tables)[model.places(cases.experts)]
    later = np.flatnonzero(~(is_flagger(model, cases) | at_once)[expert])
    order = later[np.lexsort((-skill[expert[later]], costs[expert[later]], case[later]))]
    step = np.zeros(case.size, np.intp)
    step[order] = np.minimum(1 + ranks_of(case[order]), _MOST_STEPS)
    return step


@dataclass(frozen=True, eq=False)
class Spending:
    """One fold's decisions and bills by (rule, point), and what each of its answers changed.

    ``answers`` has each one's case and expert, the decision before and after it, and its share of
    the credit for that.
    """

    points: dict[tuple[str, int], tuple[Indices, Floats]]
    answers: tuple[Indices, Indices, Indices, Indices, Floats]

    @classmethod
    def of(cls, model: Model, test: Cases, heard: Cases, deployment: Deployment) -> "Spending":
        """``heard`` has the votes that the deployment asked for."""
        assert deployment.costs is not None
        case, expert, _ = heard.votes.triples()
        step = cheapest_first(model, heard, deployment.costs)
        decided = Steps.of(model, heard, step, deployment.costs).decisions
        case, expert, step = (each[step > 0] for each in (case, expert, step))
        _, own, sizes = np.unique(case * (_MOST_STEPS + 1) + step, False, True, True)
        answers = case, expert, decided[step - 1, case], decided[step, case], 1 / sizes[own]
        return cls(dict(_points(model, test, deployment)), answers)


def _points(model: Model, test: Cases, deployment: Deployment) -> Iterator[Any]:
    """Both rules choose among all who are on duty, with no limit but their own."""
    costs, capacity = deployment.costs, deployment.on_duty
    assert costs is not None
    case, expert, _ = test.votes.triples()
    allowed = capacity[expert] > 0
    if deployment.available is not None:
        allowed &= ~np.isnan(
            Committee(case, expert, test.votes.shape).answers(deployment.available)
        )
    test = keeping(test, allowed | is_flagger(model, test)[expert])
    regrets = model.error_costs - model.error_costs.min(axis=1, keepdims=True)
    stake, paid = regrets[regrets > 0].min(), costs[(costs > 0) & (capacity > 0)]
    least, most = (paid.min(), paid.max()) if paid.size else (1, 1)
    # From where next to nobody is worth asking, to where the dearest is for a small chance.
    for k, price in enumerate(np.geomspace(0.4 / max(least, most / 30), 0.003 / most, _N_POINTS)):
        limits = Limits(price=stake * price, rounds=deployment.limits.rounds or USUAL_ROUNDS)
        heard = replay(model, test, limits, capacity, costs)
        yield (OURS, k), (model.decide(heard)[0], bills(model, heard, costs))
    steps = Steps.of(model, test, cheapest_first(model, test, costs, costs <= _CHEAP * most), costs)
    for k, doubt in enumerate(_DOUBTS):
        yield (CASCADE, k), steps.stopping_at(stake * doubt)


def against_spend(
    folds: list[tuple[int, Indices, Spending]],
    cases: Cases,
    frequency: Floats,
    deployment: Deployment,
    card: Scorecard,
    summary: Callable[[Indices, bool], Findings],
    truth: Indices,
    error_costs: Floats,
) -> Findings:
    """The ``spend`` of docs/report.md, from each fold's repeat, rows and `Spending`.

    ``truth`` is (repeats, n), and counts on the ``card``'s cases. Money counts on all, each
    at its ``frequency`` in the table.
    """
    costs, n_experts = deployment.costs, len(cases.experts)
    assert costs is not None
    times_tested = np.bincount(np.concatenate([rows for _, rows, _ in folds]), minlength=len(cases))
    part, curves = frequency / (times_tested @ frequency), dict[str, list[Findings]]()
    for key in folds[0][2].points:
        decided, bill = np.zeros(truth.shape, np.intp), 0.0
        for repeat, rows, found in folds:
            decided[repeat, rows] = found.points[key][0]
            bill += float(found.points[key][1] @ part[rows])
        curve = curves.setdefault(key[0], [])
        if not curve or bill != curve[-1]["spend"]:
            curve.append({"spend": bill} | summary(decided, False))

    weights = np.zeros(len(cases))
    weights[card.rows] = 1 if card.weights is None else card.weights
    asked, earned = np.zeros((2, n_experts))
    for repeat, rows, found in folds:
        case, expert, before, after, share = found.answers
        labels = truth[repeat, rows[case]]
        saved = (error_costs[labels, before] - error_costs[labels, after]) * weights[rows[case]]
        earned += sums_by(expert, saved * share, n_experts) / weights.sum() / len(truth)
        asked += sums_by(expert, part[rows[case]], n_experts)
    fees = costs * (deployment.on_duty > 0)
    experts = [
        {"name": str(cases.experts[j]), "questions": asked[j]}
        | {"spend": asked[j] * costs[j], "saves": earned[j], "price": costs[j]}
        for j in np.argsort(-asked * costs, kind="stable")
        if deployment.on_duty[j]
    ]
    return {
        "rounds": deployment.limits.rounds or USUAL_ROUNDS,
        "per_case": float(asked @ costs),
        "everyone": float(cases.votes.per_expert(times_tested * part) @ fees),
        "curves": curves,
        "experts": experts,
    }

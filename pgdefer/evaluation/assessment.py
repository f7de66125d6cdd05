"""The whole of ``pgdefer evaluate``, as plain data. Test folds reach no fitting or tuning."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from ..core import checks
from ..core.blas import one_blas_thread
from ..core.checks import Flags, Floats, Indices
from ..core.groups import encode
from ..fairness.equal_rates import as_bounds
from ..fairness.equal_rates.rule import MAX_RATES
from ..kernels.threads import thread_count
from ..model.annotators.confusion import MAX_CELLS
from ..model.annotators.missingness import with_flaggers
from ..model.annotators.selection import Selection
from ..model.cases import Cases
from ..model.decision import as_error_costs
from ..model.settings import Settings
from ..operations.replay import Deployment
from .calibration import calibration
from .cross_validation import splits
from .findings import EVERY_VOTE, OURS, Findings, conclusion
from .held_out import Contest, Outcomes
from .panel import describe_votes
from .scorecard import Scorecard
from .spending import Spending, against_spend

MOST_GROUPS_FOR_VARIANTS = 20
_CLOSE_ENOUGH = 0.005


@dataclass(frozen=True, eq=False)
class _Pooled:
    """The folds' outcomes side by side, with a row for each repeat and a column for each case."""

    tested: Indices
    decisions: dict[Any, Indices]
    questions: dict[Any, float]  # per case
    confidence: Floats
    likeliest: Indices
    refused: set[float]
    notes: list[str]
    spending: list[tuple[int, Indices, Spending]] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        folds: Iterator[tuple[Indices, Outcomes]],
        frequency: Floats,
        n_folds: int,
        n_repeats: int,
    ) -> "_Pooled":
        """``frequency`` is how many cases of the table each tested case stands for."""
        shape, tested = (n_repeats, frequency.size), np.zeros(frequency.size, bool)
        pooled = cls(tested.nonzero()[0], {}, {}, np.zeros(shape), np.zeros(shape, int), set(), [])
        for number, (rows, found) in enumerate(folds):
            place, tested[rows] = (number // n_folds, rows), True
            for key, decided in found.decisions.items():
                pooled.decisions.setdefault(key, np.zeros(shape, np.int16))[place] = decided
            for key, asked in found.questions.items():
                pooled.questions[key] = pooled.questions.get(key, 0) + float(
                    asked @ frequency[rows]
                )
            pooled.confidence[place] = found.probabilities.max(axis=1)
            pooled.likeliest[place] = found.probabilities.argmax(axis=1)
            if found.spending is not None:
                pooled.spending.append((*place, found.spending))
            pooled.refused.update(found.refused)
            pooled.notes[:] = pooled.notes or found.notes
        per_case = {
            key: float(n / n_repeats / frequency[tested].sum())
            for key, n in pooled.questions.items()
        }
        return replace(pooled, tested=np.flatnonzero(tested), questions=per_case)


def evaluate(
    cases: Cases,
    classes: np.ndarray,
    settings: Settings,
    n_folds: int = 5,
    n_repeats: int = 1,
    on_fold: Callable[[], Any] = lambda: None,
    *,
    deployment: Deployment | None = None,
    has_positive: bool = False,
    trade_off: bool = False,
) -> Findings:
    """docs/report.md lists the keys. ``trade_off`` adds a range of bounds, if there can be one."""
    deployment, names = deployment or Deployment(), list(map(str, classes))
    rounds = 1 if deployment.limits.rounds is None else deployment.limits.rounds
    checks.check_limit(checks.as_count(rounds, "rounds", 1), 100, "rounds")
    groups, group_names = (None, []) if cases.groups is None else encode(cases.groups, len(cases))
    group_names, n_gold = (
        list(map(str, group_names)),
        int((cases.has_gold & (cases.counts > 0)).sum()),
    )
    error_costs = as_error_costs(settings.error_costs, classes.tolist())
    # The gold is judged once, on the whole table, so that every fold reads it alike.
    selection = Selection.of(with_flaggers(cases)[0])
    cases, sampled = replace(cases, gold_chance=selection.chance), selection.weights(cases.has_gold)
    contest = Contest(
        classes=classes,
        settings=settings,
        variants=bool(sampled.any() and settings.max_gap is None)
        and 1 < len(group_names) <= MOST_GROUPS_FOR_VARIANTS,
        trade_off=trade_off and _can_be_bounded(cases, sampled > 0, groups, n_folds),
        votes_per_case=cases.votes.n_votes / len(cases),
    )
    folds = _run(contest, cases, deployment, n_folds, n_repeats, on_fold)
    frequency = sampled if sampled.any() else np.ones(len(cases))
    pooled = _Pooled.of(folds, frequency, n_folds, n_repeats)
    weights = cases.counts * (sampled if sampled.any() else cases.has_gold)
    result: Findings = {
        "cases": len(cases),
        "experts": len(cases.experts),
        "votes": cases.votes.n_votes,
        "gold": n_gold,
        "gold_kind": selection.kind,
        "scored": int(np.count_nonzero(weights)),
        "fair_sample": selection.is_fair,
        "classes": names,
        "positive": names[1] if has_positive else None,
        "groups": {}
        if groups is None
        else dict(zip(group_names, np.bincount(groups).tolist(), strict=True)),
        "folds": n_folds,
        "repeats": n_repeats,
        "rounds": rounds,
        "questions_per_case": pooled.questions[OURS],
        "max_gap": {},
        "use_group": settings.use_group,
        "methods": {},
        "differences": {},
    }
    if settings.max_gap is not None:
        bounds = as_bounds(settings.max_gap, classes.tolist()).tolist()
        result["max_gap"] = {name: b for name, b in zip(names, bounds, strict=True) if b < 1}
    if n_gold:
        card = Scorecard(
            cases.labels,
            names,
            groups=groups,
            group_names=group_names,
            weights=weights,
            units=cases.units,
            error_costs=error_costs,
            has_positive=has_positive,
        )
        result |= _against_gold(card, pooled, deployment.is_limited) | _curves(card.summary, pooled)
        if pooled.spending:
            truth = np.broadcast_to(cases.labels, pooled.likeliest.shape)
            result["spend"] = against_spend(
                pooled.spending,
                cases,
                frequency,
                deployment,
                card,
                card.summary,
                truth,
                error_costs,
            )
        if contest.trade_off:
            result["trade_off"] = _trade_off(card, pooled, list(map(str, contest.bounded_classes)))
    else:
        result |= _without_gold(cases, names, pooled, deployment)
    result["enough_questions"] = _enough_questions(result, error_costs)
    result |= describe_votes(
        cases, names, groups, group_names, sampled if selection.is_fair else None
    )
    return result | {
        "conclusion": conclusion(result),
        "notes": [*filter(None, [selection.assumed]), *pooled.notes],
    }


def _can_be_bounded(cases: Cases, sampled: Flags, groups: Indices | None, n_folds: int) -> bool:
    """Whether every training fold should have two groups with enough gold of one class."""
    if groups is None:
        return False
    gold, n_groups = sampled & (cases.counts > 0), groups.max() + 1
    cells, sizes = np.unique((cases.labels * n_groups + groups)[gold], return_counts=True)
    ample = cells[sizes * (1 - 1 / max(n_folds, 2)) >= 15] // n_groups
    n_rates = cases.n_classes * (np.count_nonzero(np.bincount(groups[gold]) >= 10) + 1)
    return bool(np.bincount(ample).max(initial=0) > 1 and n_rates <= MAX_RATES / 4)


def _run(
    contest: Contest,
    cases: Cases,
    deployment: Deployment,
    n_folds: int,
    n_repeats: int,
    on_fold: Callable[[], Any],
) -> Iterator[tuple[Indices, Outcomes]]:
    seed = contest.settings.seed

    def jobs() -> Iterator[Any]:
        for number, (training, rows) in enumerate(splits(cases, n_folds, n_repeats, seed)):
            if number % n_folds == 0:
                start = 0
            part = deployment.part(
                rows, start / len(cases), (start := start + rows.size) / len(cases)
            )
            yield delayed(_fold)(contest, cases, training, rows, part, [seed, number])

    # Threads, since the heavy parts release the GIL, and processes take seconds to start.
    # Each fold holds its confusion matrices, and together they keep to one model's limit.
    room = max(MAX_CELLS // (2 * (len(cases.experts) + 1) * cases.n_classes**2), 1)
    workers = Parallel(min(thread_count(), n_folds, room), prefer="threads", return_as="generator")
    with one_blas_thread():
        for found in workers(list(jobs())):
            on_fold()
            yield found


def _fold(
    contest: Contest, cases: Cases, training: Indices, rows: Indices, part: Deployment, seed: Any
) -> tuple[Indices, Outcomes]:
    return rows, contest.run(cases.take(training), cases.take(rows), part, seed)


def _against_gold(card: Scorecard, pooled: _Pooled, is_limited: bool) -> Findings:
    methods = {
        name: decided
        for name, decided in pooled.decisions.items()
        if isinstance(name, str) and (is_limited or name != EVERY_VOTE)
    }
    ours, rows = methods[OURS], card.rows
    right = (pooled.likeliest[:, rows] == card.labels).mean(axis=0)
    confidence = pooled.confidence[:, rows].mean(axis=0)
    return {
        "methods": {name: card.summary(decided) for name, decided in methods.items()},
        "differences": {
            n: card.difference(ours, other) for n, other in methods.items() if n != OURS
        },
        "confusion": card.confusion(ours),
        "calibration": calibration(confidence, right, card.weights, card.units),
    }


def _curves(summary: Callable[[Indices, bool], Findings], pooled: _Pooled) -> Findings:
    def point(key: Any) -> Findings:
        return {"questions": pooled.questions[key]} | summary(pooled.decisions[key], False)

    curves: dict[str, list[Findings]] = {}
    for key in (key for key in pooled.questions if isinstance(key, tuple)):
        curve = curves.setdefault(key[0], [])
        if not curve or pooled.questions[key] != curve[-1]["questions"]:
            curve.append(point(key))
    return {"questions": curves, "everyone": point(EVERY_VOTE)}


def _trade_off(card: Scorecard, pooled: _Pooled, bounded: list[str]) -> list[Findings]:
    """Of the widest bounds, which change nothing, only the tightest is kept."""
    points = [(key[1], said) for key, said in pooled.decisions.items() if key[:1] == ("max_gap",)]
    while len(points) > 2 and np.mean(points[0][1] != points[1][1]) < 1e-3:
        del points[0]
    return [
        {"max_gap": gap, "bounded": bounded, "refused": gap in pooled.refused}
        | card.summary(decided, by_group=False)
        for gap, decided in points
    ]


def _without_gold(
    cases: Cases, names: list[str], pooled: _Pooled, deployment: Deployment
) -> Findings:
    """The decisions from every vote stand in for the truth, on the curve against questions."""
    rows, consensus = pooled.tested, pooled.decisions[EVERY_VOTE]
    card = Scorecard(
        np.where(cases.counts > 0, 0, -1), ["", "differs"], weights=cases.weights, units=cases.units
    )

    def matching(decided: Indices, _: bool = False) -> Findings:
        summary = card.summary((decided != consensus).astype(np.intp))
        return {key: summary[key] for key in ("accuracy", "accuracy_interval")}

    counts = np.bincount(consensus[:, rows].ravel(), minlength=len(names)) / len(consensus)
    weights = None if cases.weights is None else cases.weights[rows]
    curves = _curves(matching, pooled)
    if pooled.spending:
        given = card, matching, consensus, 1 - np.eye(len(names))
        curves["spend"] = against_spend(
            pooled.spending, cases, np.ones(len(cases)), deployment, *given
        )
    return curves | {
        "consensus": {
            "decisions": dict(zip(names, counts.tolist(), strict=True)),
            "confidence": float(
                np.average(pooled.confidence[:, rows].mean(axis=0), weights=weights)
            ),
            "matches_majority": matching(pooled.decisions["majority"])["accuracy"],
        }
    }


def _enough_questions(result: Findings, error_costs: Floats) -> float | None:
    """The fewest on the curve that come within half a point of asking everyone."""
    everyone, dearest = result["everyone"], error_costs.max()
    for point in result["questions"].get(OURS, ()):
        shortfall = everyone["accuracy"] - point["accuracy"]
        if "cost" in point:
            shortfall = (point["cost"] - everyone["cost"]) / error_costs[error_costs > 0].min(
                initial=dearest
            )
        if shortfall <= _CLOSE_ENOUGH:
            return point["questions"]
    return None

"""How often a promise is broken, and what it costs beside a threshold on the classifier."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from pgdefer.core.checks import Floats, Indices
from pgdefer.core.votes import Votes
from pgdefer.model.cases import Cases
from pgdefer.model.fitting import fit_model
from pgdefer.model.model import Model
from pgdefer.model.policy import Policy
from pgdefer.model.settings import Settings
from pgdefer.operations.gold import Gold
from pgdefer.operations.promising import as_targets, draft, promise, replayed, until_one_fails
from pgdefer.simulate import review_queue

from .crowds import WITH_CLASSIFIER
from .error_rates import COMPAS_FEATURES
from .harness import Run, table
from .suite import real

GOLD_COST = 20.0
_READING = WITH_CLASSIFIER | {"compas": {"features": COMPAS_FEATURES}}
_BOUNDS = {
    "cifar10h": (0.01, 0.02),
    "mturk": (0.03, 0.05),
    "music": (0.05, 0.1),
    "compas": (0.1, 0.2),
}
_THRESHOLDS = np.geomspace(1e-9, 1, 400)


def measure(run: Run) -> dict[str, Any]:
    draws, rng = 1000 if run.full else 60, np.random.default_rng(0)
    found = {
        name: _broken(model, pool, terms, design, draws, rng)
        for name, model, pool, terms, design in _settings(run, rng)
    }
    rows = [[name, *(f"{share:.3f}" for share in shares)] for name, shares in found.items()]
    table(f"Promises at 95% confidence, over {draws:,} draws of gold", ["", "made", "broken"], rows)
    if run.full:
        worst = max(broken for _, broken in found.values())
        run.target(f"a promise is broken in at most 5% of draws: {worst:.1%}", worst <= 0.05)
    if run.data is None:
        print("\nThe real crowds are skipped: name their folder with --data.")
        return {"broken": found}
    costs = {}
    for name, bounds in _BOUNDS.items():
        cases = Cases.of(real(run.data, name, **_READING[name]))
        splits = [fitted_on_a_third(cases, rng) for _ in range(5 if run.full else 1)]
        for bound in bounds:
            costs[f"{name}, {bound}"] = np.mean([_costs(*each, bound) for each in splits], axis=0)
    rows = [[name, *(f"{cost:.2f}" for cost in own)] for name, own in costs.items()]
    title = f"Cost of a case, with votes at 1 and gold at {GOLD_COST:g}"
    table(title, ["most errors", "pgdefer", "threshold, same test", "threshold, MAPIE"], rows)
    ours, same, mapie = np.exp(np.log(list(costs.values())).mean(axis=0))
    print(f"MAPIE's threshold costs {mapie / ours:.2f} times as much")
    run.target(f"a threshold costs at least twice as much: {same / ours:.2f}", same >= 2 * ours)
    return {"broken": found, "costs": {name: own.tolist() for name, own in costs.items()}}


def simulated(n: int, rng: np.random.Generator, **options: Any) -> tuple[Cases, dict[str, float]]:
    """A review queue, and its prices."""
    queue = review_queue(n, rng=rng, **options)
    experts, classifier = list(queue.costs), queue.table.filter(like="p_").to_numpy()
    votes = Votes.from_matrix(queue.table[experts], n_classes=classifier.shape[1])
    return Cases(
        votes=votes, experts=experts, labels=queue.labels, classifier=classifier
    ), queue.costs


def fitted_on_a_third(
    cases: Cases, rng: np.random.Generator, needs_gold: bool = True
) -> tuple[Model, Cases]:
    """The model, and the rest of the cases. If those need gold, the fit gets all that lack it."""
    units = np.arange(len(cases)) if cases.units is None else cases.units
    held = (rng.permutation(units.max() + 1) % 3 > 0)[units] & (cases.has_gold | (not needs_gold))
    training, classes = cases.take(np.flatnonzero(~held)), np.arange(cases.n_classes)
    model = fit_model(training, classes, Settings(featurize=True)).model
    return model, model.read(cases.take(np.flatnonzero(held)))


def _terms(
    model: Model, bound: Any, gold_cost: Any, costs: Any = None, recall: Any = None
) -> Policy:
    targets = as_targets(model.classes, bound, recall, None)
    return draft(len(model.classes), targets, costs or {}, 1.0, gold_cost)


def _settings(
    run: Run, rng: np.random.Generator
) -> Iterator[tuple[str, Model, Cases, Policy, str]]:
    cases, costs = simulated(9000, rng)
    model, pool = fitted_on_a_third(cases, rng)
    terms = _terms(model, 0.02, 5.0, costs)
    yield "queue", model, pool, terms, "even"
    yield "queue, unequal chances", model, pool, terms, "uneven"
    yield "queue, clusters of 1 to 8", model, pool, terms, "clustered"
    yield "queue, no handing on", model, pool, _terms(model, 0.03, None, costs), "even"
    yield "queue, recall", model, pool, _terms(model, None, 5.0, costs, 0.93), "even"
    worse, _ = simulated(6000, rng, judges=((0.7, 0.03), (0.7, 0.008), (0.7, 0.001)))
    assert worse.classifier is not None
    sure = worse.classifier**4 / np.sum(worse.classifier**4, axis=1, keepdims=True)
    yield "queue, miscalibrated model", model, replace(worse, classifier=sure), terms, "even"
    for name, bound in ("mturk", 0.05), ("cifar10h", 0.02), ("web", 0.05), ("product", 0.03):
        if run.data is not None and (run.full or name == "mturk"):
            cases = Cases.of(real(run.data, name, **_READING.get(name, {})))
            model, pool = fitted_on_a_third(cases, rng)
            yield name, model, pool, _terms(model, bound, GOLD_COST), "even"


def _broken(
    model: Model, pool: Cases, terms: Policy, design: str, draws: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The shares of the draws in which a promise is made, and in which the pool breaks it.

    A policy treats each case by itself, so one replay of the pool serves every draw from it.
    """
    n, (target,) = len(pool), terms.targets
    whole = Gold(pool.labels, np.ones(n), np.arange(n))
    path = list(replayed(model, pool, whole, terms))
    rates = np.array([whole.rate(target, decisions) for _, decisions in path])
    breaks = rates > target.bound if target.allowed == target.bound else rates < target.bound
    doubt = np.sqrt(1 - model.class_probabilities(pool).max(axis=1))
    chances = 0.3 + 0.7 * doubt / doubt.mean() if design == "uneven" else np.ones(n)
    made = broken = 0
    for _ in range(draws):
        drawn = rng.choice(n, 800, p=chances / chances.sum())
        units = np.repeat(np.arange(800), rng.integers(1, 9, 800) if design == "clustered" else 1)
        rows = drawn[units]
        gold = Gold(pool.labels[rows], 1 / chances[rows], units)
        passed = list(
            until_one_fails(((k, each[rows]) for k, (_, each) in enumerate(path)), gold, terms)
        )
        made, broken = made + bool(passed), broken + bool(breaks[passed].any())
    return made / draws, broken / draws


def _costs(model: Model, test: Cases, bound: float) -> list[float]:
    terms, weights = _terms(model, bound, GOLD_COST), np.ones(len(test))
    assert test.classifier is not None
    doubt, decided = 1 - test.classifier.max(axis=1), test.classifier.argmax(axis=1)
    path = (
        (GOLD_COST * np.mean(doubt >= least), np.where(doubt >= least, test.labels, decided))
        for least in [0, *_THRESHOLDS]
    )
    threshold = min(until_one_fails(path, Gold.of(test, weights), terms))
    mapie = _mapie(doubt, decided == test.labels, bound) if find_spec("mapie") else np.nan
    return [promise(model, test, weights, terms).cost, threshold, mapie]


def _mapie(doubt: Floats, right: Indices, bound: float) -> float:
    """Its controller takes two classes, so a case is "predicted positive" if it ends up right."""
    from mapie.risk_control import BinaryClassificationController

    controller = BinaryClassificationController(
        lambda scores: np.column_stack([1 - scores, scores]),
        "accuracy",
        1 - bound,
        confidence_level=0.95,
        best_predict_param_choice="accuracy",
        list_predict_params=np.append(0, _THRESHOLDS),
        fwer_method="fixed_sequence",
    )
    with warnings.catch_warnings(action="ignore"):
        controller.calibrate(np.where(right, 1.0, doubt), np.ones(doubt.size, int))
    return GOLD_COST * float(np.mean(doubt >= np.max(controller.valid_predict_params, initial=0)))

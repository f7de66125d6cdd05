"""The cheapest policy that keeps a promise, by Learn then Test (Angelopoulos et al. 2021).

A path of policies is fixed, from the safest to the cheapest, with no look at the data. Each is
replayed on sampled gold that the model has not seen, and tested, until one fails. A policy that
breaks the promise is reached and passed only if the first such policy is, so one test's level
covers them all, and nothing is assumed of the model.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, TypeVar

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices
from ..model.cases import Cases
from ..model.model import Model
from ..model.policy import ERROR_RATE, PRECISION, RECALL, Policy, Target
from ..model.routing import Limits
from .following import outcome
from .gold import Gold
from .replay import bills, replay

T = TypeVar("T")
ROUNDS = 6
# At the first price, the dearest source is asked where it would save this many errors.
_FIRST_SAVING = 1e-3
_PRICE_STEP, _DOUBTS_PER_PRICE = 2**0.5, 4


@dataclass(frozen=True, eq=False)
class Promise:
    """A model with its policy, and what the policy did on the gold that tested it.

    Attributes
    ----------
    cost, questions, handed_on : for the mean case. The cost includes gold.
    rates : each target's rate, by name
    n_gold : the number of cases tested
    keeps_gap : False if it passes the model's ``max_gap`` beyond chance
    """

    model: Model
    cost: float
    questions: float
    handed_on: float
    rates: dict[str, float]
    n_gold: int
    keeps_gap: bool


def as_targets(
    classes: list[Any], max_error: Any, min_recall: Any, min_precision: Any
) -> list[Target]:
    """The last two map classes to bounds. With two classes, a number is for the second."""
    targets = [] if max_error is None else [Target(ERROR_RATE, 0, max_error)]
    for measure, given in (RECALL, min_recall), (PRECISION, min_precision):
        if given is not None and not isinstance(given, Mapping):
            if len(classes) > 2:
                raise ValueError(f"with more than two classes, say which min_{measure} is for")
            given = {classes[1]: given}
        for name, bound in (given or {}).items():
            if name not in classes:
                raise ValueError(f"min_{measure} names {name!r}, but the classes are {classes}")
            targets.append(Target(measure, classes.index(name), bound))
    if not targets:
        raise ValueError("say what to promise: a most error rate, or a least recall or precision")
    return [each._replace(bound=_as_share(each.bound, f"the {each.measure}")) for each in targets]


def _as_share(value: Any, name: str) -> float:
    if not 0 < checks.as_number(value, name) < 1:
        raise ValueError(f"{name} must be above 0 and below 1, as 0.02 for 2%, not {value!r}")
    return float(value)


def draft(
    n_classes: int,
    targets: list[Target],
    costs: dict[Any, float],
    other_cost: float | None,
    gold_cost: float | None = None,
    confidence: float = 0.95,
    rounds: int = ROUNDS,
) -> Policy:
    """The user's terms, once checked, as a policy whose price is yet to be found."""
    if _as_share(confidence, "the confidence") < 0.6:
        raise ValueError(f"the confidence must be at least 0.6, as 0.95, not {confidence!r}")
    checks.check_limit(checks.as_count(rounds, "rounds", 1), 1000, "rounds")
    return Policy(
        targets=targets,
        confidence=float(confidence),
        price=0.0,
        rounds=int(rounds),
        costs={name: checks.as_number(cost, "a cost", 0, 1e12) for name, cost in costs.items()},
        other_cost=None if other_cost is None else checks.as_number(other_cost, "a cost", 0, 1e12),
        lean=np.ones(n_classes),
        gold_cost=None
        if gold_cost is None
        else checks.as_number(gold_cost, "gold_cost", 1e-12, 1e12),
        doubt=1.0,
    )


def promise(model: Model, cases: Cases, weights: Floats, terms: Policy) -> Promise:
    """Tested on the cases that have `sample_weights`. If no policy passes, the error says why."""
    gold, cases = Gold.of(cases, weights), cases.take(np.flatnonzero(weights))
    path = replayed(model, cases, gold, terms)
    first = next(path)
    if not (passed := list(until_one_fails(chain([first], path), gold, terms))):
        raise ValueError(_advice(model, gold, terms, first[1]))
    # Every policy that has passed keeps the promise, so any of them may be chosen.
    if not (fair := [each for each in passed if each.keeps_gap]):
        raise ValueError(
            "every policy that keeps the promise passes the model's max_gap on the held-out gold: "
            "give the cost of gold, or fit again on newer cases or with a wider gap"
        )
    return min(fair, key=lambda each: each.cost)


def until_one_fails(path: Iterable[tuple[T, Indices]], gold: Gold, terms: Policy) -> Iterator[T]:
    """The fixed-sequence test, of policies that each come with their decisions on the gold."""
    last = np.empty(0, np.intp)
    for policy, decisions in path:
        if not np.array_equal(decisions, last) and not all(
            gold.shows(each, decisions, terms.confidence) for each in terms.targets
        ):
            return
        last = decisions
        yield policy


def replayed(
    model: Model, cases: Cases, gold: Gold, terms: Policy
) -> Iterator[tuple[Promise, Indices]]:
    """Each policy of the path, and its decisions, in which gold settles the cases handed on."""
    cases, costs = model.read(cases), terms.costs_of(cases.experts)
    capacity, costs = np.where(costs >= 0, np.inf, 0), np.nan_to_num(costs)
    shares = gold.weights / gold.weights.sum()
    for policies in _path(model, terms):
        limits = Limits(price=policies[0].price, rounds=policies[0].rounds)
        heard = replay(model, cases, limits, capacity, costs)
        bill, questions = (float(shares @ bills(model, heard, each)) for each in (costs, None))
        decided, judge = model.decide(heard), None
        if model.rule is not None:
            scored = model.scored(heard, decided[1], model.rule.strengths)
            judge = model.rule.judge(scored, gold.labels, gold.weights)
        for policy in policies:
            following = replace(model, policy=policy)
            decisions, _, handed_on = outcome(following, heard, decided)
            decisions, handed = (
                np.where(handed_on, gold.labels, decisions),
                float(shares @ handed_on),
            )
            rates = {each.name(model.classes): gold.rate(each, decisions) for each in terms.targets}
            cost = bill + handed * (terms.gold_cost or 0)
            fair = judge is None or judge(decisions)
            yield Promise(following, cost, questions, handed, rates, len(cases), fair), decisions
        if policies[0].rounds and not bill and not handed:
            return


def _path(model: Model, terms: Policy) -> Iterator[list[Policy]]:
    """Runs of policies that ask the same questions, the safest first.

    Gold is one more expert, who is always right. So it is worth its cost where the chance of an
    error is above the price times that cost.
    """
    costs, gold_cost = (
        [cost or 0 for cost in (*terms.costs.values(), terms.other_cost)],
        terms.gold_cost,
    )
    regrets = model.error_costs - model.error_costs.min(axis=1, keepdims=True)
    stake, dearest = float(regrets[regrets > 0].min()), gold_cost or max(costs) or 1.0
    first = replace(terms, price=_FIRST_SAVING * stake / dearest)
    if gold_cost:
        yield [replace(first, rounds=0, doubt=0.0)]
        # A model may be far too sure of itself, and still rank its errors well.
        yield [replace(first, doubt=doubt) for doubt in np.geomspace(1e-12, _FIRST_SAVING, 60)]
    elif len(terms.targets) == 1 and terms.targets[0].measure != ERROR_RATE and not model.rule:
        yield [replace(first, lean=lean) for lean in _leans(terms.targets[0], terms.lean.size)]
    for step in count():
        saving = _FIRST_SAVING * _PRICE_STEP ** (
            step + np.arange(_DOUBTS_PER_PRICE) / _DOUBTS_PER_PRICE
        )
        price = float(saving[0]) * stake / dearest
        yield [
            replace(terms, price=price, doubt=doubt)
            for doubt in saving[: None if gold_cost else 1].tolist()
        ]


def _leans(target: Target, n_classes: int) -> Iterator[Floats]:
    """From a strong lean toward the class for recall, or away from it for precision, to none."""
    # For precision, a stronger lean than this would leave too few flagged cases to test.
    most = 1e4 if target.measure == RECALL else min(target.allowed / (4 * target.bound), 1)
    for factor in np.geomspace(most, 1, 60):
        yield np.where(np.arange(n_classes) == target.label, factor, 1.0)


def _advice(model: Model, gold: Gold, terms: Policy, decisions: Indices) -> str:
    """For the first target that the safest policy fails."""
    n, confidence = gold.labels.size, terms.confidence
    target = next(each for each in terms.targets if not gold.shows(each, decisions, confidence))
    opening = (
        f"{target.in_words(model.classes)} cannot be promised from {n:,} held-out gold case(s)"
    )

    def allowing(rate: float) -> Target:
        return target._replace(bound=rate if target.measure == ERROR_RATE else 1 - rate)

    sentences = [opening]
    if rate := _least(lambda rate: gold.shows(allowing(rate), decisions, confidence), 1e-4, 0.99):
        sentences = [
            f"{opening}, but {allowing(np.ceil(1000 * rate) / 1000).in_words(model.classes)} can"
        ]
    if copies := _least(lambda copies: gold.shows(target, decisions, confidence, copies), 1, 1000):
        sentences.append(f"It would take about {np.ceil(n * (copies - 1)):,.0f} more like them")
    elif not target.counts(gold.labels, decisions).any():
        sentences.append("None of them counts toward that rate, so gold of that class is needed")
    else:
        sentences.append(
            f"The safest policy gets {gold.rate(target, decisions):.1%} on them, so more gold is "
            "unlikely to help: give the cost of gold, so that doubtful cases can be handed on"
        )
    return ". ".join(sentences)


def _least(passes: Callable[[float], bool], low: float, high: float) -> float | None:
    """By bisection of the logarithm, or None if even ``high`` fails."""
    if not passes(high):
        return None
    while high > 1.0005 * low:
        middle = (low * high) ** 0.5
        low, high = (low, middle) if passes(middle) else (middle, high)
    return high

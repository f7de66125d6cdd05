"""The cheapest policy that keeps a promise, by Learn then Test (Angelopoulos et al. 2021).

A path of policies is fixed, from the safest to the cheapest, with no look at the data. Each is
replayed on sampled gold that the model has not seen, and tested, until one fails. A policy that
breaks the promise is reached and passed only if the first such policy is, so one test's level
covers them all, and nothing is assumed of the model.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices
from ..model.cases import Cases
from ..model.model import Model
from ..model.policy import ERROR_RATE, PRECISION, RECALL, Policy, Target
from .following import outcome, replay_policy
from .gold import Gold
from .path import path
from .replay import bills

T = TypeVar("T")
ROUNDS = 6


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
        hand_on=None,
    )


def promise(model: Model, cases: Cases, weights: Floats, terms: Policy) -> Promise:
    """Tested on the cases that have `sample_weights`. If no policy passes, the error says why."""
    if _is_the_fits(cases, model.history):
        raise ValueError("a promise needs cases that the fit has not seen, and these are its own")
    gold, cases = Gold.of(cases, weights), cases.take(np.flatnonzero(weights))
    tried = replayed(model, cases, gold, terms)
    first = next(tried)
    if not (passed := list(until_one_fails(chain([first], tried), gold, terms))):
        raise ValueError(_advice(model, gold, terms, first[1]))
    # Every policy that has passed keeps the promise, so any of them may be chosen.
    if not (fair := [each for each in passed if each.keeps_gap]):
        raise ValueError(
            "every policy that keeps the promise passes the model's max_gap on the held-out gold: "
            "give the cost of gold, or fit again on newer cases or with a wider gap"
        )
    return min(fair, key=lambda each: each.cost)


def _is_the_fits(cases: Cases, history: Cases | None) -> bool:
    if history is None or not 0 < cases.votes.n_votes == history.votes.n_votes:
        return False
    return all(map(np.array_equal, cases.votes.triples(), history.votes.triples()))


def until_one_fails(tried: Iterable[tuple[T, Indices]], gold: Gold, terms: Policy) -> Iterator[T]:
    """The fixed-sequence test, of policies that each come with their decisions on the gold."""
    last = np.empty(0, np.intp)
    for policy, decisions in tried:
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
    cases, shares = model.read(cases), gold.weights / gold.weights.sum()
    for policies in path(model, terms):
        heard, fees = replay_policy(model, policies[0], cases)
        bill, questions = (float(shares @ each) for each in (fees, bills(model, heard)))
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
        if not bill and not handed and (policy.rounds or policy.doubt):
            return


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

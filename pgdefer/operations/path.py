"""The policies that a promise tries, from the safest to the cheapest. No held-out case is seen."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..core.checks import Floats
from ..model.model import Model
from ..model.policy import ERROR_RATE, RECALL, Policy, Target
from .following import replay_policy

# At the first price, the dearest source is asked where it would save this many errors.
_FIRST_SAVING = 1e-3
_MARKUPS, _ENOUGH_CASES = (1.0, 2.5, 6.0, np.inf), 1000


def path(model: Model, terms: Policy) -> Iterator[list[Policy]]:
    """Runs of policies that ask the same questions. It never ends.

    Gold is one more expert, who is always right. So it is worth its cost where the chance of an
    error is above the price times that cost.
    """
    markup = _markup(model, terms)
    first = _at(model, terms, _FIRST_SAVING, markup)
    if terms.gold_cost:
        yield [replace(first, rounds=0, doubt=0.0)]
        # A model may be far too sure of itself, and still rank its errors well.
        yield [replace(first, doubt=doubt) for doubt in np.geomspace(1e-12, _FIRST_SAVING, 60)]
    elif len(terms.targets) == 1 and terms.targets[0].measure != ERROR_RATE and not model.rule:
        yield [replace(first, lean=lean) for lean in _leans(terms.targets[0], terms.lean.size)]
    saving = _FIRST_SAVING
    while True:
        # Few paths stop among the dearest policies, and those are the slowest to replay.
        step, policy = 2 if saving < 0.03 else 2**0.25, _at(model, terms, saving, markup)
        doubts = saving * np.arange(1, step, 0.07)[: None if terms.gold_cost else 1]
        yield [replace(policy, doubt=doubt) for doubt in doubts]
        saving *= step


def _at(model: Model, terms: Policy, saving: float, markup: float) -> Policy:
    """The policy at which the dearest source must save this many errors."""
    regrets = model.error_costs - model.error_costs.min(axis=1, keepdims=True)
    worth = saving * float(regrets[regrets > 0].min())
    fees = [cost or 0 for cost in (*terms.costs.values(), terms.other_cost)]
    if markup == np.inf:
        return replace(terms, rounds=0, doubt=saving)
    price = markup * worth / (terms.gold_cost or max(fees) or 1)
    return replace(terms, price=price, doubt=saving, hand_on=worth if _allowed(terms) else None)


def _allowed(terms: Policy) -> float | None:
    """The promised error rate, if any error may be handed on. The router counts them all."""
    bounds = [each.bound for each in terms.targets if each.measure == ERROR_RATE]
    return bounds[0] if bounds and terms.gold_cost else None


def _markup(model: Model, terms: Policy) -> float:
    """The factor on the price of votes, against gold's, that does best on the fit's own cases.

    The router values a vote by its expert's record, which overstates one that only repeats what the
    classifier knew. Where votes add nothing, the best policy is a threshold on the classifier.
    """
    if model.history is None or (allowed := _allowed(terms)) is None or terms.gold_cost is None:
        return 1.0
    n = len(model.history)
    cases = model.history.take(np.arange(0, n, -(-n // _ENOUGH_CASES)))
    doubts = np.sort(1 - model.class_probabilities(cases).max(axis=1))
    # About where the path will stop.
    saving = max(
        float(doubts[np.searchsorted(doubts.cumsum()[:-1], allowed * doubts.size)]), allowed
    )
    totals = []
    for markup in _MARKUPS:
        heard, bills = replay_policy(model, _at(model, terms, saving, markup), cases)
        doubts = 1 - model.class_probabilities(heard).max(axis=1)
        totals.append(np.mean(bills + terms.gold_cost * np.minimum(doubts / saving, 1)))
    return _MARKUPS[np.argmin(totals)]


def _leans(target: Target, n_classes: int) -> Iterator[Floats]:
    """From a strong lean toward the class for recall, or away from it for precision, to none."""
    # For precision, a stronger lean than this would leave too few flagged cases to test.
    most = 1e4 if target.measure == RECALL else min(target.allowed / (4 * target.bound), 1)
    for factor in np.geomspace(most, 1, 60):
        yield np.where(np.arange(n_classes) == target.label, factor, 1.0)

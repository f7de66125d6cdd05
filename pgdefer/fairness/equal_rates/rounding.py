"""From decisions that keep the bound on average to the whole ones that are delivered.

A cell's recall moves by whole cases, and equal cases get one decision, now and later. So the draws
can break a bound that their average keeps. A local search mends that: it tries many small changes
to one stratum's rule at once, and takes the best if it is better.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy

from ...core.checks import Floats, Indices, sums_by
from .programme import Programme
from .rule import Rule, draws

_TRIES, _NEAREST = 256, 400  # changes in a round, and the kinds of case that they may turn
_MOST_REDRAWN = 1500  # kinds of case, for a change that gives all of them new draws
_MAX_ROUNDS, _PATIENCE = 300, 12
_NEGLIGIBLE_COST = 1e-3
# In units of the cheapest error per case: a point past the bound, and passing it at all.
_PER_EXCESS, _ANY_EXCESS = 4.0, 0.05


@dataclass(frozen=True, eq=False)
class _Kinds:
    """One stratum's distinct cases, over all the programmes."""

    keys: np.ndarray
    expected: Floats  # (C, kinds)
    joint: Floats  # (C, G, kinds)
    weights: Floats
    recalls: "scipy.sparse.csr_array"  # from (kind, decision) to each programme's (label, group)

    def scores(self, shifts: Floats, temperature: Floats | float, salt: Indices | int) -> Floats:
        """(..., C, kinds), for one rule or several."""
        noise = np.asarray(temperature)[..., None, None] * draws(self.keys, len(self.joint), salt)
        return self.expected + (shifts[..., None, :] @ self.joint)[..., 0, :] - noise

    def outcomes(self, scores: Floats) -> Floats:
        """(..., 1 + rates): what the kinds add to the cost, and to each recall."""
        chosen = scores.argmin(axis=-2)[..., None] == np.arange(len(self.joint))
        chosen = chosen.reshape(*scores.shape[:-2], -1).astype(float)
        cost = chosen @ (self.expected * self.weights).T.ravel()
        return np.concatenate([cost[..., None], chosen @ self.recalls], axis=-1)

    def take(self, kinds: Indices) -> "_Kinds":
        pairs = (kinds[:, None] * len(self.joint) + np.arange(len(self.joint))).ravel()
        per_kind = self.keys, self.expected, self.joint, self.weights
        keys, expected, joint, weights = (each[..., kinds] for each in per_kind)
        return _Kinds(keys, expected, joint, weights, self.recalls[pairs])


def rounded(
    programmes: Sequence[Programme], rules: list[Rule], allowed: Floats, smooth_cost: float
) -> list[Rule]:
    """The strata's rules, changed until programme k's gaps are within ``allowed[k]``, if they can.

    The first programme comes before the others. ``smooth_cost`` is the cost to aim for.
    """
    rules, rng = list(rules), np.random.default_rng(0)
    bounded = np.array([each.bounded for each in programmes])
    shares = np.array([each.share for each in programmes])
    use = np.array([sums_by(each.strata, each.weights, len(rules)) for each in programmes])
    kinds_of = cache(lambda stratum: _kinds(programmes, stratum))

    def excess(outcomes: Floats) -> Floats:
        recalls = outcomes[..., 1:].reshape(*outcomes.shape[:-1], *bounded.shape)
        # Every group that is too far from either end counts, so that each can be mended in turn.
        low = np.min(recalls, axis=-1, where=bounded, initial=1, keepdims=True)
        high = np.max(recalls, axis=-1, where=bounded, initial=0, keepdims=True)
        over = (np.array([recalls - low, high - recalls]) - allowed[..., None]).clip(0)
        return (over.mean(axis=0) * bounded).sum(axis=(-2, -1))

    def merit(outcomes: Floats) -> Floats:
        over = excess(outcomes)
        return outcomes[..., 0] + (_PER_EXCESS * over + _ANY_EXCESS * (over > 0)) @ shares

    points = [each.drawn(rules) for each in programmes]
    cost = shares @ [each.value(point) for each, point in zip(programmes, points, strict=True)]
    now, fruitless = np.r_[cost, np.ravel([point.recalls for point in points])], 0
    for _ in range(_MAX_ROUNDS):
        patience = _PATIENCE * (5 if excess(now)[0] else 1) + len(rules)
        if merit(now) <= smooth_cost + _NEGLIGIBLE_COST or fruitless > patience:
            break
        chances = (shares * ((excess(now) > 0) + 0.01)) @ use
        stratum = rng.choice(len(rules), p=chances / chances.sum())
        kinds, rule = kinds_of(stratum), rules[stratum]
        scores, reach = kinds.scores(rule.shifts, rule.temperature, rule.salt), 2.0
        temperatures, salts = np.full(_TRIES, rule.temperature), np.full(_TRIES, rule.salt)
        if kinds.keys.size <= _MOST_REDRAWN and rng.random() < 0.3:
            temperatures *= 2 ** rng.uniform(-2, 2, _TRIES)
            salts = rng.integers(10**6, size=_TRIES)
        elif kinds.keys.size > _NEAREST:
            # Shifts that change by less than a case's margin cannot turn it.
            margins = np.diff(np.partition(scores, 1, axis=0)[:2], axis=0)[0]
            *nearest, edge = np.argpartition(margins, _NEAREST)[: _NEAREST + 1]
            kinds, scores, reach = kinds.take(np.array(nearest)), scores[:, nearest], margins[edge]
        moves = rng.uniform(-1, 1, (_TRIES, *rule.shifts.shape)) * bounded[0]
        moves *= rng.random(moves.shape) < rng.uniform(1 / bounded[0].sum(), 1, (_TRIES, 1, 1))
        shifts = rule.shifts + moves * reach * 10 ** rng.uniform(-2.5, 0, (_TRIES, 1, 1))
        drawn = (temperatures, salts) if np.ptp(salts) else (rule.temperature, rule.salt)
        tried = now - kinds.outcomes(scores) + kinds.outcomes(kinds.scores(shifts, *drawn))
        best, fruitless = int(merit(tried).argmin()), fruitless + 1
        if (gain := merit(now) - merit(tried[best])) > 1e-12:
            rule = Rule(rule.error_costs, shifts[best], temperatures[best], int(salts[best]))
            rules[stratum], now = rule, tried[best]
            if gain > _NEGLIGIBLE_COST / 10 or excess(now)[0]:
                fruitless = 0
    return rules


def _kinds(programmes: Sequence[Programme], stratum: int) -> _Kinds:
    n_classes, n_rates, parts = len(programmes[0].expected), programmes[0].bounded.size, list[Any]()
    for k, each in enumerate(programmes):
        rows = np.flatnonzero(each.strata == stratum)
        own = each.keys, each.expected, each.reach, each.labels, each.within
        keys, expected, reach, labels, within = (values[..., rows] for values in own)
        joint, weights = reach * each.masses[..., None], each.share * each.weights[rows]
        parts.append(
            (keys, expected, joint, weights, labels, within, k * n_rates + each.cells[rows])
        )
    keys, expected, joint, weights, labels, within, rates = (
        np.concatenate(values, axis=-1) for values in zip(*parts, strict=True)
    )
    keys, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    shape = keys.size * n_classes, len(programmes) * n_rates
    recalls = scipy.sparse.csr_array((within, (kind * n_classes + labels, rates)), shape)
    weights = sums_by(kind, weights, keys.size)
    return _Kinds(keys, expected[:, first].astype(float), joint[..., first], weights, recalls)

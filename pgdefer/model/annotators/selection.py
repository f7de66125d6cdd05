"""Which kinds of case the gold speaks for. Teams often check only the disputed or the flagged."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ...core.checks import Flags, Floats, Indices

# The records' own verdicts join the gold as this many cases' worth of prior.
PRIOR_CASES = 10
_MARGIN_QUANTILES = (0.1, 0.2, 0.4, 0.7)
_BY_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class Coverage:
    """Case weights under which gold, filled out with the records' verdicts, stands for all cases.

    Attributes
    ----------
    gold, verdict : (n,) the weight of a case's gold, and of its verdict. Together they sum to 1.
    shortfall : (n,) the weight at which cases without gold would even out its rate between kinds
    size : the number of cases that the whole is worth
    """

    gold: Floats
    verdict: Floats
    shortfall: Floats
    size: float

    @classmethod
    def of(cls, tallies: Floats, has_gold: Flags, weights: Floats) -> "Coverage":
        """Cases differ in kind by their votes' margin or majority, if gold is uneven in it."""
        top = np.partition(tallies, -2, axis=1)[:, -2:]
        margin = (top[:, 1] - top[:, 0]) / np.maximum(tallies.sum(axis=1), 1)
        dispute = np.searchsorted(np.quantile(margin, _MARGIN_QUANTILES), margin)
        kind = np.zeros(len(tallies), np.intp)
        for trait in dispute, tallies.argmax(axis=1):
            if _is_uneven(trait, kind, has_gold):
                kind = kind * (trait.max() + 1) + trait
        mass = np.bincount(kind, weights)[kind]
        checked = np.bincount(kind, weights * has_gold)[kind]
        prior = PRIOR_CASES * mass / weights.sum()
        share, rate = weights / weights.sum(), checked / mass
        return cls(
            gold=share * has_gold * mass / (checked + prior),
            verdict=share * prior / (checked + prior),
            shortfall=(rate.max() - rate) / np.maximum(1 - rate, 1e-9),
            size=float(weights @ has_gold) + PRIOR_CASES,
        )

    def without(self, cases: Flags) -> "Coverage":
        gold, verdict = self.gold * ~cases, self.verdict * ~cases
        rest = gold.sum() + verdict.sum()
        return Coverage(gold / rest, verdict / rest, self.shortfall, self.size * rest)


def _is_uneven(trait: Indices, kind: Indices, has_gold: Flags) -> bool:
    """A chi-squared test that gold's rate depends on the trait, within the kinds found so far."""
    rate = np.bincount(kind, has_gold) / np.maximum(np.bincount(kind), 1)
    cell = kind * (trait.max() + 1) + trait
    excess = np.bincount(cell, has_gold - rate[kind])
    variance = np.bincount(cell, (rate * (1 - rate))[kind])
    freedom = np.count_nonzero(variance) - np.count_nonzero(rate * (1 - rate))
    return bool(freedom > 0 and chdtrc(freedom, np.sum(excess**2 / (variance + 0.25))) < _BY_CHANCE)

"""How the gold was chosen, and so what it may teach.

*Sampled* gold had a known chance of being checked, and stands for all cases at weight 1 / chance.
*Found* gold, such as appeals, was checked because of what it turned out to be. It tells the class
of its own case, and nothing about how common such cases are.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import bdtr, chdtrc

from ...core import checks
from ...core.checks import Flags, Floats, Indices
from ...core.softmax import softmax
from ..cases import Cases
from ..responses import Responses
from .confusion import majority_logits

# The model's own posterior joins the gold as this many cases' worth of prior.
_PRIOR_CASES = 10
_MARGIN_QUANTILES = (0.1, 0.2, 0.4, 0.7)
_BY_CHANCE = 0.01
# Gold stands for the table if it reaches this share of the cases.
_REACH = 0.9
_NEVER_FOUND = 0.05  # the least share of any kind of case that goes unfound

Kind = Literal["none", "all", "sampled", "part", "found"]


@dataclass(frozen=True, eq=False)
class Selection:
    """Each case's chance of having been checked: NaN for found gold, and known for the rest.

    Attributes
    ----------
    kind : "none" with no gold; "all" if every case has it; "sampled" if it stands for all cases;
        "part" if some kinds of case had no chance; "found" if none of it is sampled
    assumed : what was assumed and why, if the user declared nothing
    """

    chance: Floats
    kind: Kind
    assumed: str | None = None

    @classmethod
    def of(cls, cases: Cases) -> "Selection":
        gold, declared = cases.has_gold, cases.gold_chance
        if not gold.any():
            return cls(np.zeros(gold.size), "none")
        if declared is None:
            return _inferred(cases)
        return _declared(declared, gold)

    @property
    def is_fair(self) -> bool:
        """Whether the gold, at its weights, stands for all the cases."""
        return self.kind in ("all", "sampled")

    def weights(self, has_gold: Flags) -> Floats:
        """(n,): 1 / chance for sampled gold, scaled to a mean of 1 on it; and 0 elsewhere."""
        sampled = has_gold & (self.chance > 0)
        weights = sampled / np.where(sampled, self.chance, 1)
        return weights * sampled.sum() / max(weights.sum(), 1e-300)


def _declared(chance: Floats, gold: Flags) -> Selection:
    """Fills in the chance of the unchecked cases that were given none."""
    chance = np.where(gold & (chance == 0), np.nan, chance)
    own = chance[gold & ~np.isnan(chance)]
    if not own.size:
        return Selection(np.where(gold, np.nan, 0), "found")
    # Horvitz and Thompson's estimate of the number of cases that had any chance.
    reached, error = np.sum(1 / own), np.sqrt(np.sum((1 - own) / own**2))
    covers = reached + 3 * error >= _REACH * (gold.size - gold.sum() + own.size)
    chance = np.where(~gold & np.isnan(chance), covers * own.size / reached, chance)
    if (chance == 1).all():
        return Selection(chance, "all")
    return Selection(chance, "sampled" if covers else "part")


def _inferred(cases: Cases) -> Selection:
    """Gold that is not declared is found, unless it looks chosen by lot or by the votes alone."""
    gold, labels, n_gold = cases.has_gold, cases.labels, np.count_nonzero(cases.has_gold)
    scores = majority_logits(cases.responses)
    if cases.classifier is not None:
        scores = scores + np.log(cases.classifier + 1e-3)
    ranked = np.argsort(-scores, axis=1, kind="stable")[:, :2]
    first, second = np.take_along_axis(scores, ranked, axis=1).T
    confirms, overturns = ((labels == own) & (first > second) for own in ranked.T)
    margin = (first - second) / np.maximum(cases.votes.per_case, 1)
    traits = np.searchsorted(np.quantile(margin, _MARGIN_QUANTILES), margin), ranked[:, 0]

    def taken(how: str, why: str, instead: str) -> str:
        return (
            f"The {n_gold:,} true label(s) are taken to be {how}, since {why}. If they were "
            f"{instead}, or give each one's chance of having been checked."
        )

    def found(why: str) -> Selection:
        how = "found, as appeals are, and settle only their own cases"
        note = taken(how, why, "drawn by lot, give the gold chance 'random'")
        return Selection(np.where(gold, np.nan, 0), "found", note)

    if gold.all():
        note = (
            "The true labels overturn the votes more often than not. The table is taken to be a "
            "fair sample of the cases all the same. If it holds only appeals or the like, add the "
            "other cases."
        )
        return Selection(
            np.ones(gold.size), "all", note if overturns.sum() > confirms.sum() else None
        )
    if np.ptp(labels[gold]) == 0:
        return found("they are all of one class")
    if overturns.sum() > confirms.sum():
        return found("they overturn the votes more often than not")
    stratum, instead = _strata(gold, traits), "appeals or the like, give the gold chance 'found'"
    chance = (np.bincount(stratum, gold) / np.maximum(np.bincount(stratum), 1))[stratum]
    if not stratum.any():
        note = taken("a random sample", "their cases look like the rest", instead)
        return Selection(chance, "sampled", note)
    # Choosing by the votes favours some cases whatever their labels. Appeals favour the errors.
    against, kept = (np.bincount(traits[0], own).cumsum() for own in (overturns, confirms))
    if _outnumbers(against, kept) or not _strata(confirms, traits, first > second).any():
        return found("they favour the cases that the votes got wrong")
    # Checking what was flagged finds false alarms. Confirming a class finds its misses.
    has, said = (own[gold] == np.bincount(labels[gold]).argmax() for own in (labels, traits[1]))
    usual = np.mean(traits[1] == np.bincount(labels[gold]).argmax())
    if _outnumbers(said.sum(), usual * n_gold) and _outnumbers(
        np.sum(has & ~said), np.sum(said & ~has)
    ):
        return found("they favour one class, even where the votes missed it")
    note = taken("chosen by the votes alone", "they favour some patterns of votes", instead)
    return Selection(chance, "part", note)


def _outnumbers(more: Any, fewer: Any) -> bool:
    """Whether any count is clearly above its rival, by a sign test."""
    return bool(np.min(bdtr(fewer, np.asarray(more + fewer, int), 0.5)) < _BY_CHANCE)


def _strata(chosen: Flags, traits: tuple[Indices, ...], among: Flags | None = None) -> Indices:
    """Splits the cases by each trait on which being chosen depends, by a chi-squared test."""
    if among is not None:
        chosen, traits = chosen[among], tuple(trait[among] for trait in traits)
    stratum = np.zeros(chosen.size, np.intp)
    for trait in traits:
        rate = np.bincount(stratum, chosen) / np.maximum(np.bincount(stratum), 1)
        cell = stratum * (trait.max(initial=0) + 1) + trait
        excess = np.bincount(cell, chosen - rate[stratum])
        variance = np.bincount(cell, (rate * (1 - rate))[stratum])
        freedom = np.count_nonzero(variance) - np.count_nonzero(rate * (1 - rate))
        if freedom > 0 and chdtrc(freedom, np.sum(excess**2 / (variance + 0.25))) < _BY_CHANCE:
            stratum = cell
    return stratum


@dataclass(frozen=True, eq=False)
class GoldWeights:
    """Weights under which sampled gold, filled out with imputed labels, stands for all cases.

    A case of chance p has the weight 1 / (p + e) if it was sampled, and e / (p + e) for a label
    drawn from its posterior, where e is the chance that would add a few cases to the sample.

    Attributes
    ----------
    gold, imputed : (n,) weights that together sum to 1
    size : the number of equal cases that the whole is worth
    """

    gold: Floats
    imputed: Floats
    size: float

    @classmethod
    def of(cls, chance: Floats, has_gold: Flags, weights: Floats) -> "GoldWeights":
        sampled = has_gold & ~np.isnan(chance)
        if not sampled.any():
            return cls(0 * weights, weights / weights.sum(), _PRIOR_CASES)
        reached = np.sum(1 / chance[sampled])
        extra = _PRIOR_CASES / max(reached, chance.size)
        chance = np.where(np.isnan(chance), sampled.sum() / max(reached, chance.size), chance)
        gold, imputed = weights * sampled / (chance + extra), weights * extra / (chance + extra)
        whole = gold.sum() + imputed.sum()
        return cls(gold / whole, imputed / whole, gold.sum() ** 2 / (gold @ gold) + _PRIOR_CASES)


@dataclass(frozen=True, eq=False)
class FoundGold:
    """A case that nobody found is less likely to be of a kind that is often found.

    Attributes
    ----------
    kinds : (n, C) the kind of each case in each class: that class, and whether most votes missed it
    found : (kinds,) the weight of the found gold of each kind
    """

    kinds: Indices
    found: Floats
    weights: Floats

    @classmethod
    def of(
        cls, responses: Responses, labels: Indices, weights: Floats, rows: Indices
    ) -> "FoundGold":
        tallies, n_classes = responses.tallies(), responses.shape[2]
        kinds = np.arange(n_classes) + n_classes * (tallies < tallies.max(axis=1, keepdims=True))
        return cls(
            kinds, checks.sums_by(kinds[rows, labels[rows]], weights[rows], 2 * n_classes), weights
        )

    def log_unfound(self, logits: Floats) -> Floats:
        """(n, C): the log of the chance of not being found, if these are the cases' logits."""
        masses = self.weights[:, None] * softmax(logits)
        expected = np.bincount(self.kinds.ravel(), masses.ravel(), self.found.size)
        return np.log(np.maximum(1 - self.found / (expected + 1), _NEVER_FOUND))[self.kinds]

"""How far to shrink the confusion matrices, chosen on held-out folds.

The weight k of their prior is the one under which held-out answers are likeliest. Sampled gold can
show two more things: that the cases without gold mislead, and that whole matrices serve even
though the experts are not independent. Each is adopted if it predicts held-out gold clearly better.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from ...core.checks import Floats, Indices, sums_by
from ...core.softmax import softmax
from ..responses import Responses
from .confusion import Confusion
from .dawid_skene import Annotators, DawidSkene
from .dependence import discount
from .selection import GoldWeights

_PRIOR_VOTES = (2, 5, 12, 30)
_TRUSTS = (0.15, 0.02)  # what a case may count for, beside the gold that stands for it
_TEMPERATURES = np.geomspace(0.1, 2, 12)
_ENOUGH_CELLS = 20_000
_NEGLIGIBLE = 0.005  # votes; smaller counts would fill a model file


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """The annotators' model, each case's (n, C) posterior, and the matrices without each fold."""

    annotators: Annotators
    posterior: Floats
    without_fold: list[Confusion]

    @classmethod
    def of(
        cls, data: DawidSkene, folds: Indices, sample: GoldWeights, units: Indices | None
    ) -> "CrossFitted":
        model, posterior = data.fit()
        best = cls._counted(data, model, posterior, folds)
        if not sample.gold.any():
            return best
        gold = np.flatnonzero(sample.gold)
        gold = gold[:: gold.size * model.shares.size // _ENOUGH_CELLS + 1]
        responses, weights = data.responses.take(gold), sample.gold[gold] / sample.gold[gold].mean()

        unit = np.unique(gold if units is None else units[gold], return_inverse=True)[1]

        @cache
        def fits(candidate: CrossFitted) -> Floats:
            own = candidate._fit_to(responses, data.labels[gold], weights, folds[gold])
            return sums_by(unit, own, unit.max() + 1)

        def better(other: CrossFitted, standard_errors: int) -> CrossFitted:
            gains = fits(other) - fits(best)
            return other if gains.sum() > standard_errors * np.sqrt(gains @ gains) else best

        standing = sample.size * (sample.gold + sample.imputed)
        for trust in _TRUSTS if (data.labels < 0).any() else ():
            doubting = replace(data, weights=trust * data.weights + (1 - trust) * standing)
            best = better(cls._counted(doubting, model, posterior, folds), 1)
        return better(best._with(one_coin=0.0), 3) if model.confusion.one_coin else best

    @classmethod
    def _counted(
        cls, data: DawidSkene, model: Annotators, posterior: Floats, folds: Indices
    ) -> "CrossFitted":
        whole, shares = data.maximised(posterior)
        parts, fits = [], np.zeros(len(_PRIOR_VOTES))
        for fold in range(folds.max() + 1):
            own = data.counts(posterior * (folds == fold)[:, None])
            rest = np.maximum(whole.counts - own, 0)
            parts.append(Confusion.fit(whole.pairs, rest, whole.skill.size, 0))
            for choice, k in enumerate(_PRIOR_VOTES):
                chances = replace(parts[-1], prior_votes=k).chances(whole.pairs)
                fits[choice] += np.vdot(own, np.log(chances))
        whole = replace(whole, counts=whole.counts * (whole.counts > _NEGLIGIBLE))
        found = cls(replace(model, confusion=whole, shares=shares), posterior, parts)
        return found._with(
            prior_votes=_PRIOR_VOTES[fits.argmax()], one_coin=model.confusion.one_coin
        )

    def _with(self, **shrinkage: Any) -> "CrossFitted":
        whole, *parts = (
            replace(each, **shrinkage) for each in (self.annotators.confusion, *self.without_fold)
        )
        return CrossFitted(replace(self.annotators, confusion=whole), self.posterior, parts)

    def _fit_to(
        self, responses: Responses, labels: Indices, weights: Floats, folds: Indices
    ) -> Floats:
        """The held-out log-likelihood of each gold case, at the best of a few temperatures."""
        dependence, own = self.annotators.dependence, (np.arange(labels.size), labels)
        worth = dependence.discounts(responses)
        logits = responses.total(worth[:, None] * self.held_out_evidence(responses, folds))
        logits *= discount(responses.total(worth), dependence.overlap)[:, None]
        base = np.log(self.annotators.shares)
        fits = (weights * np.log(softmax(t * logits + base)[own]) for t in _TEMPERATURES)
        return max(fits, key=np.sum)

    def held_out_evidence(self, responses: Responses, folds: Indices) -> Floats:
        """(votes, C) for training cases in these folds, by matrices that have not seen them."""
        rows, fold_of = np.empty((responses.case.size, responses.shape[2])), folds[responses.case]
        for fold, confusion in enumerate(self.without_fold):
            own = np.flatnonzero(fold_of == fold)
            rows[own] = replace(self.annotators, confusion=confusion).evidence(
                responses.subset(own)
            )
        return rows

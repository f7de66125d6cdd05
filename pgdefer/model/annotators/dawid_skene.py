"""Dawid and Skene's (1979) model of annotators, with blocks of experts who err together.

    log P(class c | case) = log shares[c] + sum_votes discount * log T[expert, c, answer] + const

The E step takes this posterior for each case without gold. The M step counts the confusion
matrices T and the shares from it. Probabilities, the classifier's or an expert's, add their
calibrated log-likelihood in place of log T.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Flags, Floats, Indices
from ...core.softmax import softmax
from ..responses import Responses, sum_rows
from .calibration import Calibration, Forecasts
from .confusion import Confusion, usual_accuracy
from .dependence import NO_BLOCK, Agreement, Dependence, discount

# The choices for k of `Confusion`. The EM runs with the second.
_PRIOR_VOTES = (2, 5, 12, 30)
_MOST_CYCLES, _TOLERANCE = 12, 2e-3
_FIRST_ONE_COIN, _MOST_ONE_COIN, _PLAIN_MISFIT = 0.3, 0.75, 0.3
_IMPOSSIBLE = -1e3
_NEGLIGIBLE = 0.005  # votes; smaller counts would fill a model file


@dataclass(frozen=True, eq=False, kw_only=True)
class Annotators:
    """The parameters of the model.

    Attributes
    ----------
    shares : (C,) the base rates
    soft, classifier : how experts' probabilities and the classifier's are read, or None
    """

    confusion: Confusion
    dependence: Dependence
    shares: Floats
    soft: Calibration | None = None
    classifier: Calibration | None = None

    def evidence(self, responses: Responses) -> Floats:
        """(votes, C): each vote's log-likelihood, before any discount."""
        pairs, pair = responses.pairs
        rows = self.confusion.evidence(pairs)[pair] * responses.strength[:, None]
        if self.soft is not None:
            soft = responses.soft
            rows[soft] = self.soft.evidence(responses.probabilities, responses.expert[soft])
        return rows


@dataclass(frozen=True, eq=False)
class Consensus:
    """The fitted model, each case's (n, C) posterior, and the matrices without each fold."""

    annotators: Annotators
    posterior: Floats
    without_fold: list[Confusion]

    def held_out_evidence(self, responses: Responses, folds: Indices) -> Floats:
        """(votes, C) for training cases in these folds, by matrices that have not seen them."""
        rows, fold_of = np.empty((responses.case.size, responses.shape[2])), folds[responses.case]
        for fold, confusion in enumerate(self.without_fold):
            own = fold_of == fold
            rows[own] = replace(self.annotators, confusion=confusion).evidence(
                responses.subset(own)
            )
        return rows


@dataclass(frozen=True, eq=False, kw_only=True)
class DawidSkene:
    """The cases to fit on.

    Attributes
    ----------
    labels : (n,) gold, of whatever kind, or negative
    weights : (n,) in cases
    sampled : (n,) the weights, in cases, under which some of the gold is a fair sample
    classifier : (n, C) out-of-fold probabilities, or None
    may_reorder : whether the classifier's columns may be mislabelled, as they came from outside
    """

    responses: Responses
    labels: Indices
    weights: Floats
    sampled: Floats
    folds: Indices
    classifier: Floats | None = None
    may_reorder: bool = False

    def fit(self) -> Consensus:
        """EM to convergence, from a majority in which near-copies share one vote."""
        copies = self._agreement.similarity()[self.responses.expert]
        logits = majority_logits(self.responses, 1 / copies)
        model = self._start(logits)
        for cycle in range(_MOST_CYCLES * (self._gold.size < self.labels.size)):
            before = model.shares
            model, logits = self._accelerated(model, 4.0**cycle)
            model = self._calibrated(self._with_dependence(model))
            if cycle > 1 and np.abs(np.log(model.shares / before)).max() < _TOLERANCE:
                break
        return self._cross_fitted(model, self._posterior(logits))

    def _start(self, logits: Floats) -> Annotators:
        confusion, shares = self._counts(self._posterior(logits))
        dependence = self._agreement.dependence(confusion, self._gold_share)[0]
        known = self._with_gold(logits)
        soft, classifier = (
            each and each.in_best_order(known, shares) for each in (self._soft, self._classifier)
        )
        if self._classifier is not None and not self.may_reorder:
            classifier = self._classifier.at_face_value
        # A majority overstates a rare class, and few parameters correct that soonest.
        confusion = replace(confusion, one_coin=_FIRST_ONE_COIN * (1 - self._gold_share))
        parts = {"confusion": confusion, "dependence": dependence, "shares": shares}
        return self._calibrated(Annotators(**parts, soft=soft, classifier=classifier))

    def _accelerated(self, model: Annotators, longest: float) -> tuple[Annotators, Floats]:
        """Two steps, a leap along the curve through them, and a third step.

        That is SQUAREM (Varadhan and Roland 2008), on the cases' logits.
        """
        likelihood = self._likelihood(model)

        def step(posterior: Floats) -> tuple[Annotators, Floats]:
            confusion, shares = self._counts(posterior, model.confusion.one_coin)
            logits = likelihood(confusion) + np.log(shares)
            return replace(model, confusion=confusion, shares=shares), logits

        start = likelihood(model.confusion) + np.log(model.shares)
        once = step(p := self._posterior(start))[1]
        twice = step(q := self._posterior(once))[1]
        bend = np.linalg.norm(self._posterior(twice) - 2 * q + p) + 1e-12
        leap = np.clip(np.linalg.norm(q - p) / bend, 1, longest)
        far = start + 2 * leap * (once - start) + leap**2 * (twice - 2 * once + start)
        return step(self._posterior(far))

    @cached_property
    def _gold_share(self) -> float:
        return float(np.mean(self.sampled > 0))

    @cached_property
    def _gold(self) -> Indices:
        return np.flatnonzero(self.labels >= 0)

    @cached_property
    def _agreement(self) -> Agreement:
        return Agreement.of(self.responses)

    @cached_property
    def is_checked(self) -> Flags:
        """For each expert, whether gold, a classifier or a colleague met any vote of theirs."""
        responses = self.responses
        checked = (responses.per_case > 1) | (self.labels >= 0) | (self.classifier is not None)
        return np.bincount(responses.expert, checked[responses.case], responses.shape[1]) > 0

    @cached_property
    def _counted(self) -> Any:
        """(pairs, cases). The votes of an expert whom nothing checks would confirm themselves."""
        own = self.responses
        return own.indicator(own.strength * self.is_checked[own.expert] * self.weights[own.case]).T

    def _with_gold(self, logits: Floats) -> Floats:
        logits = logits.copy()
        logits[self._gold] = _IMPOSSIBLE
        logits[self._gold, self.labels[self._gold]] = 0
        return logits

    def _posterior(self, logits: Floats) -> Floats:
        return softmax(self._with_gold(logits))

    def _counts(self, posterior: Floats, one_coin: float = 0.0) -> tuple[Confusion, Floats]:
        """The M step."""
        responses, counts = self.responses, self._counted @ posterior
        confusion = Confusion.fit(responses.pairs[0], counts, responses.shape[1], _PRIOR_VOTES[1])
        # A case with neither gold nor votes says nothing of the base rates.
        shares = (self.weights * ((self.labels >= 0) | (responses.per_case > 0))) @ posterior + 0.5
        return replace(confusion, one_coin=one_coin), shares / shares.sum()

    def _likelihood(self, model: Annotators) -> Callable[[Confusion], Floats]:
        """The E step's (n, C) log-likelihoods, as a function of the confusion matrices."""
        responses, soft = self.responses, self.responses.soft
        worth = model.dependence.discounts(responses)
        hard, rest = worth * responses.strength, np.zeros(responses.shape[::2])
        if model.soft is not None:
            rows = model.soft.evidence(responses.probabilities, responses.expert[soft])
            rest += sum_rows(responses.case[soft], worth[soft, None] * rows, len(rest))
            hard[soft] = 0
        if model.classifier is not None and self.classifier is not None:
            rest += model.classifier.evidence(self.classifier)
        votes = responses.indicator(hard)
        return lambda confusion: votes @ confusion.evidence(confusion.pairs) + rest

    def _with_dependence(self, model: Annotators) -> Annotators:
        """Where independence is plainly false, cases without gold cannot say where errors fall."""
        counted = replace(model.confusion, one_coin=0.0)
        dependence, misfit = self._agreement.dependence(counted, self._gold_share)
        one_coin = _MOST_ONE_COIN * min(misfit / _PLAIN_MISFIT, 1) ** 2 * (1 - self._gold_share)
        return replace(model, confusion=replace(counted, one_coin=one_coin), dependence=dependence)

    @cached_property
    def _classifier(self) -> Forecasts | None:
        if self.classifier is None:
            return None
        n = self.labels.size
        return Forecasts(self.classifier, np.zeros(n, np.intp), np.arange(n), self.weights, 1)

    @cached_property
    def _soft(self) -> Forecasts | None:
        own = self.responses
        case, expert = own.case[own.soft], own.expert[own.soft]
        found = Forecasts(own.probabilities, expert, case, self.weights[case], own.shape[1])
        return found if case.size else None

    def _calibrated(self, model: Annotators) -> Annotators:
        """Each source of probabilities, against all the evidence but its own and its block's."""
        if model.classifier is None and model.soft is None:
            return model
        responses, worth = self.responses, model.dependence.discounts(self.responses)
        # Overconfident votes would make the probabilities look worse than they are.
        fading = discount(responses.total(worth), model.dependence.overlap)[:, None]
        rest = self._likelihood(replace(model, classifier=None))(model.confusion)
        if self._classifier is not None and model.classifier is not None:
            others = self._with_gold(fading * rest)[self._classifier.sample]
            found = self._classifier.calibrated(model.classifier, others, model.shares)[0]
            model = replace(model, classifier=found)
            rest = rest + found.evidence(self._classifier.probabilities)
        if self._soft is not None and model.soft is not None:
            blocks, m = model.dependence.blocks[responses.expert], responses.shape[1]
            voter = np.where(blocks == NO_BLOCK, responses.expert, m + blocks)
            team = np.unique(responses.case * 2 * m + voter, return_inverse=True)[1]
            votes = responses.soft[self._soft.sample]
            own = sum_rows(team, worth[:, None] * model.evidence(responses), team.size)[team[votes]]
            case = responses.case[votes]
            others = fading[case] * (self._with_gold(rest)[case] - own)
            model = replace(model, soft=self._soft.calibrated(model.soft, others, model.shares)[0])
        return model

    def _cross_fitted(self, model: Annotators, posterior: Floats) -> Consensus:
        """With the k under which each fold's answers are likeliest, given the other folds."""
        whole = model.confusion
        parts, fits = [], np.zeros(len(_PRIOR_VOTES))
        for fold in range(self.folds.max() + 1):
            own = self._counted @ (posterior * (self.folds == fold)[:, None])
            rest = np.maximum(whole.counts - own, 0)
            parts.append(Confusion.fit(whole.pairs, rest, whole.skill.size, 0))
            for choice, k in enumerate(_PRIOR_VOTES):
                chances = replace(parts[-1], prior_votes=k).chances(whole.pairs)
                fits[choice] += np.vdot(own, np.log(chances))
        chosen = {"prior_votes": _PRIOR_VOTES[fits.argmax()], "one_coin": whole.one_coin}
        counts = whole.counts * (whole.counts > _NEGLIGIBLE)
        model = replace(model, confusion=replace(whole, counts=counts, **chosen))
        return Consensus(model, posterior, [replace(part, **chosen) for part in parts])


def majority_logits(responses: Responses, worth: Any = 1.0) -> Floats:
    """(n, C): the log-likelihoods if every expert had the usual accuracy."""
    n_classes = responses.shape[2]
    accuracy = usual_accuracy(n_classes)
    return responses.tallies(worth) * np.log(accuracy * (n_classes - 1) / (1 - accuracy))

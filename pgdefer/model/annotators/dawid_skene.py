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
from ...core.progress import tick
from ...core.softmax import softmax
from ..responses import Responses, sum_rows
from .agreement import Agreement
from .calibration import Calibration, Forecasts
from .confusion import Confusion, majority_logits
from .dependence import NO_BLOCK, Dependence, discount
from .selection import FoundGold

_PRIOR_VOTES = 12  # k of `Confusion`, until cross-validation chooses it
_MOST_CYCLES, _TOLERANCE = 12, 2e-3
# The share of one coin in the first cycle, and its most. It has the most at a misfit this plain,
# and half of that with this few votes.
_FIRST_ONE_COIN, _MOST_ONE_COIN, _PLAIN_MISFIT, _FEW_VOTES = 0.3, 0.75, 0.3, 400
# A sure first guess would take a block's shared errors for truth, and hide the block.
_CAUTION = 0.6
_GOLD_FOR_ANY_BLOCK = 100
_ANY_BLOCK, _NEAR_COPIES = 0.1, 0.7  # correlations, beyond the crowd's
_IMPOSSIBLE = -1e3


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
        rows = self.confusion.evidence(pairs).take(pair, axis=0) * responses.strength[:, None]
        if self.soft is not None:
            soft = responses.soft
            rows[soft] = self.soft.evidence(responses.probabilities, responses.expert[soft])
        return rows


@dataclass(frozen=True, eq=False, kw_only=True)
class DawidSkene:
    """The cases to fit on.

    Attributes
    ----------
    labels : (n,) gold, of whatever kind, or negative
    weights : (n,) in cases
    is_found : (n,) whose gold was found, and not sampled
    classifier : (n, C) out-of-fold probabilities, or None
    may_reorder : whether the classifier's columns may be mislabelled, as they came from outside
    """

    responses: Responses
    labels: Indices
    weights: Floats
    is_found: Flags
    classifier: Floats | None = None
    may_reorder: bool = False

    def fit(self) -> tuple[Annotators, Floats]:
        """The model, and each case's (n, C) posterior.

        Near-copies always form blocks. Looser blocks are kept if they leave no plain misfit. With
        little gold they must also leave the best expert out, since good experts who are
        independent then look much like worse ones who err together.
        """
        if self._gold.size == self.labels.size or self._n_sampled >= _GOLD_FOR_ANY_BLOCK:
            loose = self._converged(_ANY_BLOCK)
            return loose if _explains(loose[0]) else self._converged(_NEAR_COPIES)
        model, posterior = tight = self._converged(_NEAR_COPIES)
        blocks, best = model.dependence.blocks, model.confusion.accuracy.argmax()
        if (self._dependence(model.confusion, posterior, _ANY_BLOCK)[0].blocks == blocks).all():
            return tight
        loose = self._converged(_ANY_BLOCK)
        takes_the_best = loose[0].dependence.blocks[best] > blocks[best] == NO_BLOCK
        return loose if _explains(loose[0]) and not takes_the_best else tight

    @cached_property
    def _n_sampled(self) -> int:
        return self._gold.size - int(self.is_found.sum())

    def _converged(self, least: float) -> tuple[Annotators, Floats]:
        """EM from a majority in which near-copies share one vote, with blocks from ``least`` up."""
        copies = self._agreement.similarity()[self.responses.expert]
        logits = majority_logits(self.responses, _CAUTION / copies)
        model, posterior = self._start(logits, least), self._posterior(logits)
        for cycle in range(_MOST_CYCLES * (self._gold.size < self.labels.size)):
            tick()
            before = model.shares
            model, logits = self._accelerated(model, 4.0**cycle)
            posterior = self._posterior(logits)
            dependence, one_coin = self._dependence(model.confusion, posterior, least)
            confusion = replace(model.confusion, one_coin=one_coin)
            model = self._calibrated(replace(model, confusion=confusion, dependence=dependence))
            if cycle > 1 and np.abs(np.log(model.shares / before)).max() < _TOLERANCE:
                break
        return model, posterior

    def _start(self, logits: Floats, least: float) -> Annotators:
        confusion, shares = self.maximised(self._posterior(logits))
        known = self._with_gold(logits)
        soft = None if self._soft is None else self._soft.in_best_order(known, shares)
        classifier = None if self._classifier is None else self._classifier.at_face_value
        if self._classifier is not None and self.may_reorder:
            classifier = self._classifier.in_best_order(known, shares)
        dependence, one_coin = self._dependence(confusion, self._posterior(logits), least)
        if self._gold.size < self.labels.size:
            # A majority overstates a rare class, and few parameters mend that soonest.
            one_coin = _FIRST_ONE_COIN
        model = Annotators(
            confusion=replace(confusion, one_coin=one_coin),
            dependence=dependence,
            shares=shares,
            soft=soft,
            classifier=classifier,
        )
        return self._calibrated(model)

    def _accelerated(self, model: Annotators, longest: float) -> tuple[Annotators, Floats]:
        """Two steps, a leap along the curve through them, and a third step.

        That is SQUAREM (Varadhan and Roland 2008), on the cases' logits.
        """
        likelihood = self._likelihood(model)

        def step(posterior: Floats) -> tuple[Annotators, Floats]:
            confusion, shares = self.maximised(posterior, model.confusion.one_coin)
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

    @cached_property
    def _telling(self) -> Floats:
        """The weights of the cases that say something of the base rates."""
        heard = self.is_checked[self.responses.expert] | (not self.is_checked.any())
        return self.weights * ((self.labels >= 0) | (self.responses.total(heard.astype(float)) > 0))

    def counts(self, posterior: Floats) -> Floats:
        """(pairs, C): N."""
        return self._counted @ posterior

    def _with_gold(self, logits: Floats) -> Floats:
        logits = logits.copy()
        logits[self._gold] = _IMPOSSIBLE
        logits[self._gold, self.labels[self._gold]] = 0
        return logits

    def _posterior(self, logits: Floats) -> Floats:
        if self._found is not None:
            logits = logits + self._found.log_unfound(logits)
        return softmax(self._with_gold(logits))

    @cached_property
    def _found(self) -> FoundGold | None:
        rows = np.flatnonzero(self.is_found)
        return FoundGold.of(self.responses, self.labels, self.weights, rows) if rows.size else None

    def maximised(self, posterior: Floats, one_coin: float = 0.0) -> tuple[Confusion, Floats]:
        """The M step."""
        responses, counts = self.responses, self.counts(posterior)
        confusion = Confusion.fit(responses.pairs[0], counts, responses.shape[1], _PRIOR_VOTES)
        shares = self._telling @ posterior + 0.5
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

    def _dependence(
        self, confusion: Confusion, posterior: Floats, least: float
    ) -> tuple[Dependence, float]:
        """Also the share of one coin: whole matrices need independence, and many votes or gold."""
        counted, votes = replace(confusion, one_coin=0.0), self.responses.per_case
        dependence, misfit = self._agreement.dependence(counted, posterior, self._n_sampled, least)
        unlabelled = votes[self.labels < 0].sum() / max(votes.sum(), 1)
        few = unlabelled * _FEW_VOTES / (_FEW_VOTES + votes.sum())
        return dependence, _MOST_ONE_COIN * max(min(misfit / _PLAIN_MISFIT, 1) ** 2, few)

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


def _explains(model: Annotators) -> bool:
    return model.confusion.one_coin < _MOST_ONE_COIN

"""The one way from votes and a classifier's probabilities to each class's log-odds.

    score_c = b_c(x) + scale * (sum_votes D_j(x) discount evidence[j, answer, c] + the classifier's)

That is the paper's deferrer. Its weights D(x) and intercepts b(x) blend the case's regions'.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.checks import Floats, Indices
from .annotators.calibration import Calibration
from .annotators.confusion import UnitEvidence
from .annotators.dependence import Dependence
from .regions import Position, Regions
from .responses import Responses


class Terms(NamedTuple):
    """What adds up to the log-odds: (n, C) twice, and (votes, C)."""

    base: Floats
    classifier: Floats
    votes: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Scorer:
    """Arrays with a row per expert have one more, the last, for any newcomer.

    Attributes
    ----------
    weights : (sides, regions x gate regions, experts). A fit makes one side; two are for a "no"
        and a "yes".
    evidence, reach : (experts, answers, classes) in [0, 1], and the log-odds that 1 stands for
    soft : turns experts' probabilities into evidence in [0, 1]; or None
    classifier, classifier_weights : its signals, and (regions x gate regions, signals); or None
    intercepts : (regions, C) log-odds
    dependence : what discounts the votes within a block; or None
    """

    weights: Floats
    evidence: Floats | UnitEvidence
    reach: Floats
    soft: Calibration | None
    classifier: Calibration | None
    classifier_weights: Floats | None
    intercepts: Floats
    scale: float
    regions: Regions
    dependence: Dependence | None

    def vote_evidence(self, responses: Responses) -> Floats:
        """(votes, C) in [0, 1]."""
        rows = self.evidence[responses.expert, responses.answer] * responses.strength[:, None]
        if self.soft is not None:
            soft = responses.soft
            rows[soft] = self.soft.evidence(responses.probabilities, responses.expert[soft])
        return rows

    def in_units(self, log_likelihoods: Floats, responses: Responses) -> Floats:
        """(votes, C) on the scale of `vote_evidence`."""
        return log_likelihoods / np.where(self.reach, self.reach, np.inf)[responses.expert, None]

    def discounts(self, responses: Responses) -> Floats:
        if self.dependence is None:
            return np.ones(responses.case.size)
        return self.dependence.discounts(responses)

    def terms(
        self,
        responses: Responses,
        classifier: Floats | None,
        gate: Any,
        evidence: Floats | None = None,
    ) -> Terms:
        """``evidence`` may replace `vote_evidence`, to score training cases out of fold."""
        discounts = self.discounts(responses)
        position = self.regions.of(responses, discounts)
        blend, case = _Blend(position, gate, self.regions.size), responses.case
        weights = blend(self.weights[0], case, responses.expert)
        if len(self.weights) > 1:
            weights = np.where(
                responses.answer, blend(self.weights[1], case, responses.expert), weights
            )
        evidence = self.vote_evidence(responses) if evidence is None else evidence
        base = position.blend(self.intercepts)
        said = np.zeros(base.shape)
        if self.classifier is not None and self.classifier_weights is not None:
            assert classifier is not None
            signals = self.classifier.signals(classifier)
            case, signal = np.indices(signals.shape[:2]).reshape(2, -1)
            own = blend(self.classifier_weights, case, signal).reshape(-1, 1, signals.shape[1])
            said = self.scale * (own @ signals)[:, 0]
        return Terms(base, said, (self.scale * weights * discounts)[:, None] * evidence)

    def logits(
        self,
        responses: Responses,
        classifier: Floats | None,
        gate: Any,
        evidence: Floats | None = None,
    ) -> Floats:
        """(n, C), the sum of the `terms`."""
        base, said, votes = self.terms(responses, classifier, gate, evidence)
        return base + said + responses.total(votes)

    def lone_weights(self) -> Floats:
        """(sides, gate regions, experts): each expert's weight when theirs is the only vote."""
        (sides, _, m), (lower, upper, share) = self.weights.shape, self.regions.alone()
        by_expert = self.weights.reshape(sides, self.regions.size, -1, m).transpose(0, 2, 1, 3)
        low, high = (by_expert[:, :, region, np.arange(m)] for region in (lower, upper))
        return low + share * (high - low)


class _Blend:
    """D(x): for pairs of a case and a column, a table's entries blended over the case's regions."""

    def __init__(self, position: Position, gate: Any, n_regions: int) -> None:
        self._position, self._n_regions, self._gate = position, n_regions, None
        if gate is not None:
            from ..core.membership import Membership

            self._gate = Membership.of(gate, position.share.size)

    def __call__(self, table: Floats, case: Indices, column: Indices) -> Floats:
        (lower, upper, share), width = self._position, table.shape[1]
        if self._gate is None:
            low, high = (table.take((region * width)[case] + column) for region in (lower, upper))
        else:
            by_gate = np.hstack(list(table.reshape(self._n_regions, -1, width)))
            low, high = (
                self._gate.blend(by_gate, case, region[case] * width + column)
                for region in (lower, upper)
            )
        return low + share[case] * (high - low)

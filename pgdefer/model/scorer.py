"""The one way from votes and a classifier's probabilities to each class's log-odds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..committees.deferrer import Deferrer
from ..core.checks import Floats, Indices
from ..core.coding import Coding
from ..core.membership import Membership
from ..core.votes import Votes
from .annotators.calibration import Opinion
from .annotators.missingness import NOT_A_FLAGGER, with_silence
from .weights.regions import Hand, Headcount


@dataclass(frozen=True, eq=False, kw_only=True)
class Scorer:
    """A `Deferrer` whose regions are the headcount's times the gate's regions.

    Attributes
    ----------
    weights : (terms, regions, experts)
    evidence : (terms, experts, answers, classes) in [0, 1]. The terms add. A fit makes one.
    opinion, opinion_weights : how the classifier is read, and (regions, signals); or None
    intercepts : (the headcount's regions, C) log-odds
    silence : (C,) log-odds for a case with no vote that tells
    silent_answers : (experts,) what a blank stands for, from a flagger
    """

    weights: Floats
    evidence: Floats
    opinion: Opinion | None
    opinion_weights: Floats | None
    intercepts: Floats
    silence: Floats
    scale: float
    headcount: Headcount
    silent_answers: Indices

    @property
    def n_classes(self) -> int:
        return self.silence.size

    def seat(self, votes: Votes, experts: Indices) -> tuple["Scorer", Votes, Indices]:
        """The scorer, votes and experts for a table whose columns are these of our experts.

        A newcomer is -1. A flagger who has no column is added, with no flag on any case.
        """
        flaggers = np.flatnonzero(self.silent_answers != NOT_A_FLAGGER)
        experts = np.append(experts, np.setdiff1d(flaggers, experts))
        count = self.headcount
        scorer = replace(
            self,
            weights=self.weights[:, :, experts],
            evidence=self.evidence[:, experts],
            headcount=replace(
                count, strengths=count.strengths[experts], tiers=count.tiers[experts]
            ),
            silent_answers=self.silent_answers[experts],
        )
        return scorer, with_silence(votes, scorer.silent_answers), experts

    def base_logits(self, hand: Hand) -> Floats:
        """(n, C): what does not come from the answers or the classifier."""
        by_region = self.headcount.membership(hand) @ self.intercepts
        return by_region + np.outer(hand.heads == 0, self.silence)

    def logits(self, votes: Votes, classifier: Floats | None, gate: Any) -> Floats:
        """(n, C), for seated votes."""
        hand = self.headcount.of(votes)
        membership = self.headcount.membership(hand, gate)
        logits = self.base_logits(hand)
        for term, (weights, evidence) in enumerate(zip(self.weights, self.evidence, strict=True)):
            signals = np.empty((len(votes), 0, self.n_classes))
            if term == 0 and self.opinion is not None:
                assert classifier is not None
                assert self.opinion_weights is not None
                signals = self.opinion.signals(classifier)
                weights = np.hstack([weights, self.opinion_weights])
            logits += _deferrer_logits(weights, evidence, self.scale, votes, signals, membership)
        return logits

    def vote_logits(self, votes: Votes, gate: Any, toward: Indices, against: Indices) -> Floats:
        """What each vote of `Votes.triples` adds to the log-odds of one class against another."""
        case, expert, vote = votes.triples()
        membership = self.headcount.membership(self.headcount.of(votes), gate)
        regions, added = Membership.of(membership, len(votes)), np.zeros(case.size)
        for weights, evidence in zip(self.weights, self.evidence, strict=True):
            u = Coding("signed", self.n_classes, evidence).of_votes(expert, vote)
            u, each = by_class(u), np.arange(case.size)
            lead = u[each, toward[case]] - u[each, against[case]]
            added += regions.blend(weights, case, expert) * lead
        return self.scale * added

    def lone_evidence(self) -> Floats:
        """(gate regions, experts, answers, classes): weight times evidence, for a single vote."""
        terms, _, n_experts = self.weights.shape
        shares = self.headcount.membership(self.headcount.alone()).toarray()
        by_hand = self.weights.reshape(terms, shares.shape[1], -1, n_experts)
        return np.einsum(
            "trj,tjvc->rjvc", np.einsum("jk,tkrj->trj", shares, by_hand), self.evidence
        )


def _deferrer_logits(
    weights: Floats, evidence: Floats, scale: float, votes: Votes, signals: Floats, membership: Any
) -> Floats:
    """(n, C) scores, with no intercept."""
    if not weights.size:
        return np.zeros((len(votes), votes.n_classes))
    deferrer = Deferrer(weights=weights, scale=scale, evidence=evidence, n_signals=signals.shape[1])
    return by_class(
        deferrer.scores(votes, None, membership, signals=signals if signals.size else None)
    )


def by_class(scores: Floats) -> Floats:
    """Two classes are scored by one number, the second's log-odds."""
    return scores if scores.ndim == 2 else np.column_stack([np.zeros(scores.size), scores])

"""The tuned way to weigh votes with a classifier's probability. Everything here is plain data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..committees import Committee, assign, best_committee
from ..committees.best import rankings
from ..committees.deferrer import Deferrer, pick_experts
from ..core import checks
from ..core.checks import Flags, Floats, Indices
from ..core.dropout import with_dropout
from ..core.problem import Problem
from ..core.votes import Votes
from ..fairness.groups import encode
from ..fairness.minimax import fair_problem, solve_fairly
from .tuning import Tuned, split_sides, tune

# A weight of 1 gives a member this many units of log-odds: enough for a strong classifier.
SCALE = 8.0


@dataclass(frozen=True)
class Policy:
    """What the user asks of the weights. ``costs`` is one number or one per expert."""

    fairness: str | None = None
    budget: int | None = None
    costs: Any = None
    dropout: float = 0.0


@dataclass(frozen=True, eq=False)
class Weighing:
    """How to turn votes, and perhaps a classifier's probability, into a probability.

    Attributes
    ----------
    weights : (regions, experts, 2), for a cast "no" and a cast "yes"
    classifier_weights : (regions,), or None with no classifier
    span : the classifier's logit is clipped to +-span, and divided by it to make its vote
    flipped : (experts,) whose votes are reversed
    pooled : a newcomer's weight
    priority, pooled_priority : whom to ask first, (regions, experts), and a newcomer's place
    budget : the most votes that count in a case
    base_rate : the probability for a case with neither votes nor a classifier
    gap : the certificate of the fit
    """

    weights: Floats
    classifier_weights: Floats | None
    intercept: float
    scale: float
    span: float
    flipped: Flags
    pooled: float
    priority: Floats
    pooled_priority: float
    budget: int | None
    base_rate: float
    gap: float

    def select(self, experts: Indices) -> "Weighing":
        """For a new list of experts: each an index of a known one, or -1 for a newcomer."""
        return replace(
            self,
            weights=pick_experts(self.weights, experts, self.pooled),
            flipped=pick_experts(self.flipped[None], experts, False)[0],
            priority=pick_experts(self.priority, experts, self.pooled_priority),
        )

    def deferrer(self, sided: bool = False) -> Deferrer:
        """On flipped votes: a member per side, or else per expert with the mean of their two."""
        weights = (
            self.weights.reshape(len(self.weights), -1) if sided else self.weights.mean(axis=2)
        )
        if self.classifier_weights is not None:
            weights = np.column_stack([weights, self.classifier_weights])
        return Deferrer(
            weights,
            self.intercept,
            "signed",
            self.scale,
            self.classifier_weights is not None,
            self.pooled,
            self.priority,
            self.pooled_priority,
        )

    def probabilities(self, votes: Votes, classifier: Floats | None, membership: Any) -> Floats:
        """Each case's probability of label 1. With no vote that counts, it is the classifier's."""
        from scipy.special import expit

        alone = np.full(len(votes), self.base_rate) if classifier is None else classifier
        if not votes.n_votes:
            return alone
        if self.budget is not None and votes.most_per_case > self.budget:
            votes = best_committee(self.deferrer(), self.budget, votes, membership).restrict(votes)
        sided = bool((self.weights[..., 0] != self.weights[..., 1]).any())
        flipped = np.flatnonzero(np.repeat(self.flipped, 1 + sided))
        members = (split_sides(votes) if sided else votes).flip(flipped)
        vote = None if classifier is None else _as_vote(classifier, self.span)
        scores = self.deferrer(sided).scores(members, vote, membership)
        counted = votes.per_case
        if not self.weights.all():
            case, expert, _ = votes.triples()
            deferrer = self.deferrer()
            say = deferrer.regions(membership, len(votes)).blend(deferrer.weights, case, expert)
            counted = checks.sums_by(case, say, len(votes))
        return np.where(counted > 0, expit(scores), alone)

    def route(
        self, available: Any, membership: Any, budget: int | None = None, **limits: Any
    ) -> Committee:
        """Whom to ask, leaving out anyone whose vote would not count. See `committees.assign`."""
        budget = self.budget if budget is None else checks.as_count(budget, "budget")
        if self.budget is not None and budget is not None and budget > self.budget:
            raise ValueError(
                f"the weights were fitted for a budget of {self.budget}, so they would not count "
                f"{budget} votes: fit again with the larger budget"
            )
        size = self.flipped.size if budget is None else budget
        return assign(self.deferrer(), size, available, membership, skip_weightless=True, **limits)


def fit_weighing(
    votes: Votes,
    labels: Indices,
    classifier: Floats | None = None,
    membership: Any = None,
    policy: Policy = Policy(),
    sensitive_features: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
) -> Weighing:
    """Tune and fit. ``classifier`` must come from a model that did not train on these cases."""
    budget = None if policy.budget is None else checks.as_count(policy.budget, "budget")
    dropout = checks.as_number(policy.dropout, "dropout", high=0.99)
    n_experts, costs = votes.shape[1], policy.costs
    if np.ndim(costs) and classifier is not None:
        costs = np.append(checks.as_vector(costs, "costs", n_experts, low=0, per="expert"), 0)
    span = (
        1.0 if classifier is None else float(np.clip(np.abs(_logit(classifier)).max(), 1e-3, SCALE))
    )
    vote = None if classifier is None else _as_vote(classifier, span)
    # With no experts, a silent one stands in, so that every step below has someone to weigh.
    votes = votes if n_experts else Votes.from_triples([], [], [], (len(votes), 1))
    problem = Problem(
        votes,
        labels,
        vote,
        scale=SCALE,
        membership=membership,
        sample_weight=sample_weight,
        costs=costs if n_experts else None,
    )
    base_rate = float(np.clip(np.sum(problem.sample_weight * problem.labels), 0, 1))
    groups = None if sensitive_features is None else encode(sensitive_features, len(votes))[0]
    # Minimax is tuned under its balanced twin: a fold's worst group is too noisy to tune on.
    tuned_as = policy.fairness and str(policy.fairness).replace("minimax", "balanced")
    fair_problem(problem, policy.fairness, groups)

    def tuned(problem: Problem, may_flip: bool) -> Tuned:
        return tune(fair_problem(problem, tuned_as, groups), np.random.default_rng(seed), may_flip)

    def fitted(choice: Tuned) -> Weighing:
        shrunk = choice.shrunk
        final = shrunk.at(choice.precision).reweighted(problem._q)
        final = with_dropout(final, dropout, rng=seed) if dropout else final
        copied = None if groups is None else np.resize(groups, final.n_cases)
        result = solve_fairly(final, policy.fairness, copied)
        own = result.weights[:, : final.votes.shape[1]]
        weights = own.reshape(len(own), -1, 2) if shrunk.sided else np.stack([own, own], axis=2)
        # A newcomer gets what a silent expert of typical cost would: the prior, less that cost.
        typical_cost = float(np.median(final.costs[: own.shape[1]]))
        newcomer = max(shrunk.newcomer - typical_cost / final.ridge[0] / len(own), 0.0)
        return Weighing(
            weights,
            None if vote is None else result.weights[:, -1],
            result.intercept,
            SCALE,
            span,
            shrunk.flipped,
            newcomer,
            weights.mean(axis=2),
            newcomer,
            budget,
            base_rate,
            result.gap,
        )

    weighing = fitted(tuned(problem, may_flip=True))
    if budget is not None and budget < votes.most_per_case:
        upright = problem.replace(votes=votes.flip(np.flatnonzero(weighing.flipped)))
        choices = []
        for ranked in rankings(upright, weighing.deferrer()):
            asked = best_committee(ranked, budget, votes, membership).restrict(upright.votes)
            choices.append((tuned(upright.replace(votes=asked), may_flip=False), ranked))
        choice, ranked = min(choices, key=lambda pair: pair[0].held_out_loss)
        limited, flipped = fitted(choice), weighing.flipped
        weighing = replace(
            limited,
            weights=np.where(flipped[:, None], limited.weights[..., ::-1], limited.weights),
            flipped=flipped,
            priority=ranked.priority,
            pooled_priority=ranked.pooled_priority,
        )
    # Settle ties now, so that the order of a later table's columns cannot.
    priority = weighing.priority - 1e-13 * np.arange(weighing.flipped.size)
    return replace(weighing, priority=priority).select(np.arange(n_experts))


def _logit(probabilities: Floats) -> Floats:
    clipped = np.clip(probabilities, 1e-12, 1 - 1e-12)
    return np.log(clipped / (1 - clipped))


def _as_vote(probabilities: Floats, span: float) -> Floats:
    """A vote whose coded value is in proportion to the logit, so its evidence adds as it should."""
    return (np.clip(_logit(probabilities) / span, -1, 1) + 1) / 2

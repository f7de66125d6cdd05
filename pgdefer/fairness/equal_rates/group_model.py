"""P(group | case, label), from what is known when a case is decided.

For each label it is a softmax over the groups of

    slopes[y, g] . (1, p_y, logit p_y, logit p0_y) + trust[y] . (scores_g, votes_yg),

where p and p0 are the model's probabilities with the votes and without, ``scores`` are the groups'
log-odds from the text or features, and ``votes_yg`` is the log-likelihood in group g of the votes'
being right or wrong about class y.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from ...core import checks
from ...core.checks import Floats, Indices
from ...core.votes import Votes

_PRIOR_VOTES = 30
_ENOUGH_CASES = 1000  # for each class and group
_RIDGE = 2.0  # in cases

Answered = tuple[Indices, Indices, Indices]  # case, expert, class voted for; in order of case


def ballots_of(votes: Votes) -> Answered:
    """A soft vote is for the class that it leans to."""
    case, expert, vote = votes.triples()
    return case, expert, np.rint(vote).astype(np.intp)


class Predictors(NamedTuple):
    """What the group is guessed from, with the cases last."""

    own: Floats  # (C, 4, n), with a slope for each group
    told: Floats  # (C, 2, G, n), with one weight for all groups

    @classmethod
    def of(
        cls, probabilities: Floats, votes: Floats, unasked: Floats, group_scores: Floats | None
    ) -> "Predictors":
        """``votes`` comes from `vote_evidence`, and ``group_scores`` is (n, G)."""
        n_classes, n_groups, n = votes.shape
        own, told = np.zeros((n_classes, 4, n)), np.zeros((n_classes, 2, n_groups, n))
        own[:, 0], own[:, 1], told[:, 1] = 1, 2 * probabilities.T - 1, votes
        for column, given in (2, probabilities), (3, unasked):
            own[:, column] = np.log((given.T + 1e-3) / (1.001 - given.T)) / 3
        if group_scores is not None:
            told[:, 0] = group_scores.T
        return cls(own, told)

    @classmethod
    def joined(cls, parts: list["Predictors"]) -> "Predictors":
        return cls(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))

    def take(self, rows: Indices) -> "Predictors":
        return Predictors(self.own.take(rows, axis=-1), self.told.take(rows, axis=-1))


@dataclass(frozen=True, eq=False)
class GroupModel:
    slopes: Floats  # (C, G, 4)
    trust: Floats  # (C, 2)

    def membership(self, predictors: Predictors) -> Floats:
        """(n, C, G)."""
        return _softmax(self.slopes, self.trust, predictors.own, predictors.told).transpose(2, 0, 1)

    @classmethod
    def fit(
        cls, predictors: Predictors, labels: Indices, groups: Indices, weights: Floats
    ) -> "GroupModel":
        """The predictors must not have seen these labels and groups. ``weights`` are in cases."""
        n_classes, _, n_groups, _ = predictors.told.shape
        slopes, trust = np.zeros((n_classes, n_groups, 4)), np.zeros((n_classes, 2))
        for label in range(n_classes):
            rows = np.flatnonzero((labels == label) & (weights > 0))
            # A seeded sample, as every k-th row could be all of one group.
            most = _ENOUGH_CASES * n_groups
            rows = rows if rows.size <= most else np.random.default_rng(0).choice(rows, most, False)
            slopes[label], trust[label] = _fit_class(
                predictors.own[label].take(rows, axis=-1),
                predictors.told[label].take(rows, axis=-1),
                groups[rows],
                weights[rows],
            )
        return cls(slopes, trust)


def _softmax(slopes: Floats, trust: Floats, own: Floats, told: Floats) -> Floats:
    odds = slopes @ own + np.einsum("...k,...kgi->...gi", trust, told)
    odds = np.exp(odds - odds.max(axis=-2, keepdims=True))
    return odds / odds.sum(axis=-2, keepdims=True)


def _fit_class(
    own: Floats, told: Floats, groups: Indices, weights: Floats
) -> tuple[Floats, Floats]:
    n_groups, total = told.shape[1], max(float(weights.sum()), 1.0)
    wanted = (groups == np.arange(n_groups)[:, None]) * weights
    # In these coordinates the slopes' curvature is about the same in every direction.
    whiten = np.linalg.inv(np.linalg.cholesky(((own * weights) @ own.T + np.eye(4)) / total))
    own, told = whiten @ own, told - told.mean(axis=1, keepdims=True)
    spread = np.sqrt(((told**2).mean(axis=1) @ weights + 1) / total)
    told /= spread[:, None, None]

    def loss(x: Floats) -> tuple[float, Floats]:
        slopes, trust = x[2:].reshape(n_groups, 4), x[:2]
        chances = _softmax(slopes, trust, own, told)
        errors = chances * weights - wanted
        value = _RIDGE / 2 * x @ x - np.vdot(wanted, np.log(chances + 1e-300))
        gradient = np.concatenate([told.reshape(2, -1) @ errors.ravel(), (errors @ own.T).ravel()])
        return value / total, (gradient + _RIDGE * x) / total

    box = [(0, None)] * 2 + [(None, None)] * (4 * n_groups)
    options = {"gtol": 1e-3, "maxiter": 100}
    x = scipy.optimize.minimize(loss, np.zeros(len(box)), jac=True, bounds=box, options=options).x
    return x[2:].reshape(n_groups, 4) @ whiten, x[:2] / spread


def count_votes(
    ballots: Answered, cells: Indices, labels: Indices, weights: Floats, shape: tuple[int, ...]
) -> Floats:
    """(..., experts, 2): the weight of wrong and of right votes in each of the cases' ``cells``."""
    case, expert, vote = ballots
    index = 2 * (cells[case] * shape[-1] + expert) + (vote == labels[case])
    return checks.sums_by(index, weights[case], 2 * int(np.prod(shape))).reshape(*shape, 2)


def group_records(counts: Floats) -> Floats:
    """From counts (C, G, experts, 2), what a wrong and a right vote say of the group, as logs.

    An expert's odds of being right in a group are shrunk toward their own odds over all groups,
    times the ratio by which that group moves the whole crowd's.
    """
    overall = counts.sum(axis=1, keepdims=True) + 0.5
    overall /= overall.sum(axis=3, keepdims=True)
    seen = counts.sum(axis=3, keepdims=True)
    crowd = (counts.sum(axis=2, keepdims=True) + 5) / ((seen * overall).sum(2, keepdims=True) + 5)
    prior = overall * crowd
    prior /= prior.sum(axis=3, keepdims=True)
    return np.log((counts + _PRIOR_VOTES * prior) / (seen + _PRIOR_VOTES) / overall)


def vote_evidence(records: Floats, ballots: Answered, n_cases: int) -> Floats:
    """(C, G, n): each case's sum of `group_records`, were its label each class in turn."""
    case, expert, vote = ballots
    n_classes, n_groups, n_experts, _ = records.shape
    starts = np.searchsorted(case, np.arange(n_cases + 1))
    evidence = np.empty((n_classes, n_groups, n_cases))
    for label in range(n_classes):
        said = np.ones(case.size), 2 * expert + (vote == label), starts
        table = records[label].reshape(n_groups, -1).T
        evidence[label] = (scipy.sparse.csr_array(said, (n_cases, 2 * n_experts)) @ table).T
    return evidence

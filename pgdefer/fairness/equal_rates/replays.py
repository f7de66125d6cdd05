"""Fit the stratified rule on replays: the training cases as each way of routing leaves them.

Every replay must keep the bound, under one rule. The best such rule shifts a case's costs by each
replay's multipliers, in proportion to the chance that the case comes from that replay. A decision
tree estimates that chance from the case's votes, and its leaves are the strata.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Floats, Indices
from .fitting import RuleFit, fit_together
from .group_model import Answered, GroupModel, Predictors, count_votes, group_records
from .rule import by_class, fingerprints
from .sample import Sample
from .stratified import GapRule, Scored, Strata, places

_COUNTS = (0, 1, 2, 3, 4, 6, 10, 18)  # the fewest votes in each range
_MOST_LEAVES, _FEWEST_IN_LEAF, _ENOUGH_FOR_TREE = 16, 100, 8000
_MANY_COPIES = 4


@dataclass(frozen=True, eq=False)
class Replay:
    """Some rows of the training cases, scored out of fold and, on request, by the final model."""

    rows: Indices
    held_out: Scored
    final: Callable[[], Scored]


@dataclass(frozen=True, eq=False, kw_only=True)
class Training:
    """Cases with true labels and groups, and all their votes.

    Attributes
    ----------
    strengths : (experts,) as for `Strata`
    weights : (n,) in cases
    use_group : whether decisions will know the group
    """

    votes: Answered
    strengths: Floats
    labels: Indices
    groups: Indices
    n_groups: int
    weights: Floats
    folds: Indices
    error_costs: Floats
    use_group: bool = False

    @cached_property
    def _counts(self) -> Floats:
        """(folds, C, G, experts, 2): the weight of wrong and of right votes."""
        shape = self.folds.max() + 1, len(self.error_costs), self.n_groups, self.strengths.size
        cells = np.ravel_multi_index((self.folds, self.labels, self.groups), shape[:3])
        return count_votes(self.votes, cells, self.labels, self.weights, shape)

    @cached_property
    def strata(self) -> Strata:
        """A bias is an expert's recalls by group, less their mean, on the first principal axis."""
        counts = self._counts.sum(axis=0)
        overall = (counts[..., 1].sum(axis=1) + 0.5) / (counts.sum(axis=(1, 3)) + 1)
        apart = np.expm1(group_records(counts)[..., 1]) * overall[:, None]
        apart, votes = apart.reshape(-1, self.strengths.size), counts.sum(axis=(0, 1, 3))
        apart -= apart @ votes[:, None] / max(votes.sum(), 1)
        biases = np.linalg.svd(apart * np.sqrt(votes), full_matrices=False)[0][:, 0] @ apart
        biases -= biases.min()
        return Strata(error_costs=self.error_costs, strengths=self.strengths, biases=biases)

    def fit(self, replays: Sequence[Replay], bounds: list[Floats]) -> list[tuple[GapRule, RuleFit]]:
        """For each of the bounds, refused or not, the rule and its fit on the first replay."""
        covariates = [self.strata.covariates(each.held_out) for each in replays]
        starts, model, records = _leaves(covariates), None, None
        memberships: list[Any] = [self.groups[each.rows] for each in replays]
        if not self.use_group:
            records = group_records(self._counts.sum(axis=0))
            model, memberships = self._guess_groups(replays)
        samples = [
            self._sample(each, membership, places(own, starts), model, records)
            for each, membership, own in zip(replays, memberships, covariates, strict=True)
        ]
        use = np.array([np.bincount(each.strata, each.weights, len(starts)) for each in samples])
        profiles = [self.strata.profile(*a.held_out.votes[:2], a.rows.size) for a in replays]

        def rule(fitted: RuleFit) -> GapRule:
            return GapRule(
                **vars(self.strata),
                bounds=fitted.bounds,
                starts=starts,
                shifts=np.array([each.shifts for each in fitted.rules]),
                temperatures=np.array([each.temperature for each in fitted.rules]),
                salts=np.array([each.salt for each in fitted.rules]),
                met=(use[0] > 0) | (np.where(fitted.kept, 1, -1) @ use[1:] >= 0),
                records=records,
                slopes=None if model is None else model.slopes[None],
                trust=None if model is None else model.trust[None],
                profiles=np.array(profiles),
                kept=np.append(True, fitted.kept),
            )

        fits = [fit_together(samples, each, len(starts)) for each in bounds]
        return [(rule(fitted), fitted) for fitted in fits]

    def _guess_groups(self, replays: Sequence[Replay]) -> tuple[GroupModel, list[Floats]]:
        """One model for all the replays, and its guesses, from records of the other folds."""
        total = self._counts.sum(axis=0)
        others = [group_records(np.maximum(total - own, 0)) for own in self._counts]
        by_fold, predictors = np.concatenate(others, axis=2), []
        for each in replays:
            case, expert, vote = each.held_out.votes
            # An expert's record without a fold stands as a further expert's.
            votes = case, expert + self.strengths.size * self.folds[each.rows][case], vote
            predictors.append(replace(each.held_out, votes=votes).predictors(by_fold))
        # Each case is learnt from once, as one of the replays left it.
        turn = np.random.default_rng(0).integers(len(replays), size=self.labels.size)
        picks = [np.flatnonzero(turn[each.rows] == k) for k, each in enumerate(replays)]
        rows = np.concatenate([each.rows[own] for each, own in zip(replays, picks, strict=True)])
        pooled = Predictors.joined(list(map(Predictors.take, predictors, picks)))
        model = GroupModel.fit(pooled, self.labels[rows], self.groups[rows], self.weights[rows])
        return model, list(map(model.membership, predictors))

    def _sample(
        self, replay: Replay, membership: Any, strata: Indices, model: Any, records: Any
    ) -> Sample:
        shape, rows = (len(self.error_costs), self.n_groups), replay.rows
        inputs = by_class(replay.held_out.probabilities, membership, *shape)
        if _copies(inputs).mean() > 1.1:
            # Copies of a case will all get one decision, which differences between folds hide.
            final = replay.final()
            if model is not None:
                membership = model.membership(final.predictors(records))
            finished = by_class(final.probabilities, membership, *shape)
            tied = _copies(finished) >= _MANY_COPIES
            inputs = np.where(tied, finished[0], inputs[0]), np.where(tied, finished[1], inputs[1])
        labels, weights = self.labels[rows], self.weights[rows] / self.weights[rows].sum()
        return Sample(*inputs, labels, self.groups[rows], weights, self.error_costs, strata)


def _leaves(covariates: list[Floats]) -> Floats:
    """For each range of counts, the starts of the leaves of a tree that tells the replays apart."""
    pooled, starts = np.vstack(covariates), list[Floats]()
    replay = np.repeat(np.arange(len(covariates)), list(map(len, covariates)))
    ranges = np.searchsorted(_COUNTS, pooled[:, 0], side="right") - 1
    for number in np.unique(ranges):
        rows = np.random.default_rng(0).permutation(np.flatnonzero(ranges == number))
        rows, least = rows[:_ENOUGH_FOR_TREE], np.array([_COUNTS[number] * bool(starts), 0, 0, 0.0])
        starts += _corners(pooled[rows], replay[rows], least)
    return np.array(starts)


def _corners(covariates: Floats, replay: Indices, least: Floats) -> list[Floats]:
    """The lowest corner of each leaf, from left to right.

    A case that goes left at a split reaches no corner on its right, so its leaf is the last whose
    corner it reaches.
    """
    from sklearn.tree import DecisionTreeClassifier

    limits = {"max_leaf_nodes": _MOST_LEAVES, "min_samples_leaf": _FEWEST_IN_LEAF}
    model = DecisionTreeClassifier(criterion="entropy", random_state=0, **limits)
    tree = model.fit(covariates, replay).tree_

    def below(node: int, least: Floats) -> list[Floats]:
        if tree.children_left[node] < 0:
            return [least]
        raised = np.where(np.arange(least.size) == tree.feature[node], tree.threshold[node], least)
        return below(tree.children_left[node], least) + below(tree.children_right[node], raised)

    return below(0, least)


def _copies(inputs: tuple[Floats, Floats]) -> Indices:
    _, inverse, counts = np.unique(fingerprints(*inputs), return_inverse=True, return_counts=True)
    return counts[inverse]

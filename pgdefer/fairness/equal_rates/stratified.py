"""Equal error rates for whichever votes are in hand.

Fewer votes mean more errors and other gaps, so each range of counts has rules of its own, fitted on
the training cases thinned to that many votes: at random, and to the best voters, whom routing would
ask. Routing asks again only where the earlier votes leave doubt, so such cases have rules too,
which make up for those that were settled on fewer. Most training cases are in the last range,
which is fitted on all their votes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...committees.flow.allocation import ranks_of
from ...core.checks import Flags, Floats, Indices, sums_by
from .fitting import RuleFit, Sample
from .group_model import Ballots, GroupModel, Predictors, count_votes, group_records, vote_evidence
from .rule import Rule, by_class, check_size, expected_costs, fingerprints

_COUNTS = (0, 1, 2, 3, 4, 6, 10, 18, 34, 66)
_STRONGER = 1.05  # the best voters get a level of their own if they are this much better
_DOUBTFUL = (0.2, 0.4, 0.6, 0.8)  # shares of the cases that get a first vote
_STILL_DOUBTFUL = (0.35,)  # and that get further ones
_MANY_COPIES = 4


@dataclass(frozen=True, eq=False)
class Scored:
    """Cases as the rule sees them.

    Attributes
    ----------
    probabilities, unasked : (n, C) the model's, given the ballots and given none
    early : (n, C) given the stronger half of each case's ballots, rounded down
    group_scores : (n, G) the groups' log-odds from the text or features, if there are any
    groups : (n,) group numbers, for a rule that uses them
    """

    probabilities: Floats
    ballots: Ballots
    unasked: Floats
    early: Floats
    group_scores: Floats | None = None
    groups: Indices | None = None

    @cached_property
    def n_votes(self) -> Indices:
        return np.bincount(self.ballots[0], minlength=len(self.probabilities))

    def predictors(self, records: Floats) -> Predictors:
        votes = vote_evidence(records, self.ballots, len(self.probabilities))
        return Predictors.of(self.probabilities, votes, self.unasked, self.group_scores)


class Hand(NamedTuple):
    """A count of votes, their voters' mean strength, and the doubt left by the stronger half.

    Doubt is the expected cost of the best decision over that of the second best.
    """

    votes: Any
    strength: Any = 0.0
    doubt: Any = 0.0

    def reaches(self, least: "Hand") -> Flags:
        return np.logical_and.reduce([own >= other for own, other in zip(self, least, strict=True)])


@dataclass(frozen=True, eq=False)
class Level:
    """The rule for the cases that reach ``least``, and no later level's.

    If only useless decisions would meet the bound there, it is not ``met``, and shifts nothing.
    """

    least: Hand
    rule: Rule
    group_model: GroupModel | None
    duality_gap: float
    met: bool = True


@dataclass(frozen=True, eq=False)
class GapRule:
    """Plain data that decides any case.

    Attributes
    ----------
    bounds : (C,) as from `as_bounds`
    strengths : (experts,) how much each one's vote says, in any unit
    records : as from `group_records`, or None if the rule uses each case's own group
    """

    bounds: Floats
    error_costs: Floats
    strengths: Floats
    records: Floats | None
    levels: list[Level]

    def decide(self, cases: Scored, only: Flags | None = None) -> Indices:
        """Cases outside ``only`` get -1."""
        decisions = np.full(len(cases.probabilities), -1)
        for rule, rows, membership in self._by_level(cases, only):
            decisions[rows] = rule.decide(cases.probabilities[rows], membership)
        return decisions

    def costs(self, cases: Scored) -> Floats:
        """(n, C, C): the error costs under which each decision is the cheapest."""
        costs = np.empty((*cases.probabilities.shape, self.bounds.size))
        for rule, rows, membership in self._by_level(cases):
            costs[rows] = rule.costs(cases.probabilities[rows], membership)
        return costs

    def covers(self, cases: Scored) -> Flags:
        """Whether the bound was met at each case's level."""
        return np.array([level.met for level in self.levels])[self._places(cases)]

    def hands(self, cases: Scored) -> Hand:
        (case, expert, _), n_votes = cases.ballots, cases.n_votes
        strength = sums_by(case, self.strengths[expert], n_votes.size) / np.maximum(n_votes, 1)
        return Hand(n_votes, strength, self.doubt(cases.early))

    def doubt(self, probabilities: Floats) -> Floats:
        regrets = self.error_costs - self.error_costs.min(axis=1, keepdims=True)
        best, second = np.sort(expected_costs(regrets, probabilities.T), axis=0)[:2]
        return best / (second + 1e-300)

    def _places(self, cases: Scored) -> Indices:
        hands, place = self.hands(cases), np.zeros_like(cases.n_votes)
        for number, level in enumerate(self.levels):
            place[hands.reaches(level.least)] = number
        return place

    def _by_level(
        self, cases: Scored, only: Flags | None = None
    ) -> Iterator[tuple[Rule, Indices, Any]]:
        place = self._places(cases) if only is None else np.where(only, self._places(cases), -1)
        predictors = None if self.records is None else cases.predictors(self.records)
        for number, level in enumerate(self.levels):
            if not (rows := np.flatnonzero(place == number)).size:
                continue
            if predictors is not None and level.group_model is not None:
                yield level.rule, rows, level.group_model.membership(predictors.take(rows))
            elif cases.groups is None:
                raise ValueError("this rule was fitted to use each case's group, and needs it")
            else:
                yield level.rule, rows, cases.groups[rows]


@dataclass(frozen=True, eq=False, kw_only=True)
class StratifiedFit:
    """Training cases with true labels and groups, and the means to score them under any votes.

    Attributes
    ----------
    score : given flags over the ballots' votes, the cases with those alone. With ``held_out`` true
        nothing that scores a case has seen its fold; otherwise the finished model scores it.
    weights : (n,) in cases
    use_group : whether decisions will know the group
    """

    score: Callable[[Flags, bool], Scored]
    ballots: Ballots
    strengths: Floats
    labels: Indices
    groups: Indices
    n_groups: int
    weights: Floats
    folds: Indices
    error_costs: Floats
    use_group: bool = False
    seed: int = 0

    def fit(self, bounds: list[Floats]) -> list[tuple[GapRule, RuleFit]]:
        """For each of the bounds, refused or not, the rule and its fit on all the votes."""
        check_size(len(self.error_costs), self.n_groups, self.labels.size)
        records, by_fold = (None, None) if self.use_group else self._records()
        blank = GapRule(bounds[0], self.error_costs, self.strengths, records, [])
        found: list[Any] = [(replace(blank, bounds=each), None) for each in bounds]
        for least, kept in self._scenarios(blank):
            cases = replace(self.score(kept, True), groups=self.groups)
            sample, group_model = self._sample(cases, kept, records, by_fold)
            # Cases of the levels so far keep those decisions, and this level makes up for them.
            hands, taken = blank.hands(cases), cases.n_votes < least.votes
            for level in (level for level in found[0][0].levels if level.least > least):
                taken |= hands.reaches(level.least)
            for i, (rule, _) in enumerate(found):
                fitted = sample.fit(rule.bounds, rule.decide(cases, taken) if taken.any() else None)
                level = Level(least, fitted.rule, group_model, fitted.duality_gap)
                if fitted.refusal and not kept.all():
                    plain = Rule(self.error_costs, 0 * fitted.rule.shifts)
                    level = Level(least, plain, group_model, 0.0, met=False)
                levels = sorted([*rule.levels, level], key=lambda each: each.least)
                found[i] = replace(rule, levels=levels), fitted
        return found

    def _scenarios(self, blank: GapRule) -> Iterator[tuple[Hand, Flags]]:
        """Each level's least hand, and the votes that it is fitted on."""
        (case, expert, _), rng = self.ballots, np.random.default_rng(self.seed)
        n_votes, strength = np.bincount(case, minlength=self.labels.size), self.strengths[expert]
        by_lot, by_strength = ranks(case, rng.random(case.size)), ranks(case, strength)
        usual = np.quantile(n_votes, 0.25)
        starts = [count for count in _COUNTS if count <= usual]
        for start, stop in pairwise(starts):
            count = rng.integers(start, stop, n_votes.size)[case]
            anyone, best, least = by_lot < count, by_strength < count, 0.0
            if start and strength[best].mean() > _STRONGER * strength[anyone].mean():
                least = float(strength[best].mean() + strength[anyone].mean()) / 2
            if start:
                early = by_strength < np.minimum(count, n_votes[case]) // 2
                doubt = blank.doubt(self.score(early, True).probabilities)
                # Without a classifier, doubt before any vote differs only by fold.
                shares, margin = (_DOUBTFUL, 0.1) if start == 1 else (_STILL_DOUBTFUL, 0.0)
                edges = np.quantile(doubt, 1 - np.array(shares))
                for edge in np.unique(edges[edges > doubt.min() + margin])[::-1]:
                    yield Hand(start, least, float(edge)), early | (best & (doubt >= edge)[case])
            if least:
                yield Hand(start, least), best
            yield Hand(start), anyone if least or start < 2 else best
        yield Hand(starts[-1]), np.ones(case.size, bool)

    def _records(self) -> tuple[Floats, Floats]:
        """The records from all folds, and those without each fold as if of further experts."""
        shape = self.folds.max() + 1, len(self.error_costs), self.n_groups, self.strengths.size
        cells = np.ravel_multi_index((self.folds, self.labels, self.groups), shape[:3])
        counts = count_votes(self.ballots, cells, self.labels, self.weights, shape)
        total = counts.sum(axis=0)
        others = [group_records(np.maximum(total - own, 0)) for own in counts]
        return group_records(total), np.concatenate(others, axis=2)

    def _sample(
        self, cases: Scored, kept: Flags, records: Any, by_fold: Any
    ) -> tuple[Sample, GroupModel | None]:
        group_model, probabilities = None, cases.probabilities
        membership: np.ndarray = self.groups
        if records is not None:
            case, expert, vote = cases.ballots
            as_folds = case, expert + self.strengths.size * self.folds[case], vote
            predictors = replace(cases, ballots=as_folds).predictors(by_fold)
            group_model = GroupModel.fit(predictors, self.labels, self.groups, self.weights)
            membership = group_model.membership(predictors)
        shape = len(self.error_costs), self.n_groups
        inputs = by_class(probabilities, membership, *shape)
        if _copies(inputs).mean() > 1.1:
            # Copies of a case will all get one decision, which differences between folds hide.
            final = self.score(kept, False)
            if group_model is not None:
                membership = group_model.membership(final.predictors(records))
            finished = by_class(final.probabilities, membership, *shape)
            tied = _copies(finished) >= _MANY_COPIES
            inputs = np.where(tied, finished[0], inputs[0]), np.where(tied, finished[1], inputs[1])
        weights = self.weights / self.weights.sum()
        return Sample(*inputs, self.labels, self.groups, weights, self.error_costs), group_model


def ranks(case: Indices, strength: Floats) -> Indices:
    """Each vote's place among its case's, from 0 for the strongest. ``case`` is sorted."""
    rank = np.empty(case.size, np.intp)
    rank[np.argsort(case + 0.5 / (1 + strength), kind="stable")] = ranks_of(case)
    return rank


def _copies(inputs: tuple[Floats, Floats]) -> Indices:
    _, inverse, counts = np.unique(fingerprints(*inputs), return_inverse=True, return_counts=True)
    return counts[inverse]

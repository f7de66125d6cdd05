"""Equal error rates for any number of votes in hand.

Fewer votes mean more errors and other gaps, so each range of counts has a rule of its own. It is
fitted on the training cases thinned to that many votes, and the last on all their votes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.checks import Flags, Floats, Indices
from .equal_rates import RuleFit, Sample, UnreachableGapError
from .group_model import Ballots, Clues, GroupModel, count_votes, group_records, vote_evidence
from .rule import Rule, by_class, check_size, fingerprints

_COUNTS = (0, 1, 2, 3, 4, 6, 10, 18, 34, 66)
_MANY_COPIES = 4


@dataclass(frozen=True, eq=False)
class Scored:
    """Cases as the rule sees them.

    Attributes
    ----------
    probabilities : (n, C) the model's, given the ballots
    classifier : (n, C) the classifier's alone, if there is one
    hints : (n, G) the groups' log-odds from the text or features, if there are any
    groups : (n,) group numbers, for a rule that uses them
    """

    probabilities: Floats
    ballots: Ballots
    classifier: Floats | None = None
    hints: Floats | None = None
    groups: Indices | None = None

    @property
    def n_votes(self) -> Indices:
        return np.bincount(self.ballots[0], minlength=len(self.probabilities))

    def clues(self, records: Floats) -> Clues:
        votes = vote_evidence(records, self.ballots, len(self.probabilities))
        return Clues.of(self.probabilities, votes, self.classifier, self.hints)


@dataclass(frozen=True, eq=False)
class Level:
    """The rule for cases with at least ``fewest_votes``, up to those of the next level.

    If only useless decisions would meet the bound there, it is not ``met``, and shifts nothing.
    """

    fewest_votes: int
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
    records : as from `group_records`, or None if the rule uses each case's own group
    """

    bounds: Floats
    levels: list[Level]
    records: Floats | None

    def decide(self, cases: Scored) -> Indices:
        decisions = np.zeros(len(cases.probabilities), np.intp)
        for rule, rows, membership in self._by_level(cases):
            decisions[rows] = rule.decide(cases.probabilities[rows], membership)
        return decisions

    def costs(self, cases: Scored) -> Floats:
        """(n, C, C): the error costs under which each decision is the cheapest."""
        costs = np.empty((*cases.probabilities.shape, self.bounds.size))
        for rule, rows, membership in self._by_level(cases):
            costs[rows] = rule.costs(cases.probabilities[rows], membership)
        return costs

    def covers(self, n_votes: Indices) -> Flags:
        """Whether the bound was met for cases with these counts of votes."""
        return np.array([level.met for level in self.levels])[self._places(n_votes)]

    def _places(self, n_votes: Indices) -> Indices:
        return np.searchsorted([level.fewest_votes for level in self.levels], n_votes, "right") - 1

    def _by_level(self, cases: Scored) -> Iterator[tuple[Rule, Indices, Any]]:
        place = self._places(cases.n_votes)
        clues = None if self.records is None else cases.clues(self.records)
        for number, level in enumerate(self.levels):
            if not (rows := np.flatnonzero(place == number)).size:
                continue
            if clues is not None and level.group_model is not None:
                yield level.rule, rows, level.group_model.membership(clues.take(rows))
            elif cases.groups is None:
                raise ValueError("this rule was fitted to use each case's group, and needs it")
            else:
                yield level.rule, rows, cases.groups[rows]


@dataclass(frozen=True, eq=False, kw_only=True)
class Rehearsal:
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
    n_experts: int
    labels: Indices
    groups: Indices
    n_groups: int
    weights: Floats
    folds: Indices
    error_costs: Floats
    use_group: bool = False
    seed: int = 0

    def fit(self, bounds: Floats) -> tuple[GapRule, RuleFit]:
        """The rule, and the fit of its level for all the votes."""
        rule, fitted = self.fit_each([bounds])[0]
        if fitted.refusal:
            raise UnreachableGapError(fitted.refusal)
        return rule, fitted

    def fit_each(self, bounds: list[Floats]) -> list[tuple[GapRule, RuleFit]]:
        """As `fit` for each of the bounds, refused or not, scoring the cases only once."""
        check_size(len(self.error_costs), self.n_groups, self.labels.size)
        records, by_fold = (None, None) if self.use_group else self._records()
        found: list[Any] = [(GapRule(each, [], records), None) for each in bounds]
        for fewest, kept in self._scenarios():
            cases = replace(self.score(kept, True), groups=self.groups)
            sample, group_model = self._sample(cases, kept, records, by_fold)
            earlier = cases.n_votes < fewest
            for i, (rule, _) in enumerate(found):
                settled = np.where(earlier, rule.decide(cases), -1) if earlier.any() else None
                fitted = sample.fit(rule.bounds, settled)
                level = Level(fewest, fitted.rule, group_model, fitted.duality_gap)
                if fitted.refusal and not kept.all():
                    plain = Rule(self.error_costs, 0 * fitted.rule.shifts)
                    level = Level(fewest, plain, group_model, 0.0, met=False)
                found[i] = replace(rule, levels=[*rule.levels, level]), fitted
        return found

    def _scenarios(self) -> Iterator[tuple[int, Flags]]:
        """Each level's fewest votes, and the votes that it keeps. Most cases are in the last."""
        case, rng = self.ballots[0], np.random.default_rng(self.seed)
        n_votes = np.bincount(case, minlength=self.labels.size)
        rank = np.empty(case.size, np.intp)
        rank[np.argsort(case + rng.random(case.size) / 2, kind="stable")] = np.arange(case.size)
        rank -= (np.cumsum(n_votes) - n_votes)[case]
        usual = np.quantile(n_votes, 0.25)
        starts = [count for count in _COUNTS if count <= usual]
        for start, stop in pairwise(starts):
            yield start, rank < rng.integers(start, stop, n_votes.size)[case]
        yield starts[-1], np.ones(case.size, bool)

    def _records(self) -> tuple[Floats, Floats]:
        """The records from all folds, and those without each fold as if of further experts."""
        shape = self.folds.max() + 1, len(self.error_costs), self.n_groups, self.n_experts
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
            as_folds = case, expert + self.n_experts * self.folds[case], vote
            clues = replace(cases, ballots=as_folds).clues(by_fold)
            group_model = GroupModel.fit(clues, self.labels, self.groups, self.weights)
            membership = group_model.membership(clues)
        shape = len(self.error_costs), self.n_groups
        inputs = by_class(probabilities, membership, *shape)
        if _copies(inputs).mean() > 1.1:
            # Copies of a case will all get one decision, which differences between folds hide.
            final = self.score(kept, False)
            if group_model is not None:
                membership = group_model.membership(final.clues(records))
            finished = by_class(final.probabilities, membership, *shape)
            tied = _copies(finished) >= _MANY_COPIES
            inputs = np.where(tied, finished[0], inputs[0]), np.where(tied, finished[1], inputs[1])
        weights = self.weights / self.weights.sum()
        return Sample(*inputs, self.labels, self.groups, weights, self.error_costs), group_model


def _copies(inputs: tuple[Floats, Floats]) -> Indices:
    _, inverse, counts = np.unique(fingerprints(*inputs), return_inverse=True, return_counts=True)
    return counts[inverse]

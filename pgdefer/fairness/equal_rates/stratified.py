"""A rule for each stratum of the cases, by the votes that they have in hand.

A decision cannot know how its case was routed, but the case's votes tell much of it: routing asks
more, and better voters, where there was more doubt. `replays` learns the strata and their rules.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.checks import Flags, Floats, Indices, sums_by
from .group_model import Answered, GroupModel, Predictors, vote_evidence
from .programme import ranges
from .rule import Rule, expected_costs
from .sample import FEWEST_CASES

_ENOUGH_TO_JUDGE = 100  # cases; fewer say little of how a queue is routed


@dataclass(frozen=True, eq=False)
class Scored:
    """Cases as the rule sees them.

    Attributes
    ----------
    probabilities, unasked : (n, C) the model's, given the votes and given none
    early : (n, C) given the `stronger_half` of each case's votes
    group_scores : (n, G) the groups' log-odds from the text or features, if there are any
    groups : (n,) group numbers, for a rule that uses them
    """

    probabilities: Floats
    votes: Answered
    unasked: Floats
    early: Floats
    group_scores: Floats | None = None
    groups: Indices | None = None

    def predictors(self, records: Floats) -> Predictors:
        votes = vote_evidence(records, self.votes, len(self.probabilities))
        return Predictors.of(self.probabilities, votes, self.unasked, self.group_scores)


@dataclass(frozen=True, eq=False, kw_only=True)
class Strata:
    """What the strata go by.

    Attributes
    ----------
    strengths : (experts,) how much each one's vote says, in any unit
    biases : (experts,) each one's place on the line along which their gaps differ most, from 0
    """

    error_costs: Floats
    strengths: Floats
    biases: Floats

    def covariates(self, cases: Scored) -> Floats:
        """(n, 4): the count of votes, the voters' mean strength, doubt, and their mean bias.

        Doubt is the expected cost of the best decision over that of the second best, after the
        stronger half of the votes.
        """
        case, expert, _ = cases.votes
        count = np.bincount(case, minlength=len(cases.early))
        strength, bias = (
            sums_by(case, each[expert], count.size) / np.maximum(count, 1)
            for each in (self.strengths, self.biases)
        )
        regrets = self.error_costs - self.error_costs.min(axis=1, keepdims=True)
        best, second = np.sort(expected_costs(regrets, cases.early.T), axis=0)[:2]
        return np.array([count, strength, best / (second + 1e-300), bias]).T

    def profile(self, case: Indices, expert: Indices, n_cases: int) -> Floats:
        """(4,): how some questions are spread over the cases, and over the experts."""
        means = (each[expert].sum() / max(case.size, 1) for each in (self.strengths, self.biases))
        return np.array([np.sqrt(case.size / n_cases), np.unique(case).size / n_cases, *means])


@dataclass(frozen=True, eq=False, kw_only=True)
class GapRule(Strata):
    """Plain data that decides any case.

    Attributes
    ----------
    bounds : (C,) as from `as_bounds`
    starts : (L, 4) a case is in the last stratum whose start its covariates reach
    shifts, temperatures, salts : each stratum's `Rule`
    met : (L,) False for a stratum whose cases come mostly from replays that pass the bound
    records : as from `group_records`, or None if the rule uses each case's own group
    slopes, trust : of one `GroupModel`, or in format 2 of one for each stratum
    profiles, kept : each replay's `profile`, and whether it keeps the bound
    """

    bounds: Floats
    starts: Floats
    shifts: Floats
    temperatures: Floats
    salts: Indices
    met: Flags
    records: Floats | None
    slopes: Floats | None
    trust: Floats | None
    profiles: Floats
    kept: Flags

    def decide(self, cases: Scored) -> Indices:
        stratum = places(self.covariates(cases), self.starts)
        membership, decisions = self._membership(cases, stratum), np.empty_like(stratum)
        for s in np.unique(stratum):
            rule = Rule(self.error_costs, self.shifts[s], self.temperatures[s], int(self.salts[s]))
            rows = np.flatnonzero(stratum == s)
            decisions[rows] = rule.decide(cases.probabilities[rows], membership[rows])
        return decisions

    def covers(self, cases: Scored) -> Flags:
        return self.met[places(self.covariates(cases), self.starts)]

    def check_routing(self, case: Indices, expert: Indices, n_cases: int) -> None:
        """Refuse questions that are most like those of a replay which passed the bound."""
        if self.kept.all() or n_cases < _ENOUGH_TO_JUDGE:
            return
        apart = self.profiles - self.profile(case, expert, n_cases)
        distances = np.linalg.norm(apart / (self.profiles.std(axis=0) + 1e-12), axis=1)
        if not self.kept[distances.argmin()]:
            raise ValueError(
                f"max_gap would not hold: these limits leave {case.size / n_cases:.2f} vote(s) a "
                "case, and no useful rule kept it when such routing was replayed in the fit. Allow "
                "more questions or experts, say how many rounds remain, or fit with a wider gap"
            )

    def judge(self, cases: Scored, labels: Indices, weights: Floats) -> Callable[[Indices], bool]:
        """Whether decisions on these new cases are within two standard errors of the bound.

        Unless the rule uses the groups, a case counts in each by its chance, given its label.
        """
        membership = self._membership(cases, places(self.covariates(cases), self.starts))
        if membership.ndim == 1:
            belongs = np.eye(self.shifts.shape[2])[membership]
        else:
            belongs = membership[np.arange(labels.size), labels]
        of_class = (labels == np.arange(self.bounds.size)[:, None]) * weights
        masses = np.maximum(of_class @ belongs, 1e-100)
        noise = of_class**2 @ belongs**2 / masses**2
        counted = (of_class > 0) @ belongs >= FEWEST_CASES

        def holds(decisions: Indices) -> bool:
            recalls = (of_class * (decisions == labels) @ belongs / masses).clip(0, 1)
            variance = np.max(recalls * (1 - recalls) * noise, axis=1, where=counted, initial=0)
            return bool((ranges(recalls, counted) <= self.bounds + 2 * np.sqrt(2 * variance)).all())

        return holds

    def _membership(self, cases: Scored, stratum: Indices) -> np.ndarray:
        if self.records is None or self.slopes is None or self.trust is None:
            if cases.groups is None:
                raise ValueError("this rule was fitted to use each case's group, and needs it")
            return cases.groups
        predictors, model_of = cases.predictors(self.records), stratum % len(self.slopes)
        membership = np.empty((stratum.size, *self.shifts.shape[1:]))
        for number in np.unique(model_of):
            model = GroupModel(self.slopes[number], self.trust[number])
            rows = np.flatnonzero(model_of == number)
            membership[rows] = model.membership(predictors.take(rows))
        return membership


def places(covariates: Floats, starts: Floats) -> Indices:
    """For each case, the last of the starts that it reaches."""
    place, columns = np.zeros(len(covariates), np.intp), np.ascontiguousarray(covariates.T)
    for number, start in enumerate(starts):
        place[(columns >= start[:, None]).all(axis=0)] = number
    return place


def ranks(case: Indices, strength: Floats) -> Indices:
    """Each vote's place among its case's, from 0 for the strongest. ``case`` is sorted."""
    counts, rank = np.bincount(case), np.empty(case.size, np.intp)
    order = np.argsort(case + 0.5 / (1 + strength), kind="stable")
    rank[order] = np.arange(case.size) - (np.cumsum(counts) - counts)[case]
    return rank


def stronger_half(case: Indices, strength: Floats) -> Flags:
    """Of each case's votes, rounded down. Routing asks for these first."""
    return ranks(case, strength) < np.bincount(case)[case] // 2

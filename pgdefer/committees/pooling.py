"""What the experts have in common: one shared weight, and each one's record against the crowd's."""

from typing import NamedTuple

import numpy as np

from ..core.checks import Floats
from ..core.problem import Problem
from ..solvers import solve_quietly

# An expert's record counts as much as the crowd's once it is this long.
PRIOR_VOTES = 10


class Pooled(NamedTuple):
    shared: float
    classifier: Floats  # its own weight, or empty

    def weights(self, shape: Floats) -> Floats:
        """Each member's weight, if the experts share theirs in these proportions."""
        return np.append(self.shared * shape, self.classifier)


def pooled_prior(problem: Problem) -> Floats:
    """(m,) weights for a ridge to pull toward: one shared by all experts, then the classifier's."""
    return pooled_fit(problem).weights(np.ones(problem.votes.shape[1]))


def pooled_fit(problem: Problem, tallies: Floats | None = None) -> Pooled:
    """The best fit in which all experts share one weight. Regions, costs and ridge play no part.

    ``tallies`` replaces each case's sum of coded votes, for experts who share it unequally.
    """
    n_experts, most = problem.votes.shape[1], max(problem.votes.most_per_case, 1)
    plain = Problem(problem.votes, problem.labels, problem.classifier, problem.coding, 1.0, False)
    if tallies is None:
        tallies = plain.scores(np.arange(problem.shape[1]) < n_experts)
    # The mean of the coded votes acts as one soft vote, on a scale that restores their sum.
    coded = [tallies / most]
    if problem.classifier is not None:
        coded.append(plain.scores(np.arange(n_experts + 1) == n_experts) / most)
    scale = problem.scale * most
    merged = Problem(
        np.clip((np.column_stack(coded) + 1) / 2, 0, 1),
        problem.labels,
        scale=scale,
        intercept=problem.learns_intercept,
        sample_weight=problem.sample_weight,
        offset=problem.offset + (problem.fixed_intercept or 0.0),
        # As much as one case's worth of doubt, so that separable data gives a moderate weight.
        ridge=1 / effective_size(problem),
    )
    result = solve_quietly(merged)
    shared, own = float(result.weights[0, 0]), result.weights[0, 1:]
    return Pooled(shared, own)


def records(problem: Problem) -> tuple[Floats, Floats]:
    """How many votes were right, and how many were cast: each (labels, regions, experts).

    A soft vote is partly right. Weighted cases count so that they sum to the effective sample size.
    """
    labels, membership = problem.labels, problem.membership
    counts = problem.sample_weight * effective_size(problem)

    def coded_sums(coding: str) -> Floats:
        # At zero, with every label 0, the gradient is half the weighted sum of the coded votes.
        blank = Problem(problem.votes, 0 * labels, None, coding, 2.0, False, membership)
        sums = [blank.reweighted(counts * (labels == y)).at(blank._lower).gradient for y in (0, 1)]
        return np.reshape(sums, (2, *blank.shape))

    yes = coded_sums("paper")
    no = np.maximum(yes - coded_sums("signed"), 0)
    return np.stack([no[0], yes[1]]), yes + no


def effective_size(problem: Problem) -> float:
    """The number of equally weighted cases that would be as informative."""
    return float(1 / np.sum(problem.sample_weight**2))


def skills(problem: Problem) -> tuple[Floats, float]:
    """The weight that each expert would earn alone, (k, experts), and that of a typical one.

    It is the log-odds of their accuracy over the scale. Accuracy in a region is shrunk toward the
    expert's own, and that toward the crowd's.
    """
    right, seen = (counts.sum(axis=0) for counts in records(problem))
    crowd = (right.sum() + 1) / (seen.sum() + 2)
    overall = (right.sum(axis=0) + PRIOR_VOTES * crowd) / (seen.sum(axis=0) + PRIOR_VOTES)
    local = (
        (right + PRIOR_VOTES * overall) / (seen + PRIOR_VOTES) if len(seen) > 1 else overall[None]
    )
    return np.log(local / (1 - local)) / problem.scale, float(
        np.log(crowd / (1 - crowd)) / problem.scale
    )

"""What the experts have in common: one shared weight, and each one's record against the crowd's."""

from typing import Any, NamedTuple

import numpy as np

from ..core.checks import Floats
from ..core.design import coded_sums
from ..core.problem import Problem
from ..core.votes import Votes
from ..solvers import solve_quietly

# An expert's record counts as much as the crowd's once it is this long.
PRIOR_VOTES = 10


class Pooled(NamedTuple):
    shared: float
    others: Floats  # the weights of the signals and the classifier, if any


def pooled_prior(problem: Problem) -> Floats:
    """(m,) weights for a ridge to pull toward: one shared by all experts, then the others'."""
    shared, others = pooled_fit(problem)
    return np.append(np.full(problem.votes.shape[1], shared), others)


def pooled_fit(problem: Problem) -> Pooled:
    """The best fit with one weight for all the experts. Regions, costs and ridge play no part."""
    n, most = problem.n_cases, max(problem.votes.most_per_case, 1)
    tallies = coded_sums(problem.votes, problem.coder)
    # The mean of the coded votes acts as one signal, on a scale that restores their sum.
    signals = np.stack([tallies, *problem.members.others(problem.coder)], axis=1) / most
    if problem.n_classes == 2:
        signals = np.stack([-signals, signals], axis=2)
    merged = Problem(
        Votes.from_triples([], [], [], (n, 0), n_classes=problem.n_classes),
        problem.labels,
        signals=np.clip(signals, 0, 1),
        scale=problem.scale * most,
        intercept=problem.learns_intercept,
        sample_weight=problem.sample_weight,
        offset=problem.offset + (problem.fixed_intercept or 0.0),
        # As much as one case's worth of doubt, so that separable data gives a moderate weight.
        ridge=1 / _effective_size(problem),
    )
    weights = solve_quietly(merged).weights[0]
    return Pooled(float(weights[0]), weights[1:])


def _records(problem: Problem) -> tuple[Floats, Floats]:
    """How many votes were right, and how many were cast: each (regions, experts).

    A soft vote is partly right. Weighted cases count so that they sum to the effective sample size.
    """
    from scipy.sparse import csr_array

    (n, n_experts), k, labels = problem.votes.shape, problem.shape[0], problem.labels
    case, expert, vote = problem.votes.triples()
    right = problem.coder.rightness(expert, vote, labels[case])
    phi = csr_array(np.ones((n, 1))) if k == 1 else problem.membership
    counts = (problem.sample_weight * _effective_size(problem))[case]
    right, seen = (
        (phi.T @ csr_array((counts * share, (case, expert)), (n, n_experts))).toarray()
        for share in (right, 1.0)
    )
    return right, seen


def _effective_size(problem: Problem) -> float:
    """The number of equally weighted cases that would be as informative."""
    return float(1 / np.sum(problem.sample_weight**2))


def shrunk_accuracy(right: Floats, seen: Floats, toward: Any = None) -> Floats:
    """Each record's share of right votes, pulled ``toward`` a prior: by default the crowd's."""
    toward = _crowd_accuracy(right, seen) if toward is None else toward
    return (right + PRIOR_VOTES * toward) / (seen + PRIOR_VOTES)


def _crowd_accuracy(right: Floats, seen: Floats) -> float:
    return float((right.sum() + 1) / (seen.sum() + 2))


def skills(problem: Problem) -> tuple[Floats, float]:
    """The weight that each expert would earn alone, (k, experts), and that of a typical one.

    It is the log-odds of their being right to their giving any one wrong answer, over the scale.
    Accuracy in a region is shrunk toward the expert's own, and that toward the crowd's.
    """
    right, seen = _records(problem)
    overall = shrunk_accuracy(right.sum(axis=0), seen.sum(axis=0))
    local = shrunk_accuracy(right, seen, overall) if len(seen) > 1 else overall[None]

    def weight(accuracy: Any) -> Any:
        return np.log(accuracy * (problem.n_classes - 1) / (1 - accuracy)) / problem.scale

    return weight(local), float(weight(_crowd_accuracy(right, seen)))

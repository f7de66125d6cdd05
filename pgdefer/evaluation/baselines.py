"""The simple rules that a model has to beat."""

import numpy as np

from ..committees import Committee
from ..committees.pooling import skills
from ..core.checks import Floats, Indices
from ..core.problem import Problem
from ..core.votes import Votes


def margins(votes: Votes) -> Floats:
    """Each case's votes for 1, less its votes for 0."""
    counted = Problem(votes, np.zeros(len(votes), bool), scale=1.0, intercept=False)
    return counted.scores(counted.upper)


def majority(votes: Votes) -> Indices:
    """Ties go to 0."""
    return (margins(votes) > 1e-9).astype(np.intp)


def _top(votes: Votes, size: int, priority: Floats) -> Votes:
    """Each case's ``size`` votes of highest priority, which is given per vote."""
    case, expert, vote = votes.triples()
    kept = Committee(case, expert, votes.shape).best_first(priority, size)
    return Votes.from_triples(case[kept], expert[kept], vote[kept], votes.shape)


def best_expert(training_votes: Votes, training_labels: Indices, votes: Votes) -> Indices:
    """The vote of the expert with the best training record, among those who voted on the case."""
    skill = skills(Problem(training_votes, training_labels))[0][0]
    return majority(_top(votes, 1, skill[votes.triples()[1]]))


def random_committee(
    votes: Votes, size: int, rng: np.random.Generator, preferred: np.ndarray | None = None
) -> Indices:
    """The majority of ``size`` random voters, with a coin for ties.

    Those marked in ``preferred`` (cases, experts) are drawn before any others.
    """
    priority = rng.random(votes.n_votes)
    if preferred is not None:
        priority += preferred[votes.triples()[:2]]
    return (margins(_top(votes, size, priority)) > rng.uniform(-1e-9, 1e-9, len(votes))).astype(
        np.intp
    )

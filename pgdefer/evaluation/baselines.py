"""The simple rules that a model has to beat."""

import numpy as np

from ..committees import Committee
from ..committees.pooling import shrunk_accuracy
from ..core.checks import Floats, Indices, sums_by
from ..core.coding import leanings
from ..core.votes import Votes
from ..model.cases import Cases


def tallies(votes: Votes) -> Floats:
    """(n, C) votes for each class, rounded so that equal sums of soft votes tie."""
    return votes.sums().round(9)


def majority(votes: Votes) -> Indices:
    """Ties go to the first class."""
    return tallies(votes).argmax(axis=1)


def top(votes: Votes, size: int, priority: Floats) -> Votes:
    """Each case's ``size`` votes of highest priority, which is given per vote."""
    case, expert, vote = votes.triples()
    kept = Committee(case, expert, votes.shape).best_first(priority, size)
    return Votes.from_triples(
        case[kept], expert[kept], vote[kept], votes.shape, n_classes=votes.n_classes
    )


def right_and_seen(cases: Cases) -> tuple[Floats, Floats]:
    """Each expert's right votes and all their votes, on the cases with gold."""
    (case, expert, vote), m = cases.votes.triples(), cases.votes.shape[1]
    answer, strength = leanings(vote) if cases.n_classes == 2 else (vote, 1.0)
    seen = strength * cases.has_gold[case]
    return sums_by(expert, seen * (answer == cases.labels[case]), m), sums_by(expert, seen, m)


def accuracies(training: Cases) -> Floats:
    """Each expert's accuracy on the gold, shrunk toward the crowd's by ten votes."""
    return shrunk_accuracy(*right_and_seen(training))


def best_expert(training: Cases, votes: Votes) -> Indices:
    """The vote of the expert with the best training record, among those who voted on the case."""
    return majority(top(votes, 1, accuracies(training)[votes.triples()[1]]))


def drawn(
    votes: Votes, size: int, rng: np.random.Generator, preferred: np.ndarray | None = None
) -> Votes:
    """Each case's votes by ``size`` random voters, those ``preferred`` (cases, experts) first."""
    priority = rng.random(votes.n_votes)
    if preferred is not None:
        priority += preferred[votes.triples()[:2]]
    return top(votes, size, priority)


def random_committee(votes: Votes, size: int, rng: np.random.Generator) -> Indices:
    """The majority of ``size`` random voters, with a coin for ties."""
    counted = tallies(drawn(votes, size, rng))
    return np.argmax(counted + 1e-10 * rng.random(counted.shape), axis=1)

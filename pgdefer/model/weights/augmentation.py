"""The rows that the weights are fitted on: cases with all their votes, and with random few."""

from dataclasses import dataclass

import numpy as np

from ...core.checks import Floats, Indices
from ...core.votes import Votes
from ..annotators.selection import Coverage
from ..cases import Cases
from .regions import Hand, Headcount

_SUBSETS_PER_CASE, _MOST_SUBSETS = 4, 16_000
_ONE_SIDED = 0.35
_FEWEST_VERDICTS, _MOST_VERDICTS = 300, 4000


@dataclass(frozen=True, eq=False)
class Practice:
    """A row is one of the cases, with some of its votes.

    Attributes
    ----------
    case : the case behind each row
    labels : its gold, or else a class drawn from the records' verdict
    weights : they sum to 1, about half of it on rows with all their votes
    """

    case: Indices
    votes: Votes
    hand: Hand
    labels: Indices
    weights: Floats

    @classmethod
    def of(
        cls,
        cases: Cases,
        verdicts: Floats,
        coverage: Coverage,
        headcount: Headcount,
        standing: Floats,
        dropout: float,
        rng: np.random.Generator,
    ) -> "Practice":
        """``verdicts`` is (n, C), and ``standing`` each expert's place from 0 to 1.

        ``dropout`` hides that share of the votes in every row.
        """
        votes, labels = cases.votes, cases.labels
        gold, unsure = np.flatnonzero(coverage.gold), coverage.verdict.sum()
        n_verdicts = int(np.clip(2 * _MOST_VERDICTS * unsure, _FEWEST_VERDICTS, _MOST_VERDICTS))
        n_subsets = min(_SUBSETS_PER_CASE * gold.size, _MOST_SUBSETS)
        subsets = _spread(coverage.gold, n_subsets, rng)
        # Laid out by class, an even draw gives each class its share to within one row.
        guesses, guessed = np.divmod(
            _spread((coverage.verdict * verdicts.T).ravel(), n_verdicts, rng), len(votes)
        )
        case = np.concatenate([gold, subsets, guessed])
        sizes = gold.size, n_subsets, n_verdicts
        is_whole = np.repeat([True, False, False], sizes)
        is_whole[-n_verdicts::2] = True
        weights = np.repeat([0, (1 - unsure) / 2 / n_subsets, unsure / n_verdicts], sizes)
        weights[: gold.size] = coverage.gold[gold] / 2

        # A subset is about as likely to hold 0 votes as 1, 2, 4 and so on.
        n_votes = np.maximum(votes.per_case[case], 1)
        size = np.floor(2 ** np.floor(rng.uniform(-1, np.log2(n_votes))))
        # In some, everyone above a random standing is away; in others, as in routing, all below.
        cut = np.where(is_whole, 1, rng.uniform(0, 1 / _ONE_SIDED, case.size))
        ceiling, floor = np.minimum(cut, 1), np.clip(cut + 1 - 1 / _ONE_SIDED, 0, 0.99)
        kept = np.where(is_whole, 1, np.minimum(size / n_votes / (ceiling - floor), 1))
        rows = votes.take(case)
        row, expert, vote = rows.triples()
        # The whole gold rows come first, and without dropout need no draws.
        first = 0 if dropout else np.searchsorted(row, gold.size)
        own, rank = row[first:], standing[expert[first:]]
        heard = np.ones(row.size, bool)
        heard[first:] = rng.random(own.size, np.float32) < ((1 - dropout) * kept)[own]
        heard[first:] &= (floor[own] <= rank) & (rank <= ceiling[own])
        places = np.flatnonzero(heard)
        row, expert, vote = row.take(places), expert.take(places), vote.take(places)
        rows = Votes.from_triples(row, expert, vote, rows.shape, n_classes=votes.n_classes)
        return cls(
            case=case,
            votes=rows,
            hand=headcount.of_voters(expert, rows.per_case),
            labels=np.concatenate([labels[gold], labels[subsets], guesses]),
            weights=weights,
        )


def _spread(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Indices in proportion to the weights, evenly spaced."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, (np.arange(count) + rng.uniform(0.1, 0.9)) * edges[-1] / count)

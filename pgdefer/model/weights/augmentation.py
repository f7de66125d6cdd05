"""Vote-dropout augmentation: the weights are fitted on cases with all their votes, and with few."""

from dataclasses import dataclass

import numpy as np

from ...core.checks import Floats, Indices
from ..annotators.selection import GoldWeights
from ..responses import Responses

_SUBSETS_PER_CASE, _MOST_SUBSETS = 4, 16_000
_MOST_CELLS = 10**6  # subsets times classes, which their memory follows
_EMPTY, _ONE_SIDED = 0.25, 0.35  # shares of the subsets
_FEWEST_IMPUTED, _MOST_IMPUTED = 300, 4000


@dataclass(frozen=True, eq=False)
class Augmented:
    """A row is one of the cases, with some of its votes.

    Attributes
    ----------
    case : the case behind each row
    labels : its gold, or else a class drawn from its posterior
    weights : they sum to 1, about half of it on rows with all their votes
    """

    case: Indices
    responses: Responses
    labels: Indices
    weights: Floats

    @classmethod
    def of(
        cls,
        responses: Responses,
        labels: Indices,
        posterior: Floats,
        sample: GoldWeights,
        standing: Floats,
        dropout: float,
        rng: np.random.Generator,
    ) -> "Augmented":
        """``standing`` is each expert's place from 0 to 1. ``dropout`` hides votes in every row."""
        gold, unsure = np.flatnonzero(sample.gold), sample.imputed.sum()
        n_imputed = int(np.clip(2 * _MOST_IMPUTED * unsure, _FEWEST_IMPUTED, _MOST_IMPUTED))
        most = min(_MOST_SUBSETS, _MOST_CELLS // posterior.shape[1])
        subsets = _spread(sample.gold, min(_SUBSETS_PER_CASE * gold.size, most), rng)
        # Laid out by class, an even draw gives each class its share to within one row.
        drawn = _spread((sample.imputed * posterior.T).ravel(), n_imputed, rng)
        guesses, guessed = np.divmod(drawn, labels.size)
        case = np.concatenate([gold, subsets, guessed])
        sizes = gold.size, subsets.size, n_imputed
        is_whole = np.repeat([True, False, False], sizes)
        is_whole[-n_imputed::2] = True
        weights = np.repeat([0, (1 - unsure) / 2 / max(subsets.size, 1), unsure / n_imputed], sizes)
        weights[: gold.size] = sample.gold[gold] / 2

        # A subset that is not empty is about as likely to hold 1 vote as 2, 4 and so on.
        n_votes = np.maximum(responses.per_case[case], 1)
        empty = ~is_whole & (rng.random(case.size) < _EMPTY)
        size = 2 ** np.floor(rng.uniform(0, np.log2(n_votes)))
        # In some, everyone above a random standing is away; in others, as in routing, all below.
        cut = np.where(is_whole, 1, rng.uniform(0, 1 / _ONE_SIDED, case.size))
        ceiling, floor = np.minimum(cut, 1), np.clip(cut + 1 - 1 / _ONE_SIDED, 0, 0.99)
        kept = np.where(is_whole, 1, np.minimum(size / n_votes / (ceiling - floor), 1)) * ~empty
        rows = responses.take(case)
        own, rank = rows.case, standing[rows.expert]
        heard = rng.random(own.size, np.float32) < ((1 - dropout) * kept)[own]
        rows = rows.subset(heard & (floor[own] <= rank) & (rank <= ceiling[own]))
        # No votes means not asked yet, which every case is equally often, even one closed unseen.
        weights *= (rows.per_case > 0) | empty | (not rows.case.size)
        return cls(
            case,
            rows,
            np.concatenate([labels[gold], labels[subsets], guesses]),
            weights / weights.sum(),
        )


def _spread(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Indices in proportion to the weights, evenly spaced."""
    edges, places = np.cumsum(weights), np.arange(count) + rng.uniform(0.1, 0.9)
    return np.searchsorted(edges, places * edges[-1] / max(count, 1))

"""How far reviewers agree with one another."""

import numpy as np

from ..core.checks import Floats, Indices
from ..core.intervals import Estimate, Partition
from ..fairness.equal_rates.group_model import Answered


def krippendorff_alpha(counts: Floats, units: Indices | None = None) -> Estimate:
    """Nominal alpha from each case's votes for each class.

    It is 1 less the disagreement within cases over that by chance.
    The interval is the jackknife's, over cases. It is NaN if no two votes on a case could differ.
    """
    paired = counts.sum(axis=1) > 1
    votes = counts[paired].astype(float)
    sizes, totals = votes.sum(axis=1), votes.sum(axis=0)
    if np.count_nonzero(totals) < 2:
        return Estimate(np.nan, np.nan, np.nan)
    disagreement = (sizes**2 - (votes**2).sum(axis=1)) / (sizes - 1)

    def alpha(within: Floats, by_class: Floats) -> Floats:
        n = by_class.sum(axis=-1)
        return 1 - (n - 1) * within / np.maximum(n**2 - (by_class**2).sum(axis=-1), 1)

    value = float(alpha(disagreement.sum(), totals))
    left_out = alpha(disagreement.sum() - disagreement, totals - votes)
    cells = Partition(
        np.zeros(sizes.size, np.intp), 1, None, None if units is None else units[paired]
    )
    error = cells.means((sizes.size - 1) * (left_out.mean() - left_out))[0]
    return Estimate(value, max(value + error.low, -1), min(value + error.high, 1))


def others_verdict(ballots: Answered, counts: Floats) -> Indices:
    """For each vote, the class that the case's other voters favour, or -1 if they are tied."""
    case, _, vote = ballots
    order = np.argsort(-counts, axis=1, kind="stable")[:, :3]
    leaders = order[case]
    rest = np.take_along_axis(counts, order, axis=1)[case] - (leaders == vote[:, None])
    alone = (rest == rest.max(axis=1, keepdims=True)).sum(axis=1) == 1
    return np.where(alone, leaders[np.arange(case.size), rest.argmax(axis=1)], -1)

"""The least expected cost of any decisions whose measured recalls keep the bound.

A case counts toward one recall only, that of its own label y and group g, and only when it is
decided as y. So the programme falls apart by cell. To reach a recall r there, the cheapest way is
to decide y for the cases on which that costs least beside their best other decision, which makes
the cell's cost f_g(r) convex and piecewise linear. The recalls of a class must lie in a window
[t, t + bound], so each is the unbounded one, clipped to that. The best t is at a kink.

These decisions may be random, and may know the labels and groups. No rule does better.
"""

import numpy as np

from ...core.checks import Floats
from .programme import Programme


def least_cost(programme: Programme, bounds: Floats) -> float:
    expected, weights, labels = programme.expected, programme.weights, programme.labels
    is_label = labels == np.arange(len(expected))[:, None]
    extra = programme.right(expected) - np.where(is_label, np.inf, expected).min(axis=0)
    order = np.lexsort((extra, programme.cells))
    sizes = np.bincount(programme.cells, minlength=programme.bounded.size)
    rows_of_cell = np.split(order, np.cumsum(sizes)[:-1])
    total = expected.min(axis=0) @ weights
    for label in np.flatnonzero(programme.bounded.any(axis=1)):
        cells = label * programme.bounded.shape[1] + np.flatnonzero(programme.bounded[label])
        curves = [
            (np.cumsum(np.r_[0, programme.within[r]]), np.cumsum(np.r_[0, weights[r] * extra[r]]))
            for r in (rows_of_cell[cell] for cell in cells)
        ]
        kinks = np.concatenate([recalls for recalls, _ in curves])
        low, added = np.r_[kinks, kinks - bounds[label]], np.zeros(2 * kinks.size)
        for recalls, costs in curves:
            clipped = np.clip(recalls[costs.argmin()], low, low + bounds[label])
            added += np.interp(clipped, recalls, costs) - costs.min()
        total += added.min()
    return float(total)

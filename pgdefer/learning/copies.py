"""Experts who nearly copy each other: one tool under two names, or a reviewer who follows one."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import poisson

from ..core.checks import Floats, Indices
from ..core.votes import Votes

# Copies disagree at most this share as often as independent experts with their records would.
# Experts who only find the same cases hard stay well above it.
_SHARE = 0.3
_BY_CHANCE = 1e-3
_MOST_PAIRS_OF_VOTES = 2 * 10**7


def families(votes: Votes, tables: Floats, shares: Floats) -> Indices:
    """A number for each expert, which near-copies share."""
    n, n_experts = votes.shape
    if (stride := int(np.square(votes.per_case, dtype=float).sum() // _MOST_PAIRS_OF_VOTES)) > 0:
        votes = votes.take(np.arange(0, n, stride + 1))
    case, expert, vote = votes.triples()

    def together(row: Indices, n_rows: int) -> sparse.csr_array:
        marks = sparse.csr_array((np.ones(row.size), (row, expert)), (n_rows, n_experts))
        return sparse.csr_array(sparse.triu(marks.T @ marks, 1))

    met = together(case, n).tocoo()
    agreed = together(case * votes.n_classes + np.rint(vote).astype(np.intp), n * votes.n_classes)
    often = met.data >= -np.log(_BY_CHANCE) / _SHARE
    if not often.any():
        return np.arange(n_experts)
    one, other, meetings = met.row[often], met.col[often], met.data[often]
    differed = meetings - agreed[one, other]
    suspects = differed < _SHARE * meetings
    one, other, meetings, differed = (a[suspects] for a in (one, other, meetings, differed))
    alike = sum(
        share * np.einsum("pv,pv->p", tables[one, c], tables[other, c])
        for c, share in enumerate(shares)
    )
    copies = poisson.cdf(differed, _SHARE * meetings * (1 - alike)) < _BY_CHANCE
    links = sparse.coo_array((differed[copies] + 1, (one[copies], other[copies])), met.shape)
    return connected_components(links, directed=False)[1].astype(np.intp)

"""Experts who nearly copy each other: one tool under two names, or a reviewer who follows one."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import pdtr

from ...core.checks import Floats, Indices
from ...core.votes import Votes

# Copies disagree at most this share as often as independent experts with their records would.
# Experts who only find the same cases hard stay well above it.
_SHARE = 0.3
_BY_CHANCE = 1e-3
_ENOUGH_MEETINGS, _MOST_PAIRS_OF_VOTES = 500, 2 * 10**7


def families(votes: Votes, tables: Floats, shares: Floats) -> Indices:
    """A number for each expert, which near-copies share."""
    n, n_experts = votes.shape
    enough = min(_ENOUGH_MEETINGS * n_experts**2 + 1, _MOST_PAIRS_OF_VOTES)
    if (stride := int(np.square(votes.per_case, dtype=float).sum() // enough)) > 0:
        votes = votes.take(np.arange(0, n, stride + 1))
    case, expert, vote = votes.triples()

    starts, ones = np.append(0, np.cumsum(votes.per_case)), np.ones(case.size, np.float32)
    voters = sparse.csr_array((ones, expert, starts), votes.shape)
    met = (voters.T.tocsr() @ voters).tocoo()
    often = (met.data >= -np.log(_BY_CHANCE) / _SHARE) & (met.row < met.col)
    if not often.any():
        return np.arange(n_experts)
    answer = case * votes.n_classes + np.rint(vote).astype(np.intp)
    answers = sparse.csr_array((ones, (answer, expert)), (len(votes) * votes.n_classes, n_experts))
    agreed = answers.T.tocsr() @ answers
    one, other, meetings = met.row[often], met.col[often], met.data[often]
    differed = meetings - agreed[one, other]
    suspects = differed < _SHARE * meetings
    one, other, meetings, differed = (a[suspects] for a in (one, other, meetings, differed))
    alike = sum(
        share * np.einsum("pv,pv->p", tables[one, c], tables[other, c])
        for c, share in enumerate(shares)
    )
    copies = pdtr(differed, _SHARE * meetings * (1 - alike)) < _BY_CHANCE
    links = sparse.coo_array((differed[copies] + 1, (one[copies], other[copies])), met.shape)
    return connected_components(links, directed=False)[1].astype(np.intp)

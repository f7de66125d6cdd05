"""The design matrix A written out, for minibatches and for algorithms of the user's own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .checks import Flags, Floats, Indices
from .coding import Coding
from .members import Members


def entries_per_case(members: Members) -> float:
    """At least the mean number of entries in a case's rows, and what writing them out takes."""
    votes, regions = members.votes, members.membership
    speakers = votes.n_votes / len(votes) + members.n_others
    width = 1 if votes.n_classes == 2 else votes.n_classes
    return (speakers * max(regions.shares.size / len(votes), 1) + 1) * width


def written_out(
    members: Members,
    coding: Coding,
    scale: float,
    learns_intercept: bool,
    kept: Callable[[Indices], Flags] | None = None,
) -> Any:
    """A as a scipy CSR array: a row per case, or past two classes row i C + c.

    Given each vote's expert, ``kept`` says which votes to keep.
    """
    from scipy.sparse import csr_array

    n, (k, m), n_classes = len(members.votes), members.shape, coding.n_classes
    width = 1 if n_classes == 2 else n_classes
    case, member, u = _voices(members, coding, kept)
    voice, of_class = np.nonzero(u := u.reshape(-1, width))
    case, column, entry = case[voice], member[voice], scale * u[voice, of_class]
    row = case * width + of_class
    if k > 1:
        phi = members.membership.to_sparse()[case].tocoo()
        row, column = row[phi.row], column[phi.row] + phi.col.astype(np.intp) * m
        entry = entry[phi.row] * phi.data
    free = np.arange((n_classes - 1) * learns_intercept)
    row = np.append(row, np.add.outer(np.arange(n) * width, free + (width > 1)))
    column = np.append(column, np.tile(k * m + free, n))
    entry = np.append(entry, np.ones(n * free.size))
    return csr_array((entry, (row, column)), shape=(n * width, k * m + free.size))


def _voices(
    members: Members, coding: Coding, kept: Callable[[Indices], Flags] | None
) -> tuple[Indices, Indices, Floats]:
    """The case, the member and the u of everyone who speaks."""
    (n, n_experts), (case, expert, vote) = members.votes.shape, members.votes.triples()
    if kept is not None:
        heard = kept(expert)
        case, expert, vote = case[heard], expert[heard], vote[heard]
    return (
        np.append(case, np.tile(np.arange(n), members.n_others)),
        np.append(expert, np.repeat(n_experts + np.arange(members.n_others), n)),
        np.concatenate([coding.of_votes(expert, vote), *members.others(coding)]),
    )

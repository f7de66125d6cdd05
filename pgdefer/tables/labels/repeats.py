"""One vote for a (task, worker) pair that has several."""

import numpy as np

from ...core.checks import Floats, Indices
from ...core.votes import Votes
from ..cells.source import Source
from ..cells.spelling import counted


def one_vote_each(
    source: Source,
    case: Indices,
    worker: Indices,
    vote: np.ndarray,
    shape: tuple[int, int],
    n_classes: int,
) -> Votes:
    """With millions of votes, fresh memory costs more than arithmetic, so this works in place."""
    bits = shape[1].bit_length()
    cell = np.left_shift(case, bits, dtype=np.intp)
    cell |= worker
    if (cell[1:] <= cell[:-1]).any():
        cell, vote = _sorted(cell, vote)
    per_case = np.diff(np.searchsorted(cell, np.arange(shape[0] + 1) << bits))
    worker = cell.astype(np.int32)
    worker &= 2**bits - 1
    if (again := np.flatnonzero(cell[1:] == cell[:-1]) + 1).size:
        firsts, merged = _merged(source, cell, vote, again, n_classes)
        tied, kept = np.isnan(merged), np.ones(cell.size, bool)
        gone = np.sort(np.append(again, firsts[tied]))
        kept[gone] = False
        np.subtract.at(per_case, cell[gone] >> bits, 1)
        worker, vote = worker[kept], vote[kept]
        if (merged[~tied] % 1).any():  # The means need floats, which take the place of the cells.
            vote = np.positive(vote, out=cell.view(float)[: vote.size])
        vote[firsts[~tied] - np.searchsorted(gone, firsts[~tied])] = merged[~tied]
    return Votes._from_sorted(per_case, worker, vote, shape[1], n_classes)


def _sorted(cell: Indices, vote: np.ndarray) -> tuple[Indices, np.ndarray]:
    """By cell and then by vote."""
    bits = int(vote.max()).bit_length()
    if vote.dtype.kind == "f" or int(cell.max()) >> (62 - bits):
        order = np.lexsort((vote, cell))
        return cell[order], vote[order]
    cell <<= bits  # Sorting one array of numbers is several times as fast as finding an order.
    cell |= vote
    cell.sort()
    vote = cell.astype(np.int16)
    vote &= 2**bits - 1
    cell >>= bits
    return cell, vote


def _merged(
    source: Source, cell: Indices, vote: np.ndarray, again: Indices, n_classes: int
) -> tuple[Indices, Floats]:
    """Each repeated pair's first row, and its mean, or past two classes its commonest answer."""
    rows = np.union1d(again - 1, again)
    pairs, answers = cell[rows], vote[rows].astype(float)
    starts = np.flatnonzero(np.diff(pairs, prepend=-1))
    sizes = np.diff(starts, append=rows.size)
    split = answers[starts] < answers[starts + sizes - 1]
    if n_classes == 2:
        merged = np.where(split, np.add.reduceat(answers, starts) / sizes, answers[starts])
        outcome = "their mean"
    else:
        runs = np.union1d(starts, np.flatnonzero(np.diff(answers, prepend=-1)))
        lengths, firsts = np.diff(runs, append=rows.size), np.searchsorted(runs, starts)
        most = np.repeat(np.maximum.reduceat(lengths, firsts), np.diff(firsts, append=runs.size))
        tied = np.add.reduceat(lengths == most, firsts, dtype=np.intp) > 1
        merged = np.where(tied, np.nan, np.add.reduceat((lengths == most) * answers[runs], firsts))
        outcome = f"the commonest, and the {tied.sum():,} with a tie got no vote"
    source.note(
        f"merged {counted(starts.size, 'repeated (task, worker) pair')} into one vote each; the "
        f"{split.sum():,} whose answers differ got {outcome}."
    )
    return rows[starts], merged

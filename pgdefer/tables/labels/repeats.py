"""One vote for a (task, worker) pair that has several."""

import numpy as np

from ...core.checks import Floats, Indices
from ..cells.source import Source
from ..cells.spelling import counted


def sorted_votes(cell: Indices, vote: np.ndarray) -> tuple[Indices, np.ndarray]:
    """By cell and then by vote."""
    bits = int(vote.max()).bit_length()
    if vote.dtype.kind == "f" or int(cell.max()) >> (62 - bits):
        order = np.lexsort((vote, cell))
        return cell[order], vote[order]
    cell <<= bits  # Sorting one array of numbers is several times as fast as finding an order.
    cell |= vote
    cell.sort()
    vote = cell.astype(np.int16) & (2**bits - 1)
    cell >>= bits
    return cell, vote


def merged(
    source: Source, cell: Indices, vote: np.ndarray, n_classes: int
) -> tuple[Indices, Floats]:
    """A repeated pair gets its mean, or with more classes its commonest answer, if it has one."""
    again = np.flatnonzero(cell[1:] == cell[:-1]) + 1
    if not again.size:
        return cell, vote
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
    kept = np.ones(cell.size, bool)
    kept[again] = False
    kept[rows[starts][np.isnan(merged)]] = False
    if n_classes == 2 and split.any() and vote.dtype.kind != "f":
        vote = vote.astype(float)
    vote[rows[starts]] = np.nan_to_num(merged)
    return cell[kept], vote[kept]

"""From decoded cells to one vote for each case and expert."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.checks import Floats, Indices
from ..core.votes import Votes
from .ballots import Ballots
from .sheet import Sheet
from .spelling import counted


def tally(
    ballots: Ballots, said: Floats, ids: pa.StringArray, n_classes: int
) -> tuple[Votes, list[str]]:
    """The votes, and the names of the unknown workers, whose columns follow the experts'.

    ``said`` is the vote that each distinct value stands for. No result depends on the rows' order.
    """
    cells, case, worker = ballots.cells, ballots.case, ballots.worker
    if case is None:
        return Votes.from_matrix(said[cells.codes.T], n_classes=n_classes), []
    if worker is None:
        worker, row = np.nonzero(~np.isnan(said)[cells.codes])
        case, vote = case[row], said[cells.codes[worker, row]]
    else:
        vote = said.take(cells.codes[0])
        if np.isnan(said).any():
            cast = ~np.isnan(vote)
            cells.note_rows(~cast, "skipped {} with no vote")
            case, worker, vote = case[cast], worker[cast], vote[cast]
    width, anonymous = len(ballots.experts), []
    if worker.min(initial=0) < 0:
        unknown = worker < 0
        seats = _seats(case[unknown], vote[unknown], ids)
        anonymous = [f"(unknown {seat + 1})" for seat in range(seats.max() + 1)]
        worker = worker.copy()
        worker[unknown] = width + seats
        cells.sheet.note(
            f"counted {counted(seats.size, 'vote')} with no worker as unknown workers'"
            + ("." if width else "; --worker names the column of workers.")
        )
    shape = len(ids), width + len(anonymous)
    cell = case * shape[1]
    cell += worker
    if (cell[1:] <= cell[:-1]).any():
        cell, vote = _merged(cells.sheet, *_sorted(cell, vote, said), n_classes)
        case = cell // shape[1]
        worker = cell - case * shape[1]
    return Votes.from_triples(case, worker, vote, shape, n_classes=n_classes), anonymous


def _seats(case: Indices, vote: Floats, ids: pa.StringArray) -> Indices:
    """A different number, from 0 up, for each vote on a case.

    The sorted votes are rotated by a hash of the id, or the first seat would lean to low classes.
    """
    order = np.lexsort((vote, case))
    tasks, starts, sizes = np.unique(case[order], return_index=True, return_counts=True)
    turns = pd.util.hash_array(ids.take(tasks).to_numpy(zero_copy_only=False)) >> np.uint64(33)
    seats = np.empty_like(case)
    shifts = np.repeat(turns.astype(np.intp) - starts, sizes)
    seats[order] = (np.arange(case.size) + shifts) % np.repeat(sizes, sizes)
    return seats


def _sorted(cell: Indices, vote: Floats, said: Floats) -> tuple[Indices, Floats]:
    """By cell and then by vote."""
    bits = int(np.nanmax(said)).bit_length()
    if (said % 1 > 0).any() or int(cell.max()) >> (62 - bits):
        order = np.lexsort((vote, cell))
        return cell[order], vote[order]
    cell <<= bits  # Sorting one array of numbers is several times as fast as finding an order.
    cell |= vote.astype(np.int16)
    cell.sort()
    vote = (cell & (2**bits - 1)).astype(float)
    cell >>= bits
    return cell, vote


def _merged(sheet: Sheet, cell: Indices, vote: Floats, n_classes: int) -> tuple[Indices, Floats]:
    """A repeated pair gets its mean, or with more classes its commonest answer, if it has one."""
    again = np.flatnonzero(cell[1:] == cell[:-1]) + 1
    if not again.size:
        return cell, vote
    rows = np.union1d(again - 1, again)
    pairs, answers = cell[rows], vote[rows]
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
    sheet.note(
        f"merged {counted(starts.size, 'repeated (task, worker) pair')} into one vote each; the "
        f"{split.sum():,} whose answers differ got {outcome}."
    )
    vote[rows[starts]] = merged
    return np.delete(cell, again), np.delete(vote, again)

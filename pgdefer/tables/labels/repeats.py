"""From decoded cells to one vote for each case and expert."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ...core.checks import Floats, Indices
from ...core.votes import Votes
from ..cells.spelling import counted
from ..layout.ballots import VoteCells
from ..layout.sheet import Sheet


def tally(
    ballots: VoteCells, said: Floats, ids: pa.StringArray, n_classes: int
) -> tuple[Votes, list[str]]:
    """The votes, and the names of the unknown workers, whose columns follow the experts'.

    ``said`` is the vote that each distinct value stands for. No result depends on the rows' order.
    """
    cells, case, worker = ballots.cells, ballots.case, ballots.worker
    if case is None:
        return Votes.from_matrix(said[cells.codes.T], n_classes=n_classes), []
    cast = ~np.isnan(said)
    if not (said[cast] % 1).any():
        said = np.where(cast, said, 0).astype(np.int16)
    if worker is None:
        worker, row = np.nonzero(cast[cells.codes])
        case, vote = case[row], said[cells.codes[worker, row]]
    else:
        vote = said[cells.codes[0]]
        if not cast.all():
            rows = cast[cells.codes[0]]
            cells.note_rows(~rows, "skipped {} with no vote")
            case, worker, vote = case[rows], worker[rows], vote[rows]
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
    cell = np.multiply(case, shape[1], dtype=np.intp)
    cell += worker
    if (cell[1:] <= cell[:-1]).any():
        cell, vote = _merged(cells.sheet, *_sorted(cell, vote), n_classes)
        case, worker = np.divmod(cell, shape[1], out=(np.empty_like(cell), cell))
    return Votes.from_triples(case, worker, vote, shape, n_classes=n_classes), anonymous


def _seats(case: Indices, vote: np.ndarray, ids: pa.StringArray) -> Indices:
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


def _sorted(cell: Indices, vote: np.ndarray) -> tuple[Indices, np.ndarray]:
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


def _merged(
    sheet: Sheet, cell: Indices, vote: np.ndarray, n_classes: int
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
    sheet.note(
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

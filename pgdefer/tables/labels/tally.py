"""From decoded cells to one vote for each case and expert. The order of the rows never matters."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ...core.checks import MAX_EVIDENCE, Floats, Indices, check_limit
from ...core.votes import Votes
from ..cells.spelling import counted
from .ballots import VoteCells
from .classes import Classes
from .probabilities import places_of
from .repeats import one_vote_each

ALONE = "no case has two votes, so the workers cannot be compared with one another"
UNKNOWN = re.compile(r"\(unknown \d+\)")


class Tally(NamedTuple):
    """``experts`` name the columns of ``votes``. ``probabilities`` is as in `Table`."""

    votes: Votes
    experts: list[Any]
    probabilities: dict[Any, Floats] | None


def tally(ballots: VoteCells, said: Floats, ids: pa.Array, classes: Classes) -> Tally:
    """``said`` is the vote that each distinct value stands for. Unknown workers come last."""
    cells, n_classes, experts = ballots.cells, len(classes.names), list(ballots.experts)
    if ballots.case is None and not ballots.distributions:
        return Tally(Votes.from_matrix(said[cells.codes.T], n_classes=n_classes), experts, None)
    about, by, stated, probabilities = _distributions(ballots, len(ids), classes)
    case, worker, vote = _cast(ballots, said, about * (len(experts) + 1) + by)
    if about.size:
        case, worker, vote = np.append(case, about), np.append(worker, by), np.append(vote, stated)
    if worker.min(initial=0) < 0:
        unknown = worker < 0
        seats = _seats(case[unknown], vote[unknown], ids)
        cells.source.note(
            f"counted {counted(seats.size, 'vote')} with no worker as unknown workers'"
            + ("." if experts else "; --worker names the column of workers.")
        )
        worker = worker.copy()
        worker[unknown] = len(experts) + seats
        experts += [f"(unknown {seat + 1})" for seat in range(seats.max() + 1)]
    votes = one_vote_each(cells.source, case, worker, vote, (len(ids), len(experts)), n_classes)
    return Tally(votes, experts, probabilities)


def combined(first: Any, second: Any) -> tuple[Tally, int]:
    """Two tallies of the same cases as one, and the number of votes that the second replaces."""
    experts = list(dict.fromkeys([*first.experts, *second.experts]))
    place = {name: number for number, name in enumerate(experts)}
    shape, cells, votes = (len(second.votes), len(experts)), [], []
    for part in first, second:
        case, expert, vote = part.votes.triples()
        seats = np.array([place[name] for name in part.experts], np.intp)
        cells.append(case * len(experts) + seats[expert])
        votes.append(vote)
    kept = ~np.isin(*cells)
    case, expert = np.divmod(np.append(cells[0][kept], cells[1]), max(len(experts), 1))
    vote, n_classes = np.append(votes[0][kept], votes[1]), first.votes.n_classes
    probabilities = dict(second.probabilities or {})
    for name, earlier in (first.probabilities or {}).items():
        stays = np.ones((shape[0], 1), bool)
        stays[cells[1][cells[1] % len(experts) == place[name]] // len(experts)] = False
        probabilities[name] = np.where(stays, earlier, probabilities.get(name, np.nan))
    whole = Votes.from_triples(case, expert, vote, shape, n_classes=n_classes)
    return Tally(whole, experts, probabilities or None), int(np.count_nonzero(~kept))


def _cast(ballots: VoteCells, said: Floats, taken: Indices) -> tuple[Indices, Indices, np.ndarray]:
    """The (case, worker, vote) of each cell with a vote, but for the pairs already ``taken``."""
    cells, case, worker = ballots.cells, ballots.case, ballots.worker
    cast = ~np.isnan(said)
    if not (said[cast] % 1).any():
        said = np.where(cast, said, 0).astype(np.int16)
    if worker is None or case is None:
        worker, row = np.nonzero(cast[cells.codes])
        case, codes = row if case is None else case[row], cells.codes[worker, row]
    else:
        codes = cells.codes[0]
    if not taken.size and (cast.all() or ballots.worker is None):
        return case, worker, said[codes]
    free = ~np.isin(case.astype(np.intp) * (len(ballots.experts) + 1) + worker, taken)
    cells.note_rows(free & ~cast[codes], "skipped {} with no vote")
    rows = free & cast[codes]
    return case[rows], worker[rows], said[codes[rows]]


def _distributions(
    ballots: VoteCells, n_cases: int, classes: Classes
) -> tuple[Indices, Indices, Floats, dict[Any, Floats] | None]:
    """The (case, worker, vote) of each distribution, and the probabilities that a vote loses."""
    parts, n_classes = ballots.distributions, len(classes.names)
    if not parts:
        return np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0), None
    shares = np.vstack(
        [p.shares[:, np.argsort(places_of(p.source, p.columns, classes.names))] for p in parts]
    )
    case, worker = np.hstack([[p.case, p.worker] for p in parts]).astype(np.intp)
    pair = np.where(worker < 0, -1 - np.arange(case.size), worker * n_cases + case)
    _, first, own, sizes = np.unique(
        pair, return_index=True, return_inverse=True, return_counts=True
    )
    if repeats := np.count_nonzero(sizes > 1):
        ballots.cells.source.note(
            f"merged {counted(repeats, 'repeated (task, worker) pair')} into the mean of their "
            "answers."
        )
        np.add.at(total := np.zeros((first.size, n_classes)), own, shares)
        case, worker, shares = case[first], worker[first], total / sizes[:, None]
    if n_classes == 2:
        return case, worker, shares[:, 1].clip(0, 1), None
    soft = np.unique(worker[(worker >= 0) & (shares.max(axis=1) < 1)])
    check_limit(soft.size * n_cases * n_classes, MAX_EVIDENCE, "probabilities of experts")
    tables, rows = np.full((soft.size, n_cases, n_classes), np.nan), np.isin(worker, soft)
    tables[np.searchsorted(soft, worker[rows]), case[rows]] = shares[rows]
    found = {ballots.experts[j]: table for j, table in zip(soft, tables, strict=True)}
    return case, worker, shares.argmax(axis=1).astype(float), found or None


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

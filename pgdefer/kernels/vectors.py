"""The members of a many-class pass who give whole vectors, or whose weight depends on the case.

A block of cases lists them once, for the way there and back. Vectors are read `LANES` classes at a
time. What is read past a vector's end is never used, or meets a probability of 0.
"""

from typing import Any, NamedTuple

import numpy as np

from .compiler import compiled
from .listed import Listed
from .machine import (
    LANES,
    add_lanes,
    add_pair,
    inner,
    load,
    minus,
    plus,
    spread,
    store,
    times,
    total,
    uint64,
)
from .regions import Gate

BLOCK = 64
PITCH = BLOCK + 8  # from one class's scores to the next's; a power of two would thrash the cache


class Vectors(NamedTuple):
    """``table`` and ``offset`` are flat, and end in spare lanes."""

    table: np.ndarray  # the evidence (experts, C, C) if any, then the signals (n, signals, C)
    evidence_size: int
    n_signals: int  # the classifier is the last
    most_members: int  # that any case has
    offset: np.ndarray  # (n, C), or empty


class Lists(NamedTuple):
    bounds: np.ndarray  # case t's points begin at 2 t, its vectors at 2 t + 1, and end at 2 t + 2
    members: np.ndarray
    rows: np.ndarray  # a point's class, or where a vector begins in the table
    says: np.ndarray  # scale * D, and on the way back the first derivative in it
    bends: np.ndarray
    by_case: np.ndarray  # (cases, classes in whole lanes) partial scores, and then probabilities


@compiled()
def new_lists(others: Vectors, listed: Listed, n_classes: int) -> Lists:
    room = min(BLOCK * others.most_members, listed.entries.size + BLOCK * others.n_signals)
    return Lists(
        np.empty(2 * BLOCK + 1, np.uint64),
        np.empty(room, np.uint64),
        np.empty(room, np.uint64),
        np.empty(room),
        np.empty(room),
        np.empty((BLOCK, n_classes + -n_classes % LANES)),
    )


@inner({"contract"})
def enlist(
    sizes: Any,
    listed: Listed,
    others: Vectors,
    gate: Gate | None,
    weights: np.ndarray,
    cases: np.ndarray,
    with_votes: bool,
    lists: Lists,
) -> None:
    """List each case's members, with their say on it."""
    bounds, members, rows, says = lists.bounds, lists.members, lists.rows, lists.says
    bits, mask, m = uint64(sizes.bits), uint64((1 << sizes.bits) - 1), uint64(sizes.n_members)
    n_classes, n_signals = uint64(sizes.n_classes), uint64(others.n_signals)
    per_answer = n_classes if others.evidence_size else uint64(1)
    per_member = n_classes * n_classes if others.evidence_size else uint64(0)
    bounds[0] = at = uint64(0)
    for t in range(cases.size):
        case, first = cases[t], at
        if with_votes:
            for e in range(listed.starts[case], listed.starts[case + uint64(1)]):
                member, answer = listed.entries[e] >> bits, listed.entries[e] & mask
                members[at], rows[at] = member, member * per_member + answer * per_answer
                says[at] = weights[member] if gate is None else 0.0
                at += uint64(1)
        bounds[2 * t + 1] = first if others.evidence_size else at
        for signal in range(n_signals):
            members[at] = m - n_signals + signal
            rows[at] = uint64(others.evidence_size) + (case * n_signals + signal) * n_classes
            says[at] = weights[members[at]] if gate is None else 0.0
            at += uint64(1)
        bounds[2 * t + 2] = at
        if gate is not None:
            for v in range(gate.starts[case], gate.starts[case + uint64(1)]):
                corner, shares = gate.bands[v] * m, load(gate.shares, v * uint64(LANES))
                for e in range(first, at):
                    own = load(weights, (corner + members[e]) * uint64(LANES))
                    says[e] += total(times(shares, own))


@inner({"contract"})
def gather(
    n_classes: int,
    others: Vectors,
    lists: Lists,
    cases: np.ndarray,
    with_offset: bool,
    scores: np.ndarray,
) -> None:
    """Add the listed members, and the offset, to a flat (classes, PITCH) of scores."""
    bounds, rows, says, by_case = lists.bounds, lists.rows, lists.says, lists.by_case
    with_offset = with_offset and others.offset.size > 0
    for c in range(0, n_classes, LANES):
        table, offset = others.table[c:], others.offset[c:]
        for t in range(cases.size):
            part = load(offset, cases[t] * uint64(n_classes)) if with_offset else spread(0.0)
            for e in range(bounds[2 * t + 1], bounds[2 * t + 2]):
                part = plus(part, times(spread(says[e]), load(table, rows[e])))
            store(by_case[t], c, part)
    for c in range(uint64(n_classes)):
        row = scores[c * uint64(PITCH) :]
        for t in range(uint64(cases.size)):
            row[t] += by_case[t, c]
    for t in range(cases.size):
        for e in range(bounds[2 * t], bounds[2 * t + 1]):
            scores[rows[e] * uint64(PITCH) + uint64(t)] += says[e]


@inner()
def transpose(n_classes: int, count: int, shares: np.ndarray, lists: Lists) -> None:
    """Lay the probabilities out case by case."""
    for c in range(uint64(lists.by_case.shape[1])):
        row, real = shares[c * uint64(PITCH) :], c < uint64(n_classes)
        for t in range(uint64(count)):
            lists.by_case[t, c] = row[t] if real else 0.0


@inner({"contract"})
def differentiate(
    others: Vectors,
    lists: Lists,
    cases: np.ndarray,
    labels: np.ndarray,
    q: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """The derivatives in each member's say: the mean and the variance of u - u_label."""
    bounds, rows, slopes, bends, table = (
        lists.bounds,
        lists.rows,
        lists.says,
        lists.bends,
        others.table,
    )
    width, lanes = uint64(lists.by_case.shape[1]), uint64(LANES)
    for t in range(cases.size):
        for e in range(bounds[2 * t], bounds[2 * t + 1]):
            at = rows[e] * uint64(2 * PITCH) + uint64(2 * t)
            slopes[e], bends[e] = pairs[at], pairs[at + uint64(1)]
        shares, own, weight = lists.by_case[t], table[labels[cases[t]] :], q[cases[t]]
        leading = load(shares, 0)
        for e in range(bounds[2 * t + 1], bounds[2 * t + 2]):
            base = spread(own[rows[e]])
            u, c = minus(load(table, rows[e]), base), lanes
            means = times(leading, u)
            squares = times(means, u)
            while c < width:
                u = minus(load(table, rows[e] + c), base)
                part = times(load(shares, c), u)
                means, squares, c = plus(means, part), plus(squares, times(part, u)), c + lanes
            mean = total(means)
            variance = total(squares) - mean * mean
            slopes[e] = weight * mean
            bends[e] = weight * (variance if variance > 0 else 0.0)


@inner({"contract"})
def scatter(
    gate: Gate | None,
    weights: np.ndarray,
    m: int,
    lists: Lists,
    cases: np.ndarray,
    tally: np.ndarray,
    per_visit: np.ndarray,
) -> None:
    """Add the listed derivatives to those by region and member."""
    bounds, members, slopes, bends = lists.bounds, lists.members, lists.says, lists.bends
    if gate is None:
        for e in range(bounds[2 * cases.size]):
            add_pair(tally, members[e], slopes[e], bends[e])
    if gate is not None:
        lanes = uint64(LANES)
        for t in range(cases.size):
            for v in range(gate.starts[cases[t]], gate.starts[cases[t] + uint64(1)]):
                corner, shares = gate.bands[v] * uint64(m), load(gate.shares, v * lanes)
                squares, pull = times(shares, shares), spread(0.0)
                for e in range(bounds[2 * t], bounds[2 * t + 2]):
                    slope, member = spread(slopes[e]), corner + members[e]
                    add_lanes(tally, member, times(shares, slope), times(squares, spread(bends[e])))
                    if per_visit.size:
                        pull = plus(pull, times(slope, load(weights, member * lanes)))
                if per_visit.size:
                    store(per_visit, v * lanes, pull)

"""One fused pass over votes of many classes: scores, log-loss, gradient and the Hessian's diagonal.

Under the identity table a vote is a *point*: it adds its weight to one score, and reads one
probability back. Any other member gives a vector over the classes, which is read `LANES` at a time.
A block's scores are padded to whole lanes with -inf, so a read past a vector's end does no harm.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from . import passes
from .compiler import VECTORISED, compiled
from .elementary import exp_below_zero, log_above_one
from .machine import (
    LANES,
    add_pair,
    inner,
    larger,
    largest,
    load,
    minus,
    plus,
    spread,
    store,
    times,
    total,
)
from .passes import GRADIENT, GRAM, LOSS, SCORE, WINDOW

BLOCK = 64


class Arrays(NamedTuple):
    """The design, implicitly. ``vectors`` and ``offset`` are flat, and end in spare lanes."""

    starts: np.ndarray  # (n + 1,) where each case's votes begin
    entries: np.ndarray  # expert << bits | answer
    by_length: np.ndarray  # each window's cases, from the fewest votes to the most
    bits: int
    vectors: np.ndarray  # the evidence (experts, C, C) if any, then the signals (n, signals, C)
    evidence_size: int
    n_signals: int  # the classifier is the last
    offset: np.ndarray  # (n, C), or empty
    most_members: int  # that any case has
    n_classes: int
    scale: float
    n_members: int
    n_regions: int
    visit_starts: np.ndarray  # (n + 1,); a visit is one non-zero membership of a case
    visit_regions: np.ndarray
    visit_shares: np.ndarray


class Block(NamedTuple):
    """Room to work on a few cases."""

    weights: np.ndarray  # scale * W
    intercepts: np.ndarray  # padded
    cases: np.ndarray
    scores: np.ndarray  # flat (cases, padded classes); they become the probabilities
    per_case: np.ndarray  # (3, cases)
    ends: np.ndarray  # of each case's run in the next three, after a 0
    members: np.ndarray
    rows: np.ndarray  # a point's class, or where a vector begins
    values: np.ndarray  # (2, listed)


@compiled()
def new_block(design: Arrays, x: np.ndarray) -> Block:
    n_weights, width = (
        design.n_regions * design.n_members,
        design.n_classes + -design.n_classes % LANES,
    )
    weights, intercepts = np.empty(n_weights), np.empty(width)
    for j in range(n_weights):
        weights[j] = design.scale * x[j]
    for c in range(width):
        learnt = c > 0 and n_weights + c <= x.size
        intercepts[c] = x[n_weights + c - 1] if learnt else 0.0 if c < design.n_classes else -np.inf
    listed = min(BLOCK * design.most_members, design.entries.size + BLOCK * design.n_signals)
    return Block(
        weights,
        intercepts,
        np.empty(BLOCK, np.uint64),
        np.empty(BLOCK * width),
        np.empty((3, BLOCK)),
        np.empty(BLOCK + 1, np.uint64),
        np.empty(listed, np.uint64),
        np.empty(listed, np.uint64),
        np.empty((2, listed)),
    )


@inner()
def _add_points(design: Arrays, block: Block, count: int) -> None:
    """Add votes that need no list: points in one region. Cases take turns, so no add waits."""
    starts, entries, cases, firsts = design.starts, design.entries, block.cases, block.ends
    scores, weights, width = block.scores, block.weights, uint64(block.intercepts.size)
    bits, mask, shortest = uint64(design.bits), uint64((1 << design.bits) - 1), uint64(entries.size)
    for t in range(uint64(count)):
        firsts[t] = starts[cases[t]]
        shortest = min(shortest, starts[cases[t] + uint64(1)] - firsts[t])
    for turn in range(shortest):
        for t in range(uint64(count)):
            entry = entries[firsts[t] + turn]
            scores[t * width + (entry & mask)] += weights[entry >> bits]
    for t in range(uint64(count)):
        for e in range(firsts[t] + shortest, starts[cases[t] + uint64(1)]):
            scores[t * width + (entries[e] & mask)] += weights[entries[e] >> bits]


@inner()
def _list_members(design: Arrays, block: Block, count: int, with_votes: bool) -> None:
    """List each case's members, with their weight D for it in ``values[0]``."""
    starts, entries, members, rows = design.starts, design.entries, block.members, block.rows
    bits, mask = uint64(design.bits), uint64((1 << design.bits) - 1)
    n_classes, n_signals = uint64(design.n_classes), uint64(design.n_signals)
    per_answer = n_classes if design.evidence_size else uint64(1)
    per_member = n_classes * n_classes if design.evidence_size else uint64(0)
    says, weights, at = block.values[0], block.weights, uint64(0)
    block.ends[0] = 0
    for t in range(count):
        case, first = block.cases[t], at
        if with_votes:
            for e in range(starts[case], starts[case + uint64(1)]):
                member = entries[e] >> bits
                members[at], says[at] = member, weights[member]
                rows[at] = member * per_member + (entries[e] & mask) * per_answer
                at += uint64(1)
        for signal in range(n_signals):
            members[at] = uint64(design.n_members) - n_signals + signal
            rows[at] = uint64(design.evidence_size) + (case * n_signals + signal) * n_classes
            says[at] = weights[members[at]]
            at += uint64(1)
        block.ends[t + 1] = at
        if design.n_regions > 1:
            visits = (
                uint64(design.visit_starts[case]),
                uint64(design.visit_starts[case + uint64(1)]),
            )
            for e in range(first, at):
                say = 0.0
                for v in range(*visits):
                    j = design.visit_regions[v] * uint64(design.n_members) + members[e]
                    say += design.visit_shares[v] * weights[j]
                says[e] = say


@inner()
def first_vector(design: Arrays, block: Block, t: int) -> int:
    """Where the points in case t's list end."""
    return block.ends[t] if design.evidence_size else block.ends[t + 1] - uint64(design.n_signals)


@inner()
def score(design: Arrays, block: Block, count: int, with_offset: bool, list_votes: bool) -> None:
    """Fill the block's scores, and its lists."""
    scores, rows, says, vectors = block.scores, block.rows, block.values[0], design.vectors
    width = uint64(block.intercepts.size)
    for t in range(uint64(count)):
        corner = block.cases[t] * uint64(design.n_classes)
        for c in range(uint64(0), width, uint64(LANES)):
            base = load(block.intercepts, c)
            if with_offset:
                base = plus(base, load(design.offset, corner + c))
            store(scores, t * width + c, base)
    if not list_votes:
        _add_points(design, block, count)
        if not design.n_signals:
            return
    _list_members(design, block, count, list_votes)
    for t in range(count):
        middle, corner = first_vector(design, block, t), uint64(t) * width
        for c in range(uint64(0), width, uint64(LANES)):
            part = load(scores, corner + c)
            for e in range(middle, block.ends[t + 1]):
                part = plus(part, times(spread(says[e]), load(vectors, rows[e] + c)))
            store(scores, corner + c, part)
        for e in range(block.ends[t], middle):
            scores[corner + rows[e]] += says[e]


@inner({"contract"})
def normalise(block: Block, count: int) -> None:
    """Turn the scores into probabilities, and put each logsumexp in two parts in ``per_case``."""
    scores, width = block.scores, uint64(block.intercepts.size)
    tops, logs, factors = block.per_case[0], block.per_case[1], block.per_case[2]
    for t in range(uint64(count)):
        lanes = load(scores, t * width)
        for c in range(t * width + uint64(LANES), t * width + width, uint64(LANES)):
            lanes = larger(lanes, load(scores, c))
        tops[t] = top = largest(lanes)
        for c in range(t * width, t * width + width, uint64(LANES)):
            store(scores, c, minus(load(scores, c), spread(top)))
    for c in range(uint64(count) * width):
        scores[c] = exp_below_zero(scores[c])
    for t in range(uint64(count)):
        lanes = spread(0.0)
        for c in range(t * width, t * width + width, uint64(LANES)):
            lanes = plus(lanes, load(scores, c))
        logs[t] = total(lanes)
    for t in range(uint64(count)):
        factors[t], logs[t] = 1.0 / logs[t], log_above_one(logs[t])
    for t in range(uint64(count)):
        factor = spread(factors[t])
        for c in range(t * width, t * width + width, uint64(LANES)):
            store(scores, c, times(load(scores, c), factor))


@inner()
def _centre(design: Arrays, block: Block, labels: np.ndarray, count: int) -> None:
    """For ``GRAM``: the "probabilities" whose residuals are (I - 11' / C) scores / 2."""
    width, n_classes = block.intercepts.size, design.n_classes
    for t in range(count):
        scores, mean = block.scores[t * width :], 0.0
        for c in range(n_classes):
            mean += scores[c] / n_classes
        for c in range(width):
            scores[c] = 0.5 * (scores[c] - mean) if c < n_classes else 0.0
        scores[labels[block.cases[t]]] += 1.0


@inner({"contract"})
def _scatter(
    design: Arrays,
    block: Block,
    labels: np.ndarray,
    weights: np.ndarray,
    count: int,
    list_votes: bool,
    tally: np.ndarray,
    per_visit: np.ndarray,
) -> None:
    """Add each member's derivatives to the tally: mean u - u_label, and the variance of u."""
    shares, rows, members, vectors = block.scores, block.rows, block.members, design.vectors
    bits, mask = uint64(design.bits), uint64((1 << design.bits) - 1)
    starts, entries, width = design.starts, design.entries, uint64(block.intercepts.size)
    slopes, bends, gated = block.values[0], block.values[1], design.n_regions > 1
    for t in range(count):
        case, corner = block.cases[t], uint64(t) * width
        label, q = uint64(labels[case]), weights[case]
        if not list_votes:
            own = shares[corner + label]
            shares[corner + label] = own - 1.0  # and then p (1 - p) = |r| (1 - |r|) for every class
            for e in range(starts[case], starts[case + uint64(1)]):
                residual = shares[corner + (entries[e] & mask)]
                size = abs(residual)
                add_pair(tally, entries[e] >> bits, q * residual, q * (size - size * size))
            shares[corner + label] = own
            if not design.n_signals:
                continue
        first, middle, end = block.ends[t], first_vector(design, block, t), block.ends[t + 1]
        for e in range(first, middle):
            share = shares[corner + rows[e]]
            slopes[e], bends[e] = q * (share - (rows[e] == label)), q * share * (1.0 - share)
        for e in range(middle, end):
            means = squares = spread(0.0)
            for c in range(uint64(0), width, uint64(LANES)):
                u = load(vectors, rows[e] + c)
                part = times(load(shares, corner + c), u)
                means, squares = plus(means, part), plus(squares, times(part, u))
            mean = total(means)
            slope = q * (mean - vectors[rows[e] + label])
            bend = q * max(total(squares) - mean * mean, 0.0)
            if gated:
                slopes[e], bends[e] = slope, bend
            else:
                add_pair(tally, members[e], slope, bend)
        if gated:
            for v in range(design.visit_starts[case], design.visit_starts[case + uint64(1)]):
                base, share = (
                    design.visit_regions[v] * uint64(design.n_members),
                    design.visit_shares[v],
                )
                for e in range(first, end):
                    add_pair(tally, base + members[e], share * slopes[e], share * share * bends[e])
                if per_visit.size:
                    pull = 0.0
                    for e in range(first, end):
                        pull += block.weights[base + members[e]] * slopes[e]
                    per_visit[v] = pull


@inner()
def _scatter_intercepts(
    block: Block, labels: np.ndarray, weights: np.ndarray, count: int, sums: np.ndarray
) -> None:
    """Add to ``sums`` the first derivative in each class, and after those the second."""
    width = uint64(block.intercepts.size)
    for c in range(uint64(0), width, uint64(LANES)):
        slopes = bends = spread(0.0)
        for t in range(uint64(count)):
            shares = load(block.scores, t * width + c)
            part = times(spread(weights[block.cases[t]]), shares)
            slopes, bends = plus(slopes, part), plus(bends, minus(part, times(part, shares)))
        store(sums, c, plus(load(sums, c), slopes))
        store(sums, width + c, plus(load(sums, width + c), bends))
    for t in range(count):
        sums[uint64(labels[block.cases[t]])] -= weights[block.cases[t]]


@inner(VECTORISED)
def _report(
    design: Arrays,
    block: Block,
    labels: np.ndarray,
    weights: np.ndarray,
    count: int,
    mode: int,
    per_case: np.ndarray,
) -> None:
    """Write out the block's scores, curvatures (summed over classes), or both derivatives."""
    n_classes = design.n_classes
    for t in range(count):
        case, values = np.int64(block.cases[t]), block.scores[t * block.intercepts.size :]
        if mode == SCORE:
            for c in range(n_classes):
                per_case[0, case * n_classes + c] = values[c]
        elif mode == GRADIENT:
            for c in range(n_classes):
                per_case[0, case * n_classes + c] = weights[case] * (
                    values[c] - (c == labels[case])
                )
                per_case[1, case * n_classes + c] = weights[case] * values[c] * (1.0 - values[c])
        else:
            variance = 0.0
            for c in range(uint64(n_classes)):
                variance += values[c] * (1.0 - values[c])
            per_case[0, case] = weights[case] * variance


@compiled()
def sweep(
    design: Arrays,
    labels: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    _fixed_intercept: float,
    mode: int,
    stride: int,
    sums: np.ndarray,
    per_case: np.ndarray,
    per_visit: np.ndarray,
    counters: np.ndarray,
    bell: np.ndarray,
    leads: bool,
) -> bool:
    """One thread's part of a pass, as `passes` describes. Fixed intercepts are 0."""
    n, n_chunks = design.starts.size - 1, sums.shape[0]
    passes.begin(counters, bell, leads, n_chunks)
    block = new_block(design, x)
    n_weights, width, cases = block.weights.size, block.intercepts.size, block.cases
    list_votes = design.evidence_size > 0 or design.n_regions > 1
    tally, by_class, own = np.empty(2 * n_weights), np.empty(2 * width), np.empty(BLOCK)

    for _ in range(n_chunks):
        chunk, beginning, end = passes.claim(counters, n_chunks, n)
        if chunk >= n_chunks:
            break
        for j in range(tally.size):
            tally[j] = 0.0
        for c in range(by_class.size):
            by_class[c] = 0.0
        for window in range(beginning, end, WINDOW * stride):
            for start in range(window, min(window + WINDOW, end), BLOCK):
                count = min(BLOCK, end - start)
                for t in range(count):
                    cases[t] = window + design.by_length[start + t]
                score(design, block, count, design.offset.size > 0 and mode != GRAM, list_votes)
                if mode == GRAM:
                    _centre(design, block, labels, count)
                elif mode != SCORE:
                    for t in range(count):
                        own[t] = block.scores[t * width + labels[cases[t]]]
                    normalise(block, count)
                    loss = 0.0
                    for t in range(count):
                        own[t] = (block.per_case[0, t] - own[t]) + block.per_case[1, t]
                        loss += weights[cases[t]] * own[t]
                    sums[chunk, 0, -1] += loss
                if mode == LOSS:
                    for t in range(count):
                        per_case[0, cases[t]] = own[t]
                elif per_case.size:
                    _report(design, block, labels, weights, count, mode, per_case)
                if mode >= GRADIENT:
                    _scatter_intercepts(block, labels, weights, count, by_class)
                    _scatter(design, block, labels, weights, count, list_votes, tally, per_visit)
        for row in range(2):
            for j in range(n_weights):
                sums[chunk, row, j] = tally[2 * j + row]
            for c in range(1, design.n_classes):
                sums[chunk, row, n_weights + c - 1] = by_class[row * width + c]
        passes.deliver(counters)
    return passes.wait(counters, bell, leads, n_chunks)
